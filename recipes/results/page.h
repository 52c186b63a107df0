/* The comparison as JSON, and as one HTML page that draws that JSON. */
#pragma once

#include "recipes/results/comparison.h"

typedef struct {
    const Workspace *ws;
    const ResultIndex *index;
    const Comparison *comparison;
    const char *base; /* a URL, ending in a slash, that has `jobs` and `results` */
} Page;

void page_json(GString *out, const Page *page);
void page_html(GString *out, const Page *page);
