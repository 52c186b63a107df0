/* A compiler's flags as it sees them, with each `@FILE` replaced by that file's words. */
#pragma once

#include "core/base/list.h"

/* What parts the items of a flag's value, and what also parts the words of a pass pipeline. */
#define FLAG_SEPARATORS ",=@;"
#define FLAG_WORD_SEPARATORS FLAG_SEPARATORS ": \t\n{}()[]\"'"

typedef struct {
    char *text; /* the word */
    char *name; /* without dashes; for a word that is only a value, that of the flag before */
    const char *value; /* "" if there is none */
} Flag;

typedef struct {
    GPtrArray *flags; /* of Flag */
    List *flag_files; /* as they were named */
} ParsedFlags;

/* Relative paths start at the current directory. Fails at once past a limit. */
ParsedFlags *flags_parse(Words words, GError **error);
void parsed_flags_free(ParsedFlags *parsed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParsedFlags, parsed_flags_free)

/* Whether a flag of that name, without dashes, is among them. */
bool flags_have(Words words, const char *name);
