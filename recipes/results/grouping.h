/* Sorting results into the tables and rows of a comparison. */
#pragma once

#include "recipes/results/comparison.h"

/* Fills an empty comparison. Its rows get their measurements and variants, and are not judged. */
void grouping_fill(Comparison *comparison, const ResultIndex *index, Words baselines);

/* The order in which reports show tables, for g_ptr_array_sort(). */
int grouping_compare_tables(const void *left, const void *right);

/* Likewise, but 0 for tables that differ only in what they measured. */
int grouping_compare_setups(const Table *first, const Table *second);
