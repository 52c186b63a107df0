#include "targets/merlin/targetgen/gates.h"

#include "core/base/text.h"
#include "targets/merlin/targetgen/lookup.h"
#include "targets/merlin/targetgen/rules.h"

#define RESPONSE_READ 65536
#define SUMMARY_LINES 4
#define SUMMARY_LENGTH 240

typedef enum { PASS, STOP, FINISH, FAIL } Verdict;

typedef struct {
    Execution *execution;
    Json *task, *state;
    Json *scope; /* for rules/execution.yaml */
    size_t index;
    const char *stage; /* of the gate that it is at */
    GError **error;
} Attempt;

/* Any other choice is a pause, which leaves the question open. */
static const char *const consents[] = {"credential_ready", "device_available",
                                       "continue_without_mutation", "switch_to_manualllm", NULL};
static const char *const refusals[] = {"credential_missing", "device_unavailable", "mark_blocked",
                                       NULL};

static bool has(const Json *object, const char *key, const char *value)
{
    return streq(json_get_text(object, key), value);
}

static void set_request_status(Json *request, const char *status)
{
    if (request && !has(request, "status", status)) {
        json_set_text(request, "status", status);
        execution_stamp(request);
    }
}

/* The line that this logs says what the run needs next. */
static void move(const Attempt *attempt, const char *status, const char *stage)
{
    Json *state = attempt->state;
    if (has(state, "status", status) && has(state, "current_stage", stage))
        return;
    set_request_status(
        json_object_get(attempt->execution->requests, json_get_text(state, "open_question_id")),
        "resolved");
    json_set_text(state, "open_question_id", NULL);
    json_set_text(state, "status", status);
    json_set_text(state, "current_stage", stage);
    json_object_set_new(state, "attempt_count",
                        json_integer((uint32_t)json_get_int(state, "attempt_count") + 1LL));
    execution_stamp(state);
    if (!json_get_text(state, "opened_at"))
        json_set_text(state, "opened_at", json_get_text(state, "updated_at"));
    g_autofree char *key = g_strconcat("logs.", status, NULL);
    json_array_append_new(json_object_get(state, "logs"),
                          rules_value("execution", key, attempt->scope));
}

static Verdict stop(const Attempt *attempt, const char *status)
{
    move(attempt, status, attempt->stage);
    return STOP;
}

static Json *find_request(const Attempt *attempt)
{
    g_autofree char *id =
        g_strconcat(json_get_text(attempt->task, "id"), "-", attempt->stage, NULL);
    return json_object_get(attempt->execution->requests, id);
}

static Json *open_request(const Attempt *attempt)
{
    g_autofree char *key = g_strconcat("questions.", attempt->stage, NULL);
    Json *request = rules_value("execution", "request", attempt->scope);
    json_object_update_new(request, rules_value("execution", key, attempt->scope));
    execution_stamp(request);
    json_set_text(request, "created_at", json_get_text(request, "updated_at"));
    json_object_set_new(attempt->execution->requests, json_get_text(request, "id"), request);
    return request;
}

static bool is_among(const Json *request, Words choices)
{
    const char *choice = json_get_text(request, "selected_option");
    return choice && g_strv_contains(choices, choice);
}

static Verdict ask(const Attempt *attempt)
{
    Json *request = find_request(attempt) ? find_request(attempt) : open_request(attempt);
    if (is_among(request, consents) || is_among(request, refusals)) {
        set_request_status(request, "resolved");
        return is_among(request, consents) ? PASS : stop(attempt, "blocked");
    }
    stop(attempt, "awaiting_operator");
    set_request_status(request, "open");
    json_set_text(request, "selected_option", NULL);
    json_set_text(attempt->state, "open_question_id", json_get_text(request, "id"));
    return STOP;
}

/* No model is ever called, so the only way on is by hand. */
static Verdict check_provider(const Attempt *attempt)
{
    Json *bundle = attempt->execution->bundle;
    if (!has(bundle, "prompt_backend", "provider"))
        return PASS;
    Verdict verdict = ask(attempt);
    if (verdict == PASS)
        json_set_text(bundle, "prompt_backend", "manualllm");
    return verdict;
}

static Verdict check_dependencies(const Attempt *attempt)
{
    g_autoptr(List) ids = lookup_strings(attempt->task, "depends_on");
    FOR_EACH (const char, id, ids)
        if (!has(execution_task_state(attempt->execution, id), "status", "completed"))
            return stop(attempt, "blocked");
    return PASS;
}

static bool note_path(const Attempt *attempt, List *results, const char *name, const char *if_not)
{
    const Workspace *ws = attempt->execution->ws;
    g_autofree char *path = workspace_resolve(ws, ws->root, name, NULL);
    bool exists = path && file_exists(path);
    list_addf(results, "%s %s", exists ? "PASS exists" : if_not, name);
    return exists;
}

static Verdict check_checkout(const Attempt *attempt)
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
    json_object_set_new(attempt->state, "validation_results", json_from_words(list_words(results)));
    move(attempt, ready ? "preflight_ready" : "preflight_failed", attempt->stage);
    return ready ? PASS : STOP;
}

static Verdict check_credential(const Attempt *attempt)
{
    const char *needed = json_get_text(attempt->task, "credential_requirements");
    g_autofree char *variable = g_ascii_strup(needed, -1);
    g_autofree char *value = workspace_getenv(attempt->execution->ws, variable);
    return streq(variable, "NONE") || (value && !is_among(find_request(attempt), refusals))
               ? PASS
               : ask(attempt);
}

static Verdict check_device(const Attempt *attempt)
{
    g_autoptr(List) commands = lookup_strings(attempt->task, "validation_commands");
    FOR_EACH (const char, command, commands)
        if (strstr(command, "device_query") && has(attempt->task, "family", "runtime_hal"))
            return ask(attempt);
    return PASS;
}

static Verdict check_need_for_prompt(const Attempt *attempt)
{
    if (has(attempt->task, "mutation_policy", "planner_generated_only"))
        return FINISH;
    return has(attempt->execution->bundle, "prompt_backend", "none") ? stop(attempt, "blocked")
                                                                     : PASS;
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

/* A blank one is what `touch` or a failed redirection leaves. One that cannot be read is there. */
static bool has_response(const Attempt *attempt)
{
    g_autofree char *path = execution_packet(attempt->execution, attempt->index, true);
    g_autoptr(GString) start = file_read_start(path, RESPONSE_READ, NULL);
    g_autofree char *summary = start ? summarize(start->str) : NULL;
    return file_exists(path) && !streq(summary, "");
}

static Verdict check_response(const Attempt *attempt)
{
    if (!has_response(attempt))
        return stop(attempt, "awaiting_response");
    g_autofree char *path = execution_packet(attempt->execution, attempt->index, true);
    g_autoptr(GString) start = file_read_start(path, RESPONSE_READ, attempt->error);
    if (!start)
        return FAIL;
    g_autofree char *summary = summarize(start->str);
    outputs_add_source(attempt->execution->outputs, path);
    json_set_text(attempt->state, "response_file", path);
    json_set_text(attempt->state, "proposal_summary", summary);
    move(attempt, "proposal_ready", "proposal_review");
    return PASS;
}

static Verdict check_branch(const Attempt *attempt)
{
    if (json_is_true(json_object_get(attempt->state, "live_mutation_enabled")))
        return PASS;
    json_object_set(attempt->state, "branch_gate_required", json_true());
    return ask(attempt);
}

typedef struct {
    const char *stage;
    Verdict (*check)(const Attempt *attempt);
    bool always; /* the others stay passed */
} Gate;

static const Gate gates[] = {
    {"provider_disabled", check_provider, true},
    {"dependency_wait", check_dependencies, true},
    {"preflight", check_checkout},
    {"credential", check_credential},
    {"device", check_device},
    {"prompt_backend_disabled", check_need_for_prompt},
    {"prompt_emitted", check_response},
    {"branch_gate", check_branch},
    {0},
};

static Verdict pass_gates(Attempt *attempt)
{
    const Gate *reached = gates;
    FOR_EACH_ROW (Gate, gate, gates, stage)
        if (has(attempt->state, "current_stage", gate->stage))
            reached = gate;
    if (reached->check == check_branch && !has_response(attempt))
        reached--;
    FOR_EACH_ROW (Gate, gate, gates, stage) {
        json_set_text(attempt->scope, "stage", attempt->stage = gate->stage);
        Verdict verdict = gate < reached && !gate->always ? PASS : gate->check(attempt);
        if (verdict != PASS)
            return verdict;
    }
    return FINISH;
}

static Json *short_packet(const Execution *execution, size_t index, bool response)
{
    g_autofree char *path = execution_packet(execution, index, response);
    return json_text(workspace_short_path(execution->ws, path));
}

bool gates_advance(Execution *execution, GError **error)
{
    size_t index = 0;
    Json *task = NULL;
    json_array_foreach (json_object_get(execution->bundle, "tasks"), index, task) {
        Json *state = json_object_get(task, "execution_state");
        if (has(state, "status", "completed"))
            continue;
        g_autoptr(Json) scope = json_pack("{sO ss so so}", "task", task, "target",
                                          json_get_text(execution->bundle, "target"), "prompt",
                                          short_packet(execution, index, false), "response",
                                          short_packet(execution, index, true));
        Attempt attempt = {execution, task, state, scope, index, .error = error};
        Verdict verdict = pass_gates(&attempt);
        if (verdict != FINISH)
            return verdict == STOP;
        move(&attempt, "completed", "completed");
    }
    return true;
}
