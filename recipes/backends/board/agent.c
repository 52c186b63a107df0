#include "recipes/backends/board/agent.h"

#include "core/base/embedded.h"
#include "core/base/text.h"

#define MARK_START '\036'
#define CAPTURE_LIMIT (64 << 20)
#define HEARTBEAT_US G_USEC_PER_SEC
#define STOPPING_LIMIT_S 10
#define FAULT "fault "

struct Agent {
    Ssh *ssh;
    Step *step;
    char *mark; /* begins a reply; no output or file can hold it by chance */
    int64_t last_sent;
};

/* The only function that quotes words for the board's shell. They stay on one line. */
static void append_words(GString *line, Words words)
{
    FOR_EACH_WORD (word, words) {
        g_autoptr(GString) quoted = g_string_new(word);
        g_string_replace(quoted, "'", "'\\''", 0);
        g_string_replace(quoted, "\n", "'\"$nl\"'", 0);
        g_string_append_printf(line, "'%s' ", quoted->str);
    }
}

/* A script goes without comments and indentation, since dropbear takes no command over 9000
 * bytes. */
static void append_script(GString *script, const char *path)
{
    g_auto(GStrv) lines = g_strsplit(embedded_text(path), "\n", -1);
    for (char **line = lines; *line; line++)
        if (*g_strstrip(*line) && **line != '#')
            g_string_append_printf(script, "%s\n", *line);
}

static char *make_command(const char *id, const char *dir, double patience_s)
{
    g_autofree char *quoted_dir = g_shell_quote(dir);
    g_autoptr(GString) script = g_string_new(NULL);
    g_string_printf(script, "dir=%s mark=%s patience=%.0f\n", quoted_dir, id, 2 * patience_s);
    append_script(script, "recipes/run/peak_memory.sh");
    append_script(script, "recipes/backends/board/agent.sh");
    g_autofree char *quoted = g_shell_quote(script->str);
    return g_strconcat("exec sh -c ", quoted, NULL);
}

static bool fail_as_told(const Agent *agent, const char *fault, GError **error)
{
    g_autofree char *line = g_strndup(fault, strcspn(fault, "\n"));
    g_autofree char *said = text_one_line(line, 300);
    g_clear_error(error);
    return fail(error, EIO, "on %s: %s%s", agent->ssh->name, said,
                strstr(said, "No space") ? "; its disk is full, so free some of it or set `dir`"
                                         : "");
}

/* The agent's last words explain more than the broken connection that follows them. */
static bool fail_with_last_words(const Agent *agent, GError **error)
{
    const GString *said = agent->ssh->received[SSH_ERR];
    g_autofree char *mark = g_strconcat(agent->mark, FAULT, NULL);
    const char *fault = memmem(said->str, said->len, mark, strlen(mark));
    return fault && fail_as_told(agent, fault + strlen(mark), error);
}

bool agent_send(Agent *agent, const char *bytes, size_t size, GError **error)
{
    agent->last_sent = g_get_monotonic_time();
    return agent->ssh->kind->send(agent->ssh, bytes, size, error) ||
           fail_with_last_words(agent, error);
}

static bool send_line(Agent *agent, const char *before, Words words, const char *after,
                      GError **error)
{
    g_autoptr(GString) line = g_string_new(before);
    append_words(line, words);
    g_string_append_printf(line, "%s\n", after);
    return agent_send(agent, line->str, line->len, error);
}

bool agent_tell(Agent *agent, Words command, GError **error)
{
    return send_line(agent, "", command, "", error);
}

static bool capture(GString *text, const char *bytes, size_t size, GError **error)
{
    g_string_append_len(text, bytes, (gssize)size);
    return text->len <= CAPTURE_LIMIT ||
           fail(error, EFBIG, "the board printed more than %d MiB", CAPTURE_LIMIT >> 20);
}

static bool deliver(Reply *reply, int stream, const char *bytes, size_t size, GError **error)
{
    if (stream == SSH_OUT && reply->file)
        return fd_write(*reply->file, bytes, size) || fail_errno(error, "cannot save an output");
    if (stream == SSH_OUT && reply->out)
        return capture(reply->out, bytes, size, error);
    if (stream == SSH_OUT && reply->copy && !capture(reply->copy, bytes, size, error))
        return false;
    return !reply->log || output_feed(reply->log, bytes, size, error);
}

/* Where the reply begins, or what may turn out to be its beginning; else the end of the text. */
static const char *find_reply(const Agent *agent, const GString *text)
{
    size_t length = strlen(agent->mark);
    const char *mark = memmem(text->str, text->len, agent->mark, length);
    if (mark)
        return mark;
    const char *end = text->str + text->len;
    size_t tail = MIN(length, text->len);
    const char *beginning = memrchr(end - tail, MARK_START, tail);
    return beginning ? beginning : end;
}

/* Passes on all that comes before the reply, and takes that once its line is whole. */
static bool take_stream(const Agent *agent, int stream, Reply *reply, bool *done, GError **error)
{
    GString *text = agent->ssh->received[stream];
    size_t before = (size_t)(find_reply(agent, text) - text->str);
    bool is_delivered = deliver(reply, stream, text->str, before, error);
    g_string_erase(text, 0, (gssize)before);

    const char *line_end = memchr(text->str, '\n', text->len);
    *done = line_end && g_str_has_prefix(text->str, agent->mark);
    if (*done) {
        const char *words = text->str + strlen(agent->mark);
        g_snprintf(reply->words, sizeof reply->words, "%.*s", (int)(line_end - words), words);
        g_string_erase(text, 0, line_end + 1 - text->str);
    }
    return is_delivered;
}

static bool wait_for_more(Agent *agent, const Reply *reply, GError **error)
{
    if (agent->ssh->ended) {
        g_autofree char *lines =
            reply->log && output_finish(reply->log, NULL) ? output_explain(reply->log) : NULL;
        return fail(error, ECONNRESET,
                    "the shell on %s ended without an answer; it was killed, or the board is "
                    "shutting down%s",
                    agent->ssh->name, lines ? lines : "");
    }
    if (g_get_monotonic_time() - agent->last_sent > HEARTBEAT_US &&
        !agent_send(agent, "\n", 1, error))
        return false;
    if (reply->tick && !reply->tick(agent->step, error))
        return false;
    return agent->ssh->kind->receive(agent->ssh, TICK_MS, error) ||
           fail_with_last_words(agent, error);
}

bool agent_await(Agent *agent, Reply *reply, GError **error)
{
    bool done[SSH_STREAMS] = {0};
    for (;;) {
        for (int stream = 0; stream < SSH_STREAMS; stream++)
            if (!done[stream] && !take_stream(agent, stream, reply, &done[stream], error))
                return false;
        if (g_str_has_prefix(reply->words, FAULT))
            return fail_as_told(agent, reply->words + strlen(FAULT), error);
        if (done[SSH_OUT] && done[SSH_ERR])
            return !reply->log || output_finish(reply->log, error);
        if (!wait_for_more(agent, reply, error))
            return false;
    }
}

bool agent_begin(Agent *agent, Words command, GError **error)
{
    const char *end = streq(command[0], "call") ? "; } 9<&- &" : "; reply $?; } 9<&- &";
    return send_line(agent, "{ ", command, end, error);
}

bool agent_ask(Agent *agent, Words command, Reply *reply, GError **error)
{
    return agent_begin(agent, command, error) && agent_await(agent, reply, error);
}

static bool wait_for_lock(Agent *agent, GError **error)
{
    step_set_waiting("for the board, which another job is using");
    bool ok =
        send_line(agent, "{ flock 9 && reply 0 || die 'flock failed'; } &", NULL, "", error) &&
        agent_await(agent, &(Reply){0}, error);
    step_set_waiting(NULL);
    return ok;
}

static bool greet(Agent *agent, GString *survey, GError **error)
{
    g_autoptr(ProgramOutput) log = output_new(agent->step, &(Spawn){.silent = true});
    Reply hello = {.log = log};
    Reply reply = {.log = log, .out = survey};
    if (!agent_await(agent, &hello, error) || !agent_await(agent, &reply, error))
        return false;
    if (!streq(reply.words, "busy"))
        return true;
    return wait_for_lock(agent, error) && agent_tell(agent, WORDS("survey"), error) &&
           agent_await(agent, &reply, error);
}

Agent *agent_start(Step *step, const SshAddress *address, const char *dir, GString *survey,
                   GError **error)
{
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *command = make_command(id, dir, address->patience_s);
    Ssh *ssh = ssh_open(step, address, command, error);
    if (!ssh)
        return NULL;
    Agent *agent = g_new(Agent, 1);
    *agent = (Agent){.ssh = ssh, .step = step, .mark = g_strdup_printf("%c%s ", MARK_START, id)};
    if (greet(agent, survey, error))
        return agent;
    agent_stop(agent, false);
    return NULL;
}

static void wait_for_end(Ssh *ssh)
{
    int64_t deadline = g_get_monotonic_time() + (int64_t)STOPPING_LIMIT_S * G_USEC_PER_SEC;
    while (!ssh->ended && g_get_monotonic_time() < deadline) {
        if (!ssh->kind->receive(ssh, TICK_MS, NULL))
            return;
        for (int stream = 0; stream < SSH_STREAMS; stream++)
            g_string_truncate(ssh->received[stream], 0);
    }
}

void agent_stop(Agent *agent, bool wait)
{
    if (agent->ssh->kind->send_end(agent->ssh, NULL) && wait)
        wait_for_end(agent->ssh);
    agent->ssh->kind->close(agent->ssh);
    g_free(agent->mark);
    g_free(agent);
}

const Ssh *agent_connection(const Agent *agent)
{
    return agent->ssh;
}

void agent_forward(Agent *agent, int listener, int port)
{
    agent->ssh->kind->forward(agent->ssh, listener, port);
}
