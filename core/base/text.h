/* Text as users type it and as they read it. */
#pragma once

#include "core/base/list.h"

#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0" /* which text copied from a web page may have */
#define LINE_LIMIT 65536          /* bytes in a command line written to the tree or to a suite */

/* Frees a GString, for containers that take a function of one argument. */
void text_free(void *text);

size_t text_bom_length(const char *text); /* 0 unless it begins with one */

/* The line without a BOM, CRs and surrounding blanks; empty if it is a comment. */
char *text_clean_line(const char *line);

/* Splits as a shell would, expanding nothing. A blank line or a comment gives no words. */
List *text_split_words(const char *line, GError **error);

/* Splits `key value`, `key=value` or `key: value`. Gives the key in lower case. */
char *text_split_setting(const char *line, const char **value);

/* Words on one line that a shell reads back, quoted as Merlin echoes them. */
char *text_quote(const char *word);
char *text_join_words(Words words);

/* Valid UTF-8 without control characters, cut to `limit` characters. */
char *text_one_line(const char *text, size_t limit);

/* The first match of a regular expression, and then its groups; NULL if there is none. */
GStrv text_match(const char *pattern, const char *text);

/* The closest of `names`, or NULL if none is close. */
const char *text_nearest(const char *name, Words names);

/* Fails with: unknown KIND 'NAME'; did you mean 'X'? Choose from: A, B. */
void error_set_unknown(GError **error, const char *kind, const char *name, Words names);
#define fail_unknown(...) (error_set_unknown(__VA_ARGS__), always_false())

/* A name that is safe as one path component and as one shell word. */
bool text_is_name(const char *text);

bool text_parse_duration(const char *text, double *seconds, GError **error); /* 90s 1h30m 7 days */
bool text_parse_size(const char *text, int64_t *bytes, GError **error);      /* 500M 20G */
char *text_duration(double seconds);                                         /* 1h02m */

/* UTC in ISO 8601 with milliseconds, from g_get_real_time(); and back, or 0. */
char *text_time(int64_t microseconds);
int64_t text_parse_time(const char *text);

/* Appends a `key value` line for each line of the value; nothing if that is NULL or empty. */
void text_pair(GString *out, const char *key, const char *value);
void text_pairf(GString *out, const char *key, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Appends rows of tab-separated cells as aligned columns. */
void text_table(GString *out, const List *rows);
