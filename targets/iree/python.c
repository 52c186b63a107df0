#include "targets/iree/python.h"

#include "core/base/elf.h"
#include "core/base/embedded.h"
#include "core/hash/stamp.h"
#include "core/plan/step.h"
#include "core/store/cache.h"

#include <signal.h>
#include <sys/wait.h>

#define SURVEY_SCRIPT "targets/iree/survey.py"
#define SILENCE_LIMIT_MS 120000
#define ANSWER_LIMIT (16 << 20)

/* Variables that begin with one of these may change what Python imports. */
static const char *const importing_variables[] = {
    "IREE_", "LD_", "MLIR_", "NPY_", "ONNX", "PROTOCOL_BUFFERS_", "PYTHON", NULL,
};

/* NULL unless it is a native program, since a script could start anything. */
static char *find_interpreter(const Workspace *ws, const char *name)
{
    g_autofree char *path = name[0] == '/' ? g_strdup(name) : workspace_find_program(ws, name);
    if (!path)
        return NULL;
    g_autoptr(ElfFile) elf = elf_read(path);
    return elf ? g_steal_pointer(&path) : NULL;
}

static List *survey_command(const char *python, const char *path, const Script *launcher)
{
    g_autofree char *directory = g_path_get_dirname(path);
    List *argv = list_of(WORDS(python));
    if (launcher->interpreter_option)
        list_add(argv, launcher->interpreter_option);
    list_add_all(argv, WORDS("-c", embedded_text(SURVEY_SCRIPT), directory, launcher->module));
    return argv;
}

/* The key under which the answer to this command is kept. */
static Hash question_of(const Workspace *ws, const List *argv)
{
    g_auto(GStrv) env = workspace_environ(ws);
    g_autoptr(List) parts = list_new();
    FOR_EACH_WORD (variable, env)
        FOR_EACH_WORD (prefix, importing_variables)
            if (g_str_has_prefix(variable, prefix))
                list_add(parts, variable);
    list_sort(parts);
    if (parts->len) /* Relative paths in those variables start at the root. */
        list_add(parts, ws->root);
    g_autofree char *home = workspace_home_path(ws, "");
    g_ptr_array_add(parts, g_canonicalize_filename(home, ws->root));
    list_add_all(parts, list_words(argv));
    g_autofree char *text = list_join(parts, "\n");
    return hash_text(text);
}

/* Gives false if the job is stopped or the program falls silent first. */
static bool read_to_end(int fd, GString *out)
{
    while (step_check_stop(NULL) && out->len < ANSWER_LIMIT) {
        int ready = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, SILENCE_LIMIT_MS);
        if (ready < 0 && errno == EINTR)
            continue;
        if (ready <= 0)
            return false;
        char chunk[4096];
        ssize_t count = read(fd, chunk, sizeof chunk);
        if (count <= 0)
            return count == 0;
        g_string_append_len(out, chunk, count);
    }
    return false;
}

/* This cannot use step_spawn(), since a Ray node compares its tools before it has a job. */
static GString *execute(const Workspace *ws, const List *argv, GError **error)
{
    g_auto(GStrv) env = workspace_environ(ws);
    g_auto(Fd) out = -1;
    GPid pid = 0;
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL;
    if (!g_spawn_async_with_pipes(ws->root, (char **)list_words(argv), env, flags, NULL, NULL, &pid,
                                  NULL, &out, NULL, error))
        return NULL;
    GString *printed = g_string_new(NULL);
    if (!read_to_end(out, printed))
        kill(pid, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return printed;
}

/* A package may print as it is imported, so only the last line is the survey. NULL if it is not. */
static Json *parse_survey(GString *printed)
{
    const char *last_line = strrchr(g_strchomp(printed->str), '\n');
    if (!last_line)
        return NULL;
    g_autoptr(Json) survey = json_loads(last_line, 0, NULL);
    return json_object_get(survey, "watched") ? g_steal_pointer(&survey) : NULL;
}

static Hash stamps_of(const List *paths)
{
    g_autoptr(GString) stamps = g_string_new(NULL);
    FOR_EACH (const char, path, paths)
        hash_append_stamp(stamps, path);
    return hash_text(stamps->str);
}

static bool still_holds(const Json *survey)
{
    g_autoptr(List) watched = json_to_list(json_object_get(survey, "watched"));
    Hash stamps = stamps_of(watched);
    return streq(json_get_text(survey, "stamps"), stamps.hex);
}

/* A job asks more than once, and parsing the note takes a tenth of a cache hit. */
static Json *recall(const Workspace *ws, const Hash *question)
{
    static Hash last_question;
    static Json *last;
    if (streq(last_question.hex, question->hex) && still_holds(last))
        return json_incref(last);
    g_autofree char *note = cache_recall_note(ws, question);
    json_decref(last);
    last = note ? json_loads(note, 0, NULL) : NULL;
    last_question = *question;
    return still_holds(last) ? json_incref(last) : NULL;
}

/* A survey is not kept if one of its files changed after the interpreter had begun to look. */
static void keep(const Workspace *ws, const Hash *question, Json *survey, int64_t began)
{
    g_autoptr(List) watched = json_to_list(json_object_get(survey, "watched"));
    Hash stamps = stamps_of(watched);
    FOR_EACH (const char, path, watched)
        if (hash_changed_since(path, began))
            return;
    json_set_text(survey, "stamps", stamps.hex);
    g_autoptr(GString) note = g_string_new(NULL);
    json_append(note, survey, JSON_COMPACT);
    cache_keep_note(ws, question, note->str);
}

Json *python_survey(const Workspace *ws, const char *path, const Script *launcher, GError **error)
{
    g_autofree char *python = find_interpreter(ws, launcher->interpreter);
    if (!python) {
        fail(error, ENOEXEC, "its interpreter %s is missing or is itself a script",
             launcher->interpreter);
        return NULL;
    }
    g_autoptr(List) argv = survey_command(python, path, launcher);
    Hash question = question_of(ws, argv);
    Json *survey = recall(ws, &question);
    if (survey)
        return survey;

    int64_t began = stamp_clock();
    g_autoptr(GString) printed = execute(ws, argv, error);
    if (!printed)
        return NULL;
    survey = parse_survey(printed);
    if (!survey) {
        fail(error, EINVAL, "%s could not import its packages", python);
        return NULL;
    }
    keep(ws, &question, survey, began);
    return survey;
}
