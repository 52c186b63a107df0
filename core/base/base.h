/* What every file needs: GLib, errors and a few loops.
 *
 * A fallible function returns false or NULL and sets a GError. The message names the object, the
 * cause and the way out. The code is an errno, which is what a failed write to the tree returns. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FAILURE (failure_quark())
#define BAD_SYNTAX (bad_syntax_quark())   /* a command line that does not parse: exit status 2 */
#define EXIT_STATUS (exit_status_quark()) /* the code is the status to exit with */
#define SIGNALLED 128 /* plus the signal, in the status of a program that one has ended */
GQuark exit_status_quark(void);
GQuark failure_quark(void);
GQuark bad_syntax_quark(void);

void error_set_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
int error_to_errno(const GError *error);
int error_to_exit_status(const GError *error);

static inline bool always_false(void)
{
    return false;
}

/* Each is an expression that is false: `return fail(error, ENOENT, "no %s", name);` */
#define fail(error, code, ...) (g_set_error(error, FAILURE, code, __VA_ARGS__), always_false())
#define fail_syntax(error, ...) \
    (g_set_error(error, BAD_SYNTAX, EINVAL, __VA_ARGS__), always_false())
#define fail_status(error, status, ...) \
    (g_set_error(error, EXIT_STATUS, status, __VA_ARGS__), always_false())
#define fail_errno(error, ...) (error_set_errno(error, __VA_ARGS__), always_false())
#define fail_with(error, cause) (g_propagate_error(error, g_steal_pointer(cause)), always_false())

/* `g_auto(Fd) fd = open(...)` closes itself; g_steal_fd() keeps it. */
typedef int Fd;
void fd_close(Fd *fd);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fd, fd_close)

#define streq(a, b) (g_strcmp0(a, b) == 0)

/* A NULL-terminated list of strings that lives to the end of the block. */
typedef const char *const *Words;
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared, not evaluated. */

/* Over a GPtrArray, which may be NULL, may grow meanwhile and holds no NULL. */
#define FOR_EACH(Type, item, array)                                             \
    for (guint item##_index = 0, item##_once = 1; item##_once; item##_once = 0) \
        for (Type * item; (item = array_item(array, item##_index)); item##_index++)

/* Over a NULL-terminated list of strings, which may be NULL. */
#define FOR_EACH_WORD(word, words)                                                               \
    for (const char *word, *const *word##_at = (Words)(words); word##_at && (word = *word##_at); \
         word##_at++)

/* Over a table, which may be NULL and ends with a row whose `key` is NULL. */
#define FOR_EACH_ROW(Type, row, table, key) for (const Type *row = (table); row && row->key; row++)

/* NOLINTEND(bugprone-macro-parentheses) */

static inline void *array_item(const GPtrArray *array, guint index)
{
    return array && index < array->len ? array->pdata[index] : NULL;
}
