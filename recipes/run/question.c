#include "recipes/run/question.h"

#include "recipes/run/build_dir.h"
#include "recipes/run/runtime.h"

#define RECORD_KEY "runtime_loads"

static char *answer_path(const Backend *backend)
{
    return path_join(backend->ws->state, "runtimes", backend->name);
}

static void forget_answer(const Backend *backend)
{
    g_autofree char *path = answer_path(backend);
    unlink(path);
}

/* A hash of all that decides which run-time answers. */
static Hash question_of(const Plan *plan, const Backend *backend)
{
    g_autoptr(Json) question = json_copy(backend->config);
    json_set_words(question, "--env", arg_words(plan->args, "env"));
    json_set_words(question, "--wrapper", arg_words(plan->args, "wrapper"));
    g_autofree char *text = json_dumps(question, JSON_SORT_KEYS);
    return hash_text(text);
}

static void use_answer(Machine *machine, const Json *answer, RuntimeSource source)
{
    Versions versions = {
        .bytecode = (uint32_t)json_get_int(answer, "bytecode"),
        .hal = (uint32_t)json_get_int(answer, "hal"),
    };
    machine->runtime = (ToolVersions){.versions = versions};
    machine->runtime_source = source;
}

static void recall(Plan *plan, const Backend *backend, Machine *machine)
{
    const Json *fresh = plan->job ? record_extension(&plan->job->record, RECORD_KEY) : NULL;
    if (fresh) {
        if (json_is_true(json_object_get(fresh, "is_absent")))
            machine->can |= USES_PLAYER;
        use_answer(machine, fresh, RUNTIME_ANSWERED);
        return;
    }
    g_autofree char *path = answer_path(backend);
    g_autoptr(Json) old = json_read_file(path, NULL);
    if (streq(json_get_text(old, "question"), question_of(plan, backend).hex)) {
        use_answer(machine, old, RUNTIME_REMEMBERED);
        if (build_dir_choose(plan, backend, machine, plan->args, &(BuildDir){0}, NULL))
            return;
    }
    use_answer(machine, NULL, RUNTIME_TO_ASK);
}

/* What is missing is reported, once, when the run looks for its tools. */
static const Tool *find_tool_quietly(Plan *plan, Machine *machine)
{
    guint notes = plan->notes->len;
    const char *name = machine->can & CAN_TIME ? IREE_BENCHMARK : IREE_RUN;
    const Tool *tool = machine->find_tool(plan, machine, NULL, name, NULL);
    g_ptr_array_set_size(plan->notes, (int)notes);
    return tool;
}

void question_prepare(Plan *plan, const Backend *backend, Machine *machine)
{
    bool loads_modules = !(machine->can & USES_PLAYER) && (machine->can & CAN_RUN_LINUX) &&
                         run_use_of_files(plan->args) != FOR_PROGRAMS;
    if (!loads_modules || machine->runtime_source == RUNTIME_OF_COMPILER)
        return;
    const Tool *tool = find_tool_quietly(plan, machine);
    if (!tool)
        return;
    machine->runtime = runtime_read_versions(plan, tool);
    if (!versions_are_known(machine->runtime.versions) && backend->kind->plan_question)
        recall(plan, backend, machine);
}

/* An answer that cannot be kept is only asked for again. */
void question_take_answer(Step *step, const Backend *backend, Versions versions)
{
    g_autoptr(Json) answer = json_object();
    json_set_int(answer, "bytecode", versions.bytecode);
    json_set_int(answer, "hal", versions.hal);
    step_record_extension(step, RECORD_KEY, json_copy(answer));
    forget_answer(backend);
    if (versions_are_known(versions)) {
        g_autofree char *path = answer_path(backend);
        json_set_text(answer, "question", question_of(step->plan, backend).hex);
        json_write_file(path, answer, 0, NULL);
    }
    plan_begin_again(step->plan);
}

/* This is not remembered, since IREE may be installed there at any time. */
void question_take_absence(Step *step, const Backend *backend)
{
    step_log(step, "# %s has no IREE, so the player runs the model", backend->name);
    step_record_extension(step, RECORD_KEY, json_pack("{sb}", "is_absent", true));
    forget_answer(backend);
    plan_begin_again(step->plan);
}

static bool forget_unless_confirmed(Step *step, GError **error)
{
    const Batch *batch = step->data;
    if (!batch->outcomes->len)
        forget_answer(batch->backend);
    return true;
}

void question_plan_doubt(Plan *plan, Batch *batch)
{
    if (batch->machine->runtime_source == RUNTIME_REMEMBERED)
        plan_cleanup(plan, "prepare", forget_unless_confirmed, batch);
}

bool question_begin_again_if_outdated(Step *step, const Batch *batch)
{
    const Outcome *outcome = array_item(batch->outcomes, 0);
    bool was_refused = outcome && outcome->complaint && versions_advice(outcome->complaint);
    bool is_gone = outcome && outcome->result->exit == STATUS_NOT_FOUND;
    if (!(was_refused || is_gone) || batch->machine->runtime_source != RUNTIME_REMEMBERED)
        return false;
    step_log(step, "# the run-time of %s has been replaced; beginning again", batch->machine->name);
    forget_answer(batch->backend);
    plan_begin_again(step->plan);
    return true;
}
