#include "targets/merlin/targetgen/stages.h"

#include "core/base/text.h"
#include "targets/merlin/targetgen/lookup.h"
#include "targets/merlin/targetgen/rules.h"
#include "targets/merlin/targetgen/saving.h"

#define RESPONSE_READ 65536
#define SUMMARY_LINES 4
#define SUMMARY_LENGTH 240

typedef enum {
    PASS,   /* on to the next stage */
    STOP,   /* the task waits, or is blocked */
    FINISH, /* the task needs no further stage */
    FAIL,   /* with an error */
} StageResult;

/* One task on its way through the stages. */
typedef struct {
    Execution *execution;
    Json *task, *state;
    Json *scope; /* for rules/execution.yaml */
    size_t index;
    const char *stage; /* that it is at */
    GError **error;
} Attempt;

/* Any other choice is a pause, which leaves the question open. */
static const char *const consents[] = {"credential_ready", "device_available",
                                       "continue_without_mutation", "switch_to_manualllm", NULL};
static const char *const refusals[] = {"credential_missing", "device_unavailable", "mark_blocked",
                                       NULL};

static bool has_value(const Json *object, const char *key, const char *value)
{
    return streq(json_get_text(object, key), value);
}

static void set_updated_at(Json *object)
{
    g_autofree char *now = text_time(g_get_real_time());
    json_set_text(object, "updated_at", now);
}

static void set_request_status(Json *request, const char *status)
{
    if (request && !has_value(request, "status", status)) {
        json_set_text(request, "status", status);
        set_updated_at(request);
    }
}

/* Also logs a line, which `status` shows as what is needed next. */
static void set_status(const Attempt *attempt, const char *status, const char *stage)
{
    Json *state = attempt->state;
    if (has_value(state, "status", status) && has_value(state, "current_stage", stage))
        return;
    const char *question = json_get_text(state, "open_question_id");
    set_request_status(json_object_get(attempt->execution->requests, question), "resolved");
    json_set_text(state, "open_question_id", NULL);
    json_set_text(state, "status", status);
    json_set_text(state, "current_stage", stage);
    uint32_t attempts = json_get_int(state, "attempt_count"); /* an edited count cannot overflow */
    json_set_int(state, "attempt_count", attempts + 1LL);
    set_updated_at(state);
    if (!json_get_text(state, "opened_at"))
        json_set_text(state, "opened_at", json_get_text(state, "updated_at"));
    g_autofree char *key = g_strconcat("logs.", status, NULL);
    json_array_append_new(json_object_get(state, "logs"),
                          rules_value("execution", key, attempt->scope));
}

static StageResult stop(const Attempt *attempt, const char *status)
{
    set_status(attempt, status, attempt->stage);
    return STOP;
}

static Json *find_request(const Attempt *attempt)
{
    return execution_request(attempt->execution, json_get_text(attempt->task, "id"),
                             attempt->stage);
}

static Json *open_request(const Attempt *attempt)
{
    g_autofree char *key = g_strconcat("questions.", attempt->stage, NULL);
    Json *request = rules_value("execution", "request", attempt->scope);
    json_object_update_new(request, rules_value("execution", key, attempt->scope));
    set_updated_at(request);
    json_set_text(request, "created_at", json_get_text(request, "updated_at"));
    json_object_set_new(attempt->execution->requests, json_get_text(request, "id"), request);
    return request;
}

static bool is_answered_with(const Json *request, Words choices)
{
    const char *choice = json_get_text(request, "selected_option");
    return choice && g_strv_contains(choices, choice);
}

static StageResult ask(const Attempt *attempt)
{
    Json *request = find_request(attempt);
    if (!request)
        request = open_request(attempt);
    if (is_answered_with(request, consents) || is_answered_with(request, refusals)) {
        set_request_status(request, "resolved");
        return is_answered_with(request, consents) ? PASS : stop(attempt, "blocked");
    }
    stop(attempt, "awaiting_operator");
    set_request_status(request, "open");
    json_set_text(request, "selected_option", NULL);
    json_set_text(attempt->state, "open_question_id", json_get_text(request, "id"));
    return STOP;
}

/* No model is ever called, so a provider's task goes on only by switching to prompts by hand. */
static StageResult check_provider(const Attempt *attempt)
{
    Json *bundle = attempt->execution->bundle;
    if (!has_value(bundle, "prompt_backend", "provider"))
        return PASS;
    StageResult result = ask(attempt);
    if (result == PASS)
        json_set_text(bundle, "prompt_backend", "manualllm");
    return result;
}

static StageResult check_dependencies(const Attempt *attempt)
{
    g_autoptr(List) ids = lookup_strings(attempt->task, "depends_on");
    FOR_EACH (const char, id, ids)
        if (!has_value(execution_task_state(attempt->execution, id), "status", "completed"))
            return stop(attempt, "blocked");
    return PASS;
}

/* Whether a path of the workspace exists. Adds a line that says so to `results`. */
static bool note_path(const Attempt *attempt, List *results, const char *name,
                      const char *if_missing)
{
    const Workspace *ws = attempt->execution->ws;
    g_autofree char *path = workspace_resolve(ws, ws->root, name, NULL);
    bool exists = path && file_exists(path);
    list_addf(results, "%s %s", exists ? "PASS exists" : if_missing, name);
    return exists;
}

static StageResult check_checkout(const Attempt *attempt)
{
    g_autoptr(List) results = list_new();
    g_autoptr(List) inputs = lookup_strings(attempt->task, "artifacts_in");
    g_autoptr(List) commands = lookup_strings(attempt->task, "validation_commands");
    bool ready = note_path(attempt, results, json_get_text(attempt->task, "repo_root"),
                           "FAIL repo_root_missing");
    FOR_EACH (const char, input, inputs)
        note_path(attempt, results, input, "SKIP artifact_not_found");
    FOR_EACH (const char, command, commands)
        if (command[0] != '#')
            list_addf(results, "DEFERRED validation_command %s", command);
    json_set_words(attempt->state, "validation_results", list_words(results));
    set_status(attempt, ready ? "preflight_ready" : "preflight_failed", attempt->stage);
    return ready ? PASS : STOP;
}

static StageResult check_credential(const Attempt *attempt)
{
    const char *needed = json_get_text(attempt->task, "credential_requirements");
    g_autofree char *variable = g_ascii_strup(needed, -1);
    g_autofree char *value = workspace_getenv(attempt->execution->ws, variable);
    if (streq(variable, "NONE"))
        return PASS;
    bool was_refused = is_answered_with(find_request(attempt), refusals);
    return value && !was_refused ? PASS : ask(attempt);
}

static StageResult check_device(const Attempt *attempt)
{
    g_autoptr(List) commands = lookup_strings(attempt->task, "validation_commands");
    FOR_EACH (const char, command, commands)
        if (strstr(command, "device_query") && has_value(attempt->task, "family", "runtime_hal"))
            return ask(attempt);
    return PASS;
}

static StageResult check_need_for_prompt(const Attempt *attempt)
{
    if (has_value(attempt->task, "mutation_policy", "planner_generated_only"))
        return FINISH;
    if (has_value(attempt->execution->bundle, "prompt_backend", "none"))
        return stop(attempt, "blocked");
    return PASS;
}

static char *summarize(const char *response)
{
    g_autofree char *text = g_utf8_make_valid(response + text_bom_length(response), -1);
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    g_autoptr(List) kept = list_new();
    for (char **line = lines; *line && kept->len < SUMMARY_LINES; line++)
        if (*g_strstrip(*line))
            list_add(kept, *line);
    g_autofree char *joined = list_join(kept, " ");
    return g_utf8_substring(joined, 0, MIN(SUMMARY_LENGTH, g_utf8_strlen(joined, -1)));
}

/* A blank file is no response, since `touch` or a failed redirection leaves one. A file that cannot
 * be read is one, so that the error is reported. */
static bool has_response(const Attempt *attempt)
{
    g_autofree char *path = execution_response_path(attempt->execution, attempt->index);
    g_autoptr(GString) start = file_read_start(path, RESPONSE_READ, NULL);
    g_autofree char *summary = start ? summarize(start->str) : NULL;
    return file_exists(path) && !streq(summary, "");
}

static StageResult check_response(const Attempt *attempt)
{
    if (!has_response(attempt))
        return stop(attempt, "awaiting_response");
    g_autofree char *path = execution_response_path(attempt->execution, attempt->index);
    g_autoptr(GString) start = file_read_start(path, RESPONSE_READ, attempt->error);
    if (!start)
        return FAIL;
    g_autofree char *summary = summarize(start->str);
    outputs_add_source(attempt->execution->outputs, path);
    json_set_text(attempt->state, "response_file", path);
    json_set_text(attempt->state, "proposal_summary", summary);
    set_status(attempt, "proposal_ready", "proposal_review");
    return PASS;
}

static StageResult check_branch(const Attempt *attempt)
{
    if (json_is_true(json_object_get(attempt->state, "live_mutation_enabled")))
        return PASS;
    json_set_bool(attempt->state, "branch_gate_required", true);
    return ask(attempt);
}

typedef struct {
    const char *name;
    StageResult (*check)(const Attempt *attempt);
    bool is_checked_again; /* even after it was passed */
} Stage;

static const Stage stages[] = {
    {"provider_disabled", check_provider, .is_checked_again = true},
    {"dependency_wait", check_dependencies, .is_checked_again = true},
    {"preflight", check_checkout},
    {"credential", check_credential},
    {"device", check_device},
    {"prompt_backend_disabled", check_need_for_prompt},
    {"prompt_emitted", check_response},
    {"branch_gate", check_branch},
    {0},
};

/* Where the task stopped last. If its response has been taken away since, it goes back a stage. */
static const Stage *stage_reached(const Attempt *attempt)
{
    FOR_EACH_ROW (Stage, stage, stages, name) {
        if (!has_value(attempt->state, "current_stage", stage->name))
            continue;
        bool lost_response = stage->check == check_branch && !has_response(attempt);
        return lost_response ? stage - 1 : stage;
    }
    return stages;
}

static StageResult pass_stages(Attempt *attempt)
{
    const Stage *reached = stage_reached(attempt);
    FOR_EACH_ROW (Stage, stage, stages, name) {
        attempt->stage = stage->name;
        json_set_text(attempt->scope, "stage", stage->name);
        if (stage < reached && !stage->is_checked_again)
            continue;
        StageResult result = stage->check(attempt);
        if (result != PASS)
            return result;
    }
    return FINISH;
}

static Json *scope_of_task(const Execution *execution, Json *task, size_t index)
{
    g_autofree char *prompt = execution_prompt_path(execution, index);
    g_autofree char *response = execution_response_path(execution, index);
    Json *scope = json_object();
    json_set_value(scope, "task", task);
    json_set_text(scope, "target", json_get_text(execution->bundle, "target"));
    json_set_text(scope, "prompt", workspace_short_path(execution->ws, prompt));
    json_set_text(scope, "response", workspace_short_path(execution->ws, response));
    return scope;
}

bool stages_advance(Execution *execution, GError **error)
{
    size_t index = 0;
    Json *task = NULL;
    json_array_foreach (json_object_get(execution->bundle, "tasks"), index, task) {
        Json *state = json_object_get(task, "execution_state");
        if (has_value(state, "status", "completed"))
            continue;
        g_autoptr(Json) scope = scope_of_task(execution, task, index);
        Attempt attempt = {.execution = execution,
                           .task = task,
                           .state = state,
                           .scope = scope,
                           .index = index,
                           .error = error};
        StageResult result = pass_stages(&attempt);
        if (result != FINISH)
            return result == STOP;
        set_status(&attempt, "completed", "completed");
    }
    return true;
}

bool stages_answer(Execution *execution, const char *id, const char *choice, GError **error)
{
    Json *request =
        id ? json_object_get(execution->requests, id) : execution_current_request(execution);
    if (!request && !id)
        return fail(error, EINVAL, "no question is open; `status` says what the run waits for");
    if (!request) {
        g_autoptr(List) ids = execution_list_requests(execution);
        return fail_unknown(error, "question", id, list_words(ids));
    }
    g_autoptr(List) choices = lookup_strings(request, "options.id");
    if (!list_has(choices, choice))
        return fail_unknown(error, "choice", choice, list_words(choices));
    json_set_text(request, "selected_option", choice);
    json_set_text(request, "status", "answered");
    set_updated_at(request);
    saving_add_request(execution, request);
    return true;
}
