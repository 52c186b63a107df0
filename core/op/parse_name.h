/* Finding the operation that a command line names. Private to core/op. */
#pragma once

#include "core/op/operation.h"

typedef struct {
    const Operation *op;
    List *rest;        /* the words that are not part of the name */
    guint within_name; /* how many of them stood before the name's end */
    int depth;         /* how many words of the name matched */
    const char *stray; /* the word that did not */
    bool is_whole;
} NameMatch;

void name_match_clear(NameMatch *match);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NameMatch, name_match_clear)

/* Fills a zeroed match, which must be cleared even after a failure. */
bool parse_name(Words words, NameMatch *best, GError **error);
