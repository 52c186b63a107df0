#include "core/git/query.h"

#include "core/plan/step.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#define OUTPUT_LIMIT (1 << 30)

/* git's output goes to files in memory, so that it never waits for a reader. */
struct Query {
    char *name;
    GPid pid; /* 0 once it is reaped */
    Fd out, err;
    GError *error; /* why it did not start */
};

List *query_confinement(const char *directory)
{
    g_autofree char *parent = g_path_get_dirname(directory);
    List *env =
        list_of(WORDS("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_TERMINAL_PROMPT=0"));
    list_addf(env, "GIT_CEILING_DIRECTORIES=%s", parent);
    return env;
}

static GStrv environment(const Workspace *ws, const char *directory)
{
    g_autoptr(List) changes = query_confinement(directory ? directory : ws->root);
    if (directory) /* a partial clone would fetch what it lacks */
        list_add_all(changes, WORDS("GIT_ALLOW_PROTOCOL=none", "GIT_OPTIONAL_LOCKS=0"));
    else /* a remote's helper would outlive a stalled git */
        list_add_all(changes, WORDS("GIT_HTTP_LOW_SPEED_LIMIT=1", "GIT_HTTP_LOW_SPEED_TIME=60"));
    return workspace_environ_with(ws, list_words(changes));
}

static bool spawn(Query *query, const Workspace *ws, const char *directory, Words words,
                  GError **error)
{
    if (query->out < 0 || query->err < 0)
        return fail_errno(error, "cannot run git");
    g_autofree char *git = workspace_find_program(ws, "git");
    if (!git)
        return fail(error, ENOENT, "git is not on PATH; run `sudo apt-get install git`");
    g_autoptr(List) argv = list_of(WORDS(git, "-C", directory ? directory : ws->root));
    list_add_all(argv, words);
    g_auto(GStrv) env = environment(ws, directory);
    return g_spawn_async_with_fds(NULL, (char **)list_words(argv), env,
                                  G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_LEAVE_DESCRIPTORS_OPEN, NULL,
                                  NULL, &query->pid, -1, query->out, query->err, error);
}

Query *query_start(const Workspace *ws, const char *directory, Words words)
{
    Query *query = g_new(Query, 1);
    *query = (Query){.name = g_strconcat("git ", words[0], NULL),
                     .out = memfd_create("out", MFD_CLOEXEC),
                     .err = memfd_create("err", MFD_CLOEXEC)};
    spawn(query, ws, directory, words, &query->error);
    return query;
}

static char *printed(int fd, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    GString *text = file_read(path, OUTPUT_LIMIT, error);
    if (!text)
        return NULL;
    if (g_str_has_suffix(text->str, "\n"))
        g_string_truncate(text, text->len - 1);
    return g_string_free(text, FALSE);
}

static bool wait_for(Query *query, int timeout_s, GError **error)
{
    if (query->error)
        return fail_with(error, &query->error);
    g_auto(Fd) handle = pidfd_open(query->pid, 0);
    if (handle < 0)
        return fail_errno(error, "cannot wait for %s", query->name);
    struct pollfd end = {.fd = handle, .events = POLLIN};
    if (!step_poll(&end, 1, timeout_s ? timeout_s * 1000 : -1, error))
        return false;
    if (!end.revents)
        return fail(error, ETIMEDOUT, "%s did not finish in %d s", query->name, timeout_s);
    int status = -1;
    (void)TEMP_FAILURE_RETRY(waitpid(query->pid, &status, 0));
    query->pid = 0;
    if (status == 0)
        return true;
    g_autofree char *said = printed(query->err, NULL);
    return fail(error, EIO, "%s failed: %.1000s", query->name, said ? said : "");
}

char *query_finish(Query *query, int timeout_s, GError **error)
{
    return wait_for(query, timeout_s, error) ? printed(query->out, error) : NULL;
}

void query_free(Query *query)
{
    if (query->pid && kill(query->pid, SIGKILL) == 0)
        (void)TEMP_FAILURE_RETRY(waitpid(query->pid, NULL, 0));
    fd_close(&query->out);
    fd_close(&query->err);
    g_clear_error(&query->error);
    g_free(query->name);
    g_free(query);
}

char *query_ask(const Workspace *ws, const char *directory, Words words, GError **error)
{
    g_autoptr(Query) query = query_start(ws, directory, words);
    return query_finish(query, 0, error);
}

bool query_change(Step *step, const char *directory, Words words, GError **error)
{
    g_autoptr(List) argv = list_of(WORDS("git", "-C", directory));
    list_add_all(argv, words);
    g_autoptr(List) env = query_confinement(directory);
    return step_spawn(step, &(Spawn){.argv = list_words(argv), .env = list_words(env)}, error);
}
