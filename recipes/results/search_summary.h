/* What a result says of the search that chose it. It is JSON, and docs/tuning.md has its keys. */
#pragma once

#include "core/base/json.h"

typedef Json SearchSummary;

SearchSummary *search_summary_new(const char *winner, const char *gain, const char *ending);

/* `cost` is 0 unless it has passed, and `reason` may be NULL. */
void search_summary_add_candidate(SearchSummary *summary, const char *name, double cost,
                                  const char *fate, const char *reason);

/* Without one of the winner's choices, the cost is `factor` times as high; or with 0, the
 * candidate's `fate` is that. */
void search_summary_add_effect(SearchSummary *summary, const char *choice, double factor,
                               const char *fate);

/* Appends `key value` lines. */
void search_summary_show(const SearchSummary *summary, GString *out);

/* For the page, on one line of up to `limit` bytes: of each candidate only its `costs`, and the
 * first few that were `rejected`. NULL if there is no summary, or it does not fit. */
char *search_summary_abridge(const SearchSummary *summary, size_t limit);
