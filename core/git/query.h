/* Asking the git program a question, in a step or outside one. Several can run at
 * once: start them all, then finish each. */
#pragma once

#include "core/plan/plan.h"

typedef struct Query Query;

/* In `directory`, git looks neither above it nor on the network, and takes no lock. With NULL, it
 * is a question for a remote. A failure to start is reported by query_finish(). */
Query *query_start(const Workspace *ws, const char *directory, Words words);

/* What it printed, without the last newline. Its own failure is EIO, with what it said.
 * `timeout_s` is 0 for none. */
char *query_finish(Query *query, int timeout_s, GError **error);

void query_free(Query *query); /* ends it, if need be */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Query, query_free)

/* Starts one and finishes it. */
char *query_ask(const Workspace *ws, const char *directory, Words words, GError **error);

/* Not a question: a command that may fetch or change the repository, with its output in the log. */
bool query_change(Step *step, const char *directory, Words words, GError **error);

/* For a Step's `env`: keeps git to the repository at `directory`, and from asking for passwords. */
List *query_confinement(const char *directory);
