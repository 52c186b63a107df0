#include "recipes/backends/board/remote.h"

#include "core/base/text.h"
#include "core/store/objects.h"

#include <signal.h>

#define FREE_COLUMN 3

/* The first value of each key, from `key value` and /proc/cpuinfo's `key : value`. */
static Json *read_survey(Remote *remote, char *survey)
{
    Json *found = json_object();
    bool in_df = false;
    for (char *line; (line = strsep(&survey, "\n"));) {
        g_autofree char *text = g_utf8_make_valid(line, -1);
        char *value = text, *key = strsep(&value, strstr(text, "\t:") ? ":" : " ");
        if (in_df)
            json_set_text(found, "df", line);
        else if (json_object_get(found, "store"))
            board_store_note(&remote->store, line);
        else if (value && *g_strstrip(value) && !json_object_get(found, g_strstrip(key)))
            json_set_text(found, key, value);
        in_df = strstr(line, "1024-blocks");
    }
    return found;
}

static const char *first_of(const Json *survey, Words keys)
{
    FOR_EACH_WORD (key, keys)
        if (json_get_text(survey, key))
            return json_get_text(survey, key);
    return "";
}

/* Boards of one make share a host name, so theirs is followed by a hash of what tells them apart.
 */
static void describe(Remote *remote, Plan *plan, const Json *survey)
{
    Site *site = &remote->site;
    const char *id = json_get_text(survey, "id"), *cpus = first_of(survey, WORDS("cpus"));
    const char *cpu = first_of(survey, WORDS("model name", "uarch", "board", "arch"));
    Hash hash = hash_text(id ? id : agent_connection(remote->agent)->fingerprint);
    site->isa.arch = plan_string(plan, "%s", json_get_text(survey, "arch"));
    site->cpus =
        *cpus ? (int)strtol(strrchr(cpus, '-') ? strrchr(cpus, '-') + 1 : cpus, NULL, 10) + 1 : 0;
    json_object_update_new(
        site->facts, json_pack("{s{so so si so so so* so*}}", "hardware", "name",
                               json_text(plan_string(plan, "%s-%.6s",
                                                     first_of(survey, WORDS("host")), hash.hex)),
                               "cpu", json_text(cpu), "cores", site->cpus, "kernel",
                               json_text(json_get_text(survey, "kernel")), "address",
                               json_text(agent_connection(remote->agent)->name), "board",
                               json_incref(json_object_get(survey, "board")), "isa",
                               json_incref(json_object_get(survey, "isa"))));
    json_object_set_new(site->facts, "load",
                        json_real(g_ascii_strtod(first_of(survey, WORDS("load")), NULL)));
}

static bool enter(Site *site, Step *step, GError **error)
{
    Remote *remote = (Remote *)site;
    g_autoptr(GString) printed = g_string_new(NULL);
    g_free(objects_open(step->plan->ws));
    if (!(remote->agent = agent_start(step, &remote->address, remote->dir, printed, error)))
        return false;
    g_autoptr(Json) survey = read_survey(remote, printed->str);
    g_autoptr(List) df = text_split_words(first_of(survey, WORDS("df")), NULL);
    if (!json_get_text(survey, "arch") || !json_get_text(survey, "store"))
        return fail(error, EPROTO, "%s does not answer as Linux does", site->name);
    remote->store.path = plan_string(step->plan, "%s", json_get_text(survey, "store"));
    int64_t free_kib =
        df && df->len > FREE_COLUMN ? g_ascii_strtoll(df->pdata[FREE_COLUMN], NULL, 10) : G_MAXINT;
    remote->store.free = CLAMP(free_kib, 0, (int64_t)1 << 44) * 1024;
    describe(remote, step->plan, survey);
    return true;
}

static const char *place(Site *site, Step *step, const char *path, const char *name, bool private,
                         GError **error)
{
    Remote *remote = (Remote *)site;
    const char *there = plan_string(step->plan, "./%s", name);
    Hash hash;
    if (!board_store_provide(&remote->store, remote->agent, step, path, &hash, error) ||
        !agent_tell(remote->agent, WORDS("place", private ? "copy" : "link", hash.hex, there),
                    error))
        return NULL;
    if (private)
        json_set_text(remote->copies, there, hash.hex);
    return there;
}

static bool judge(const Site *site, const Call *call, int status, const Output *log, GError **error)
{
    g_autofree char *lines = output_explain(log);
    int signal = site_signal_of(status);
    if (signal)
        return fail_status(error, status, "%s was ended by signal %d (%s) on %s%s%s", call->name,
                           signal, g_strsignal(signal), site->name,
                           signal == SIGKILL  ? ", perhaps for lack of memory"
                           : signal == SIGILL ? ", whose CPU lacks something that it is built for"
                                              : "",
                           lines);
    return !status || fail_status(error, status, "%s exited with status %d on %s%s", call->name,
                                  status, site->name, lines);
}

static bool call(Site *site, Step *step, Call *call, GError **error)
{
    g_autoptr(List) request = list_of(WORDS("call", call->is_timed ? "timed" : "untimed"));
    g_autofree char *command = text_join_words(call->spawn.argv);
    list_add_all(request, call->spawn.env);
    list_add(request, "--");
    list_add_all(request, call->spawn.argv);
    if (!call->spawn.silent) {
        step_log(step, "+ %s: %s", site->name, command);
        step_record_item(step, "commands", json_from_words(call->spawn.argv));
    }
    g_autoptr(Output) log = output_new(step, &call->spawn);
    Reply reply = {log, call->spawn.out, call->copy, .tick = call->spawn.tick};
    if (!agent_ask(((Remote *)site)->agent, list_words(request), &reply, error))
        return false;
    char *times = NULL;
    int status = (int)strtol(reply.words, &times, 10);
    if (times == reply.words)
        return fail(error, EPROTO, "%s gave no exit status for %s", site->name, call->name);
    long double began = strtold(times, &times), ended = strtold(times, NULL);
    call->elapsed_ns = (double)(MAX(ended - began, 0) * 1e9L);
    return judge(site, call, status, log, error);
}

static int reach(Site *site, int port, GError **error)
{
    int near = 0, listener = site_listen(&near, error);
    if (listener >= 0)
        agent_forward(((Remote *)site)->agent, listener, port);
    return near;
}

static bool ask(Remote *remote, Step *step, Words command, Reply *reply, GError **error)
{
    g_autoptr(Output) log = reply->log = output_new(step, &(Spawn){.silent = true});
    if (!agent_ask(remote->agent, command, reply, error))
        return false;
    g_autofree char *lines = output_explain(log);
    return streq(reply->words, "0") ||
           fail(error, EIO, "cannot fetch the outputs from %s%s", remote->site.name, lines);
}

/* The board chose the name, so it must be shown to stay among the artifacts. */
static bool fetch(Remote *remote, Step *step, const char *there, GError **error)
{
    g_autofree char *plain = g_canonicalize_filename(there, "/");
    if (there[0] != '.' || !streq(there + 1, plain) || !plain[1])
        return fail(error, EPROTO, "%s lists an output outside its directory", remote->site.name);
    g_autofree char *scratch = g_strdup(site_scratch(step->plan, "output"));
    if (!directory_make_parent(scratch, error))
        return false;
    g_auto(Fd) file = open(scratch, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    return ask(remote, step, WORDS("cat", there), &(Reply){.file = &file}, error) &&
           artifact_add_file(step, plain + 1, scratch, false, NULL, error) &&
           file_remove_tree(scratch, error);
}

static bool collect(Site *site, Step *step, GError **error)
{
    Remote *remote = (Remote *)site;
    const char *name = NULL;
    Json *hash = NULL;
    json_object_foreach (remote->copies, name, hash)
        if (!agent_tell(remote->agent, WORDS("forget", json_string_value(hash), name), error))
            return false;
    g_autoptr(GString) names = g_string_new(NULL);
    if (!ask(remote, step, WORDS("find", ".", "-type", "f", "-print0"), &(Reply){.out = names},
             error))
        return false;
    int count = 0;
    for (name = names->str; name < names->str + names->len; name += strlen(name) + 1)
        if (!site_count_output(&count, error) || !fetch(remote, step, name, error))
            return false;
    return true;
}

static void leave(Site *site, Step *step, bool wait)
{
    Remote *remote = (Remote *)site;
    if (remote->agent)
        agent_stop(g_steal_pointer(&remote->agent), wait);
}

Remote *remote_new(Plan *plan, const char *name)
{
    static const SiteKind kind = {enter, place, call, reach, collect, leave};
    Remote *remote = plan_new0(plan, Remote);
    remote->site = (Site){&kind, name, .facts = site_object(plan)};
    remote->store = (BoardStore){.idle = site_object(plan), .in_use = site_object(plan)};
    remote->copies = site_object(plan);
    return remote;
}
