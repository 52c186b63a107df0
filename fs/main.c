/* One program is the command line, the mount, and the processes that those start for themselves.
 * Its first argument says which. */
#include "core/op/help.h"
#include "core/op/parse.h"
#include "core/plan/link.h"
#include "core/runner/runner.h"
#include "fs/command.h"
#include "fs/fuse/mount.h"
#include "fs/reference/complete.h"
#include "fs/reference/reference.h"
#include "fs/subjects.h"
#include "fs/watch/notifier.h"
#include "recipes/ray/merlin/runs.h"

#include <stdio.h>

static void print_usage(FILE *stream)
{
    g_autoptr(GString) text = g_string_new(
        "usage: merlinfs [ROOT] MOUNTPOINT [-f] [-o OPTIONS]\n"
        "       merlinfs COMMAND [ARGS...]\n\n"
        "Mount a Merlin workspace as a tree of files, or run one of its commands.\n"
        "ROOT is by default $MERLIN_ROOT, else the enclosing checkout, else this directory.\n"
        "-f stays in the foreground. `fusermount3 -u MOUNTPOINT` unmounts; jobs go on.\n\n"
        "Commands, each with its own --help:\n");
    help_commands(text, NULL);
    (void)fputs(text->str, stream);
}

static bool serve_as_runner(const char *root, GError **error)
{
    g_autoptr(Workspace) ws = workspace_open(root, error);
    return ws && runner_serve(ws, error);
}

/* A bare word that names nothing is more likely a mistyped command than a mount point. */
static bool is_command(const char *word)
{
    g_autoptr(List) commands = parse_next_words("");
    if (list_has(commands, word))
        return true;
    bool is_bare = word[0] != '-' && !strchr(word, '/');
    struct stat info;
    return is_bare && lstat(word, &info) != 0 && errno == ENOENT;
}

static bool print_help(Words words, GError **error)
{
    if (words[0])
        return command_help(words, error);
    print_usage(stdout);
    return true;
}

static bool dispatch(Words words, GError **error)
{
    if (!words[0]) {
        print_usage(stderr);
        return fail_syntax(error, "name a mount point or a command");
    }
    if (streq(words[0], RUNNER_ARGUMENT) && words[1])
        return serve_as_runner(words[1], error);
    if (streq(words[0], NOTIFIER_ARGUMENT) && words[1] && words[2])
        return notifier_serve(words[1], words[2]);
    if (streq(words[0], COMPLETE_ARGUMENT) && words[1])
        return complete_print(words + 1);
    if (streq(words[0], REFERENCE_ARGUMENT))
        return reference_print(words[1], error);
    if (g_strv_contains(WORDS("--version", "-V"), words[0]))
        return puts("merlinfs " MERLINFS_VERSION) >= 0;
    if (g_strv_contains(WORDS("--help", "-h", "help"), words[0]))
        return print_help(words + 1, error);
    if (is_command(words[0]))
        return command_execute(words, error);
    return mount_command(words, error);
}

int main(int argc, char **argv)
{
    this_program = &merlinfs_program;
    ray_run_submitter = ray_run_submit;
    g_autoptr(GError) error = NULL;
    if (dispatch((Words)argv + 1, &error))
        return 0;
    if (!error)
        return 1;
    (void)fprintf(stderr, "merlinfs: %s\n", error->message);
    return error_to_exit_status(error);
}
