/* A candidate is a point that a search has taken up, with what is known of it. */
#pragma once

#include "recipes/results/result.h"
#include "recipes/tune/point.h"

typedef enum {
    FATE_OPEN,
    FATE_PASSED,
    FATE_NOT_COMPILED,
    FATE_WRONG,
    FATE_FAILED,
    FATE_RAN_AWAY,
    FATE_FAR_BEHIND, /* on the emulator */
    FATE_NOT_RUN,    /* which says nothing about it */
    FATES
} Fate;

extern const char *const fate_names[FATES];

/* It owns all that it points to, but for its twin. */
typedef struct Candidate {
    Point point;
    guint number; /* from 1, in the order in which they were taken up */
    char *name;
    char *identity; /* see point.h */
    char *code;     /* likewise for what the compiler made of it; or NULL */

    Fate fate;
    char *reason;                 /* unless it has passed */
    bool is_lasting;              /* another try would end in the same way */
    double cost;                  /* its best sample, since noise only ever adds */
    const struct Candidate *twin; /* an earlier one with the same code, whose fate it shares */

    YesOrNo accelerator;     /* its code has such instructions */
    double compile_s, run_s; /* how long its jobs took; 0 for a compile from the cache */
    int runs;                /* in this job */
    Result *result;          /* of the last of those that passed; or NULL */
    char *check;             /* how its outputs were checked, in words */
    char *module;            /* a file with what that ran */
} Candidate;

typedef struct {
    const Space *space;
    GPtrArray *all;
    GHashTable *by_point;
} Candidates;

Candidates *candidates_new(const Space *space);
void candidates_free(Candidates *candidates);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Candidates, candidates_free)

Candidate *candidates_find(const Candidates *candidates, const Point *point); /* or NULL */
Candidate *candidates_add(Candidates *candidates, const Point *point); /* unless it is there */

/* Sets the fate of the candidate and of its twins. `reason` may be NULL. */
void candidates_decide(Candidates *candidates, Candidate *candidate, Fate fate, const char *reason);

/* If another has the same identity or code, and a fate or the prospect of one, makes this its twin.
 */
bool candidates_join_twin(Candidates *candidates, Candidate *candidate);

/* Up to `most` of those that have passed, the best first, and no two with the same code. Between
 * nearly equal ones, the one with fewer changes counts as better. */
GPtrArray *candidates_rank(const Candidates *candidates, guint most);
Candidate *candidates_best(const Candidates *candidates); /* or NULL */
