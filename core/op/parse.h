/* Words into Args, by the rules of Python's argparse: `--x v` or `--x=v`, unique prefixes, the
 * last value wins, and options may stand before a subcommand. */
#pragma once

#include "core/op/args.h"

/* The operation that a command line names, whatever else is wrong with it. */
const Operation *parse_operation(Words words, GError **error);

/* A whole command line, without the program's name. */
Args *parse_command(Workspace *ws, const char *cwd, Words words, GError **error);

/* The rest of a command whose operation and first values are those of `begun`. */
Args *parse_rest(const Args *begun, Words words, GError **error);

/* A line as people write it into a file: with `begun->op`, the rest of that command, in which a
 * line that as a whole names a file is that file; else a whole command. */
Args *parse_line(const Args *begun, const char *line, GError **error);

/* The words that can follow `prefix` ("" for the first) in the name of an operation. */
List *parse_next_words(const char *prefix);

bool parse_looks_like_option(const char *word);

/* The words that stand for an option: `--name`, its alias, `--no-name` and `-x`. */
List *parse_spellings(const Option *option);

/* The option that `word` names, if that takes a value; else NULL. */
const Option *parse_valued_option(const GPtrArray *options, const char *word);

/* The option that would take the next plain word, or NULL. */
const Option *parse_next_positional(const GPtrArray *options, const Args *args);
