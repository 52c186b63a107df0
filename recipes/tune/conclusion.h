/* What a search leaves: the artifacts, the winner's file, two results, and the end of its log. */
#pragma once

#include "recipes/tune/finals.h"
#include "targets/compile/winner.h"

/* One that has only what the tuning's winner would belong to. */
Winner *conclusion_blank_winner(const Tuning *tuning);

/* Fails if no candidate has passed. A saved winner that the search did not come to is kept, since
 * it may be better. */
bool conclusion_publish(Search *search, const Turns *turns, bool keeps_saved_winner,
                        GError **error);
