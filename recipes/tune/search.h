/* The search of one model on one backend. It goes in rounds:
 *
 *  1. The strategy proposes as many points as there are CPU slots (strategy.h).
 *  2. They are compiled side by side (trials.h). One with another's code shares that one's fate.
 *  3. If the machine's time is dear, a search on the emulator runs them first.
 *  4. Those that are left are run and checked. One that is close to the best is timed twice.
 *
 * It ends when its time is up but for that of the finals (finals.h), or when many candidates in a
 * row have gained nothing. What it finds is remembered after each round (memory.h). */
#pragma once

#include "recipes/tune/memory.h"
#include "recipes/tune/trials.h"

/* The plan owns it. */
typedef struct Search {
    Trials trials;
    Memory *memory;
    struct Search *emulator; /* that weeds out this one's candidates; or NULL */
    bool only_weeds;         /* it is that one */
    GArray *first;           /* of Point: to try before the strategy's */
    int64_t explains_from;   /* then, it first finds out which of the best's choices matter; or 0 */
    const char *unit;        /* NULL until something has passed */
    guint tried;             /* in this job */
    guint since_gain;
    const char *ending; /* why it has ended, in words; NULL until then */
} Search;

Search *search_new(Step *step, const Tuning *tuning);

/* Fails if the job is stopped, or the backend runs nothing at all. */
bool search_explore(Search *search, int64_t deadline, GError **error);

/* Runs a candidate that has passed once more. */
bool search_run_again(Search *search, Candidate *candidate, GError **error);

/* NULL unless it has been taken up. */
Candidate *search_start(const Search *search);

bool search_counts_exactly(const Search *search);

/* A cost with its unit. It belongs to the plan. */
const char *search_show_cost(const Search *search, double cost);
