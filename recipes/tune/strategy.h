/* Which point to try next.
 *
 * Flags help only together, so the first points are the space's `starts`. After those, each step
 * changes one choice of one of the best few candidates. The change with the best prospect goes
 * first: one that was never tried is hoped to gain a little, and any other is expected to do what
 * it did to the most similar candidate. Once no change promises a gain, every other step changes
 * several choices at random, for the combinations that no start has. */
#pragma once

#include "recipes/tune/candidates.h"

/* Gives a point that is no candidate yet, or false if it finds none. Candidates whose fate is open
 * count as under way. The same candidates always give the same point. */
bool strategy_propose(const Candidates *candidates, Point *point);

/* How many candidates in a row may bring no gain before a search gives up. */
guint strategy_patience(const Space *space);

/* Like strategy_propose(), but only the best candidate without a value whose effect is not known.
 */
bool strategy_propose_omission(const Candidates *candidates, Point *point);

/* What the candidate's value of a choice is worth: the pair most like it of which one has that
 * value and has passed, and the other has none, or else another. False if none has been tried. */
bool strategy_find_effect(const Candidates *candidates, const Candidate *candidate, int choice,
                          const Candidate **with, const Candidate **without);
