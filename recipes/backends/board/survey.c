#include "recipes/backends/board/survey.h"

#include "core/base/text.h"

#define FREE_COLUMN 3
#define MOST_KIB ((int64_t)1 << 44)

/* `key value`, or /proc/cpuinfo's `key : value`. A key keeps its first value. */
static void take_pair(Json *found, const char *line)
{
    g_autofree char *text = g_utf8_make_valid(line, -1);
    char *value = text;
    char *key = strsep(&value, strstr(text, "\t:") ? ":" : " ");
    if (!value)
        return;
    g_strstrip(key);
    g_strstrip(value);
    if (*value && !json_object_get(found, key))
        json_set_text(found, key, value);
}

/* The survey is pairs, then the two lines of `df`, then `store PATH` and a listing of that. */
static Json *take_lines(BoardStore *store, char *text)
{
    Json *found = json_object();
    bool follows_df_header = false;
    while (text) {
        const char *line = strsep(&text, "\n");
        if (follows_df_header)
            json_set_text(found, "df", line);
        else if (json_object_get(found, "store"))
            board_store_note(store, line);
        else
            take_pair(found, line);
        follows_df_header = strstr(line, "1024-blocks") != NULL;
    }
    return found;
}

static const char *first_of(const Json *found, Words keys)
{
    FOR_EACH_WORD (key, keys)
        if (json_get_text(found, key))
            return json_get_text(found, key);
    return "";
}

/* From a list of ids such as `0-7`; 0 if it is empty. */
static int count_cpus(const char *ids)
{
    const char *dash = strrchr(ids, '-');
    const char *last = dash ? dash + 1 : ids;
    return *ids ? (int)strtol(last, NULL, 10) + 1 : 0;
}

static int64_t free_bytes(const char *df_line)
{
    g_autoptr(List) columns = text_split_words(df_line, NULL);
    const char *column = array_item(columns, FREE_COLUMN);
    int64_t kib = column ? g_ascii_strtoll(column, NULL, 10) : G_MAXINT;
    return CLAMP(kib, 0, MOST_KIB) * 1024;
}

/* Boards of one make share a host name, so that is followed by a hash of what tells them apart. */
static void describe_hardware(const Remote *remote, const Json *found)
{
    const Ssh *connection = agent_connection(remote->agent);
    const char *id = json_get_text(found, "id");
    Hash hash = hash_text(id ? id : connection->fingerprint);
    Hardware *hardware = remote->shell.machine.hardware;
    hardware->name = g_strdup_printf("%s-%.6s", first_of(found, WORDS("host")), hash.hex);
    hardware->cpu = g_strdup(first_of(found, WORDS("model name", "uarch", "board", "arch")));
    hardware->cores = remote->shell.machine.cpus;
    json_set_text(hardware->details, "kernel", json_get_text(found, "kernel"));
    json_set_text(hardware->details, "address", connection->name);
    json_set_optional_text(hardware->details, "board", json_get_text(found, "board"));
    json_set_optional_text(hardware->details, "isa", json_get_text(found, "isa"));
}

bool survey_read(Plan *plan, Remote *remote, char *text, GError **error)
{
    Machine *machine = &remote->shell.machine;
    g_autoptr(Json) found = take_lines(&remote->store, text);
    if (!json_get_text(found, "arch") || !json_get_text(found, "store"))
        return fail(error, EPROTO, "%s does not answer as Linux does", machine->name);
    remote->store.path = plan_string(plan, "%s", json_get_text(found, "store"));
    remote->store.free = free_bytes(first_of(found, WORDS("df")));
    machine->isa.arch = plan_string(plan, "%s", json_get_text(found, "arch"));
    machine->cpus = count_cpus(first_of(found, WORDS("cpus")));
    machine->load = g_ascii_strtod(first_of(found, WORDS("load")), NULL);
    describe_hardware(remote, found);
    return true;
}
