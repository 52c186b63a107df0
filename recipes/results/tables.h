/* The reports that are text. */
#pragma once

#include "recipes/results/comparison.h"

void tables_list(GString *out, const History *history);
void tables_compare(GString *out, const History *history, const Comparison *comparison);
void tables_csv(GString *out, const History *history);

/* What a reader should know besides: unreadable files, and baselines that nothing has. */
List *tables_warnings(const History *history, const Comparison *comparison);
