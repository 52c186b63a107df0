/* The best of many noisy timings is partly luck. So the best few candidates are timed again to
 * choose among them, and then the chosen one and the starting point are timed in turns. Only those
 * turns tell the gain. */
#pragma once

#include "recipes/results/statistics.h"
#include "recipes/tune/search.h"

#define MOST_TURNS 8

/* The median sample of each turn. */
typedef struct {
    Candidate *challenger;
    double of_start[MOST_TURNS], of_challenger[MOST_TURNS];
    size_t count;
} Turns;

typedef struct {
    Candidate *winner; /* which was run and checked in this job; NULL if none was */
    double gain;       /* over the starting point; 0 if that has not passed, 1 if there is none */
    double cost, cost_of_start;
    bool seemed_faster; /* a candidate did, but not beyond the noise */
    bool is_confirmed;
    bool has_turns; /* the costs are from those */
} Decision;

/* How long they would take now. */
double finals_seconds(const Search *search);

/* As far as the search's deadline allows. Fails only if the job is stopped. */
bool finals_hold(Search *search, Turns *turns, GError **error);

/* From whatever there is, so also for a search that was stopped. */
Decision finals_decide(const Search *search, const Turns *turns);
