/* The reports that are text: the list, the comparison and the spreadsheet. */
#pragma once

#include "recipes/results/comparison.h"

void tables_list(GString *out, const ResultIndex *index);
void tables_compare(GString *out, const ResultIndex *index, const Comparison *comparison);
void tables_csv(GString *out, const ResultIndex *index);

/* What a reader should know besides: unreadable files, and baselines that nothing has. */
List *tables_warnings(const ResultIndex *index, const Comparison *comparison);
