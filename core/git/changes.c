#include "core/git/changes.h"

#include "core/base/machine.h"

#include <sys/wait.h>

#define STATUS_COLUMNS 3 /* before the path, in git's porcelain format */

typedef struct {
    GPid pid;
    Fd out;
} Scan;

static bool start(Scan *scan, const char *directory, bool with_untracked, GStrv env, GError **error)
{
    Words argv =
        WORDS("git", "-C", directory, "--no-optional-locks", "status", "--porcelain", "-z",
              "--no-renames", "--ignore-submodules=all", with_untracked ? "-uall" : "-uno");
    g_autoptr(GError) cause = NULL;
    return g_spawn_async_with_pipes(NULL, (char **)argv, env,
                                    G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                                        G_SPAWN_LEAVE_DESCRIPTORS_OPEN | G_SPAWN_CLOEXEC_PIPES |
                                        G_SPAWN_STDERR_TO_DEV_NULL,
                                    NULL, NULL, &scan->pid, NULL, &scan->out, NULL, &cause) ||
           fail(error, ENOEXEC, "%s; install git", cause->message);
}

static bool finish(Scan *scan, const char *directory, Json *changes, GError **error)
{
    g_autoptr(GString) printed = g_string_new(NULL);
    char chunk[4096];
    for (ssize_t count; (count = TEMP_FAILURE_RETRY(read(scan->out, chunk, sizeof chunk))) > 0;)
        g_string_append_len(printed, chunk, count);
    fd_close(&scan->out);
    int status = 0;
    (void)TEMP_FAILURE_RETRY(waitpid(scan->pid, &status, 0));
    if (status)
        return fail(error, EIO, "git cannot read %s; see what `git status` says there", directory);
    g_autoptr(Json) paths = json_array();
    for (const char *entry = printed->str; strlen(entry) > STATUS_COLUMNS;) {
        json_array_append_new(paths, json_text(entry + STATUS_COLUMNS));
        entry = MIN(entry + strlen(entry) + 1, printed->str + printed->len);
    }
    if (json_array_size(paths))
        json_object_set(changes, directory, paths);
    return true;
}

Json *repo_changes(Words directories, bool with_untracked, GError **error)
{
    g_auto(GStrv) env = g_get_environ();
    FOR_EACH_WORD (name, WORDS(GIT_REDIRECTIONS))
        env = g_environ_unsetenv(env, name);
    guint total = g_strv_length((char **)directories), at_once = 2 * (guint)machine_cores();
    g_autofree Scan *scans = g_new(Scan, total);
    g_autoptr(Json) changes = json_object();
    bool ok = true;
    for (guint started = 0, finished = 0; finished < (ok ? total : started);) {
        if (ok && started < MIN(total, finished + at_once)) {
            ok = start(&scans[started], directories[started], with_untracked, env, error);
            started += ok;
        } else {
            ok = finish(&scans[finished], directories[finished], changes, ok ? error : NULL) && ok;
            finished++;
        }
    }
    return ok ? g_steal_pointer(&changes) : NULL;
}
