/* The tables of targetgen's commands and files. Each command takes milliseconds, so the command
 * line answers at once, with no job. */
#include "targets/merlin/targetgen/targetgen.h"

#include "targets/merlin/ray_run.h"
#include "targets/merlin/targetgen/arguments.h"
#include "targets/merlin/targetgen/execution.h"
#include "targets/merlin/targetgen/execution_commands.h"
#include "targets/merlin/targetgen/spec_commands.h"

static bool has_target(const Args *args, const char *name)
{
    g_autofree char *directory = path_join(args->ws->root, USUAL_OUT_DIR, name);
    return !strchr(name, '.') && g_file_test(directory, G_FILE_TEST_IS_DIR);
}

static List *list_targets(const Args *args)
{
    g_autofree char *directory = path_join(args->ws->root, USUAL_OUT_DIR);
    List *names = directory_list(directory, "");
    for (guint i = names->len; i--;)
        if (!has_target(args, names->pdata[i]))
            g_ptr_array_remove_index(names, i);
    return names;
}

static int64_t target_time(const Args *args)
{
    g_autofree char *directory = arguments_usual_directory(args);
    g_autofree char *requests = path_join(directory, EXECUTION_REQUESTS);
    return MAX(file_time(directory), file_time(requests));
}

static List *target_sources(const Args *args)
{
    g_autofree char *directory = arguments_usual_directory(args);
    List *sources = list_of(WORDS(directory));
    if (arg_given(args, "name"))
        g_ptr_array_add(sources, path_join(directory, EXECUTION_REQUESTS));
    return sources;
}

static const Option one_spec[] = {
    {"capability", OPTION_INPUT, POSITIONAL | REQUIRED, "SPEC", "the hardware's capability.yaml"},
    {"overlay", OPTION_INPUT, .value = "FILE",
     .help = "where it is deployed: a board, a simulator"},
    {0},
};

static const Option spec_or_directory[] = {
    {"capability", OPTION_INPUT, POSITIONAL, "SPEC", "the hardware's capability.yaml"},
    {"overlay", OPTION_INPUT, .value = "FILE",
     .help = "where it is deployed: a board, a simulator"},
    {"from-dir", OPTION_INPUT, .value = "DIR", .help = "go on from a target's directory"},
    {0},
};

static const Option out_options[] = {
    {"out-dir", OPTION_TEXT, .value = "DIR", .fallback = USUAL_OUT_DIR,
     .help = "where the target's directory goes, from the root"},
    {0},
};

static const Option prompt_options[] = {
    {"prompt-backend", OPTION_TEXT, .value = "BACKEND", .fallback = "manualllm",
     .choices = WORDS("none", "manualllm", "provider"),
     .help = "manualllm writes prompts for you to answer; no model is ever called"},
    {"agent", OPTION_NAME, .value = "NAME",
     .help = "for provider: its file in projects/mlirAgent/configs/agents; else codex"},
    {"prompts-dir", OPTION_TEXT, .value = "DIR",
     .help = "where prompts and responses go, from the root; else the target's prompts/"},
    {"reset", OPTION_FLAG, .help = "forget the progress and the answers; responses are kept"},
    {0},
};

static const Option execute_options[] = {
    {"resume", OPTION_FLAG, .help = "go on from the saved state, as it always does"},
    {"engine", OPTION_TEXT, .value = "ENGINE", .fallback = "local",
     .choices = WORDS("local", "ray"),
     .help = "ray runs it on the cluster's head, which must see the target's directory"},
    {"state-root", OPTION_TEXT, .value = "DIR", .alias = "ray-state-root",
     .fallback = RAY_STATE_ROOT, .help = "for ray: where its records are, from the root"},
    {"env", OPTION_TEXT, REPEATED, "NAME",
     "for ray: a variable to send along, such as a credential"},
    {0},
};

static const Option one_execution[] = {
    {"name", OPTION_TEXT, POSITIONAL, "NAME", "a target in " USUAL_OUT_DIR ", or its spec"},
    {"target-dir", OPTION_INPUT, .value = "DIR", .help = "a target's directory, instead of NAME"},
    {0},
};

static const Option answer_options[] = {
    {"question-id", OPTION_TEXT, .value = "ID", .help = "the question; else the current one"},
    {"choice", OPTION_TEXT, REQUIRED, "OPTION", "one of the question's options"},
    {0},
};

static const Option continue_options[] = {
    {"name", OPTION_TEXT, POSITIONAL | REQUIRED, "NAME",
     "a target in " USUAL_OUT_DIR ", its spec, or a target's directory"},
    {"choice", OPTION_TEXT, POSITIONAL, "OPTION", "the answer to the current question, if any"},
    {0},
};

#define QUICK (OP_WRITE | OP_REHEARSES)

static const Operation operations[] = {
    {"targetgen validate",
     "Check a hardware spec, its overlay and its prompt fragments",
     "targetgen/validate",
     QUICK,
     {one_spec},
     .answer = targetgen_validate},
    {"targetgen explain",
     "Show how a spec's hardware would be supported, and by which tasks",
     "targetgen/explain",
     QUICK,
     {one_spec},
     .answer = targetgen_explain},
    {"targetgen plan",
     "Write the support plan, the task graph and draft target files",
     "targetgen/plan",
     QUICK,
     {one_spec, out_options},
     .answer = targetgen_plan},
    {"targetgen generate",
     "Write the plan, and scaffolds for the code that it calls for",
     "targetgen/generate",
     QUICK,
     {one_spec, out_options},
     .answer = targetgen_generate},
    {"targetgen stage-mutation",
     "Generate, and set out what to copy into a branch of the checkout",
     "targetgen/stage-mutation",
     QUICK,
     {spec_or_directory, out_options},
     .answer = targetgen_stage_mutation},
    {"targetgen orchestrate",
     "Write a brief and a prompt for each task",
     "targetgen/orchestrate",
     QUICK,
     {one_spec, out_options, prompt_options},
     .answer = targetgen_orchestrate},
    {"targetgen execute",
     "Go through the tasks until one needs a response or an answer",
     "targetgen/execute",
     QUICK,
     {spec_or_directory, out_options, prompt_options, execute_options},
     .answer = targetgen_execute},
    {"targetgen answer",
     "Record the answer to a run's question, without going on",
     "targetgen/answer",
     QUICK,
     {one_execution, answer_options},
     .answer = targetgen_answer},
    {"targetgen continue",
     "Answer a run's current question, if an option is given, and go on",
     "targetgen/targets/{name}/answer",
     QUICK | OP_TOUCH,
     {continue_options},
     .answer = targetgen_continue},
    {"targetgen status",
     "Show a run's tasks and questions, and what it needs next",
     "targetgen/status",
     QUICK,
     {one_execution},
     .answer = targetgen_status},
    {0},
};

static const View views[] = {
    {"targetgen", "From a hardware spec to a plan, scaffolds and a run through its tasks"},
    {"targetgen/targets/{name}", "A target in " USUAL_OUT_DIR},
    {"targetgen/targets/{name}/status", "Its run's tasks, and what it needs next",
     targetgen_show_status},
    {"targetgen/targets/{name}/question", "The open question and its options; else empty",
     targetgen_show_question, .flags = VIEW_LIVE},
    {"targetgen/targets/{name}/files", "Its plan, scaffolds, prompts and responses",
     .link = arguments_usual_directory},
    {0},
};

static const Collection collections[] = {
    {"name", list_targets, has_target, target_time, target_sources}, {0}};

const Subject targetgen_subject = {
    .operations = operations, .views = views, .collections = collections};
