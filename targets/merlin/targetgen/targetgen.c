/* Each command takes milliseconds, so the command line answers at once, with no job. */
#include "targets/merlin/targetgen/targetgen.h"

#include "core/base/text.h"
#include "core/ray/runs.h"
#include "targets/merlin/targetgen/bundle.h"
#include "targets/merlin/targetgen/gates.h"
#include "targets/merlin/targetgen/generate.h"
#include "targets/merlin/targetgen/rules.h"

#define USUAL_OUT_DIR "build/generated/targetgen"

static char *from_root(const Args *args, const char *option, GError **error)
{
    return workspace_resolve(args->ws, args->ws->root, arg_text(args, option), error);
}

static char *usual_directory(const Args *args)
{
    return path_join(args->ws->root, USUAL_OUT_DIR, arg_text(args, "name"));
}

/* NAME may also be the path of a spec or of a target's directory. */
static char *named_directory(const Args *args, GError **error)
{
    const char *name = arg_text(args, "name");
    if (*name && !strpbrk(name, "./"))
        return usual_directory(args);
    g_autofree char *path = workspace_find_input(args->ws, args->cwd, name, error);
    if (!path || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return g_steal_pointer(&path);
    g_autoptr(Spec) spec = spec_load(args->ws, path, NULL, error);
    return spec ? path_join(args->ws->root, USUAL_OUT_DIR, spec_name(spec)) : NULL;
}

static char *target_directory(const Args *args, const Spec *spec, GError **error)
{
    FOR_EACH_WORD (option, WORDS("target-dir", "from-dir"))
        if (arg_given(args, option))
            return g_strdup(arg_text(args, option));
    if (arg_given(args, "name"))
        return named_directory(args, error);
    g_autofree char *above = spec ? from_root(args, "out-dir", error) : NULL;
    if (!spec)
        fail_syntax(error, "%s needs a target's NAME, or --target-dir", args->op->name);
    return above ? path_join(above, spec_name(spec)) : NULL;
}

static Outputs *open_outputs(const Args *args, const Spec *spec, GError **error)
{
    g_autofree char *directory = target_directory(args, spec, error);
    return directory ? outputs_new(directory, arg_flag(args, "dry-run")) : NULL;
}

static void add_sources(const Outputs *outputs, const Spec *spec)
{
    FOR_EACH (const char, file, spec->files)
        outputs_add_source(outputs, file);
}

static Spec *load_spec(const Args *args, GError **error)
{
    return spec_load(args->ws, arg_text(args, "capability"), arg_text(args, "overlay"), error);
}

static bool check_source(const Args *args, GError **error)
{
    if (arg_given(args, "capability"))
        return true;
    if (!arg_given(args, "from-dir"))
        return fail(error, EINVAL, "%s needs a SPEC, or --from-dir to go on from a directory",
                    args->op->name);
    FOR_EACH_WORD (option, WORDS("overlay", "prompts-dir", "agent"))
        if (arg_given(args, option))
            return fail(error, EINVAL, "--%s needs the SPEC as well as --from-dir", option);
    return true;
}

static bool report_spec(const Spec *spec, const char *report, GString *out)
{
    g_string_append(out, spec->problems.lines->str);
    rules_report(out, report, spec->scope);
    return true;
}

static bool answer_validate(const Args *args, GString *out, GError **error)
{
    g_autoptr(Spec) spec = load_spec(args, error);
    return spec && bundle_check(args->ws, spec, error) && report_spec(spec, "validate", out);
}

static bool answer_explain(const Args *args, GString *out, GError **error)
{
    g_autoptr(Spec) spec = load_spec(args, error);
    return spec && report_spec(spec, "explain", out);
}

static Spec *load_copies(const Args *args, GError **error)
{
    g_autofree char *capability = path_join(arg_text(args, "from-dir"), "inputs/capability.yaml");
    g_autofree char *overlay = path_join(arg_text(args, "from-dir"), "inputs/overlay.yaml");
    if (file_exists(capability))
        return spec_load(args->ws, capability, file_exists(overlay) ? overlay : NULL, error);
    fail(error, ENOENT, "there is no %s; run `targetgen generate` first, or name the spec",
         workspace_short_path(args->ws, capability));
    return NULL;
}

static bool write_files(const Args *args, Depth depth, GString *out, GError **error)
{
    static const char *const reports[] = {"plan", "generate", "mutation"};
    if (!check_source(args, error))
        return false;
    g_autoptr(Spec) spec = (arg_given(args, "capability") ? load_spec : load_copies)(args, error);
    g_autoptr(Outputs) outputs = spec ? open_outputs(args, spec, error) : NULL;
    if (!outputs)
        return false;
    add_sources(outputs, spec);
    json_set_text(spec->scope, "directory", workspace_short_path(args->ws, outputs->directory));
    return generate_files(spec, depth, outputs, error) && outputs_commit(outputs, out, error) &&
           report_spec(spec, reports[depth], out);
}

static bool answer_plan(const Args *args, GString *out, GError **error)
{
    return write_files(args, DEPTH_PLAN, out, error);
}

static bool answer_generate(const Args *args, GString *out, GError **error)
{
    return write_files(args, DEPTH_SCAFFOLDS, out, error);
}

static bool answer_stage(const Args *args, GString *out, GError **error)
{
    return write_files(args, DEPTH_MUTATION, out, error);
}

static Execution *begin(const Args *args, Spec *spec, Outputs *outputs, GError **error)
{
    g_autofree char *prompts = arg_given(args, "prompts-dir")
                                   ? from_root(args, "prompts-dir", error)
                                   : path_join(outputs->directory, "prompts");
    const char *backend = arg_text(args, "prompt-backend");
    Prompting prompting = {backend, arg_text(args, "agent"),
                           streq(backend, "none") ? NULL : prompts};
    g_autoptr(Json) bundle = prompts ? bundle_make(args->ws, spec, prompting, error) : NULL;
    add_sources(outputs, spec);
    return bundle ? execution_open(args->ws, outputs, bundle, arg_flag(args, "reset"), error)
                  : NULL;
}

static Execution *reopen(const Args *args, Outputs *outputs, GError **error)
{
    Execution *execution = execution_open(args->ws, outputs, NULL, arg_flag(args, "reset"), error);
    if (execution && arg_given(args, "prompt-backend"))
        json_set_text(execution->bundle, "prompt_backend", arg_text(args, "prompt-backend"));
    return execution;
}

static bool commit(const Execution *execution, const char *report, GString *out, GError **error)
{
    if (!outputs_commit(execution->outputs, out, error))
        return false;
    execution_report(execution, report, out);
    return true;
}

static bool save(const Args *args, Execution *execution, GString *out, GError **error)
{
    execution_save(execution);
    return commit(execution, "progress", out, error);
}

static bool advance(const Args *args, Execution *execution, GString *out, GError **error)
{
    return gates_advance(execution, error) && save(args, execution, out, error);
}

/* The cluster's head works in the very directory, so it must see it. If that is in the workspace,
 * it sees that too, and should look for checkouts there and not in Ray's copy. */
static bool send_to_ray(const Args *args, Execution *execution, GString *out, GError **error)
{
    Outputs *outputs = execution->outputs;
    execution_save(execution);
    if (!outputs_commit(outputs, out, error))
        return false;
    outputs_unlock(outputs);
    g_autofree char *root = g_strconcat("MERLIN_ROOT=", args->ws->root, NULL);
    Words command = WORDS("env", root, "merlinfs", "targetgen", "execute", "--engine", "local",
                          "--from-dir", outputs->directory, "--resume");
    g_autoptr(Json) metadata = json_object();
    FOR_EACH_WORD (key, WORDS("prompt_backend", "workflow"))
        json_object_set(metadata, key, json_object_get(execution->bundle, key));
    RunRequest request = {json_get_text(execution->bundle, "target"),
                          "targetgen_execute",
                          "targetgen_execute",
                          outputs->directory,
                          command + (path_below(outputs->directory, args->ws->root) ? 0 : 2),
                          arg_words(args, "env"),
                          metadata};
    return ray_run_submit(args, &request, out, error);
}

typedef bool (*ExecutionFunc)(const Args *args, Execution *execution, GString *out, GError **error);

static bool with_execution(const Args *args, ExecutionFunc act, GString *out, GError **error)
{
    g_autoptr(Spec) spec = NULL;
    if (!check_source(args, error) ||
        (arg_given(args, "capability") && !(spec = load_spec(args, error))))
        return false;
    g_autoptr(Outputs) outputs = open_outputs(args, spec, error);
    g_autoptr(Execution) execution = !outputs ? NULL
                                     : spec   ? begin(args, spec, outputs, error)
                                              : reopen(args, outputs, error);
    if (execution && spec)
        g_string_append(out, spec->problems.lines->str);
    return execution && act(args, execution, out, error);
}

static bool answer_orchestrate(const Args *args, GString *out, GError **error)
{
    return with_execution(args, save, out, error);
}

static bool answer_execute(const Args *args, GString *out, GError **error)
{
    return with_execution(args, streq(arg_text(args, "engine"), "ray") ? send_to_ray : advance, out,
                          error);
}

static bool answer_answer(const Args *args, GString *out, GError **error)
{
    g_autoptr(Outputs) outputs = open_outputs(args, NULL, error);
    g_autoptr(Execution) execution = outputs ? execution_read(args->ws, outputs, error) : NULL;
    return execution &&
           execution_answer(execution, arg_text(args, "question-id"), arg_text(args, "choice"),
                            error) &&
           commit(execution, "answer", out, error);
}

static bool answer_continue(const Args *args, GString *out, GError **error)
{
    const char *choice = arg_text(args, "choice");
    g_autoptr(Outputs) outputs = open_outputs(args, NULL, error);
    g_autoptr(Execution) execution = outputs ? reopen(args, outputs, error) : NULL;
    return execution && (!choice || execution_answer(execution, NULL, choice, error)) &&
           advance(args, execution, out, error);
}

static bool show(const Args *args, Words reports, GString *out, GError **error)
{
    g_autofree char *directory = target_directory(args, NULL, error);
    g_autoptr(Outputs) unlocked = directory ? outputs_new(directory, true) : NULL;
    g_autoptr(Execution) execution = unlocked ? execution_read(args->ws, unlocked, error) : NULL;
    FOR_EACH_WORD (report, execution ? reports : NULL)
        execution_report(execution, report, out);
    return execution != NULL;
}

static bool answer_status(const Args *args, GString *out, GError **error)
{
    return show(args, WORDS("progress", "details"), out, error);
}

static bool has_begun(const Args *args)
{
    g_autofree char *directory = usual_directory(args);
    g_autofree char *state = path_join(directory, EXECUTION_STATE);
    return file_exists(state);
}

static bool show_status(const Args *args, GString *out, GError **error)
{
    if (has_begun(args))
        return answer_status(args, out, error);
    g_autoptr(Json) scope = json_pack("{so}", "target", json_text(arg_text(args, "name")));
    rules_report(out, "not_begun", scope);
    return true;
}

static bool show_question(const Args *args, GString *out, GError **error)
{
    return !has_begun(args) || show(args, WORDS("question"), out, error);
}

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
    g_autofree char *directory = usual_directory(args);
    g_autofree char *requests = path_join(directory, EXECUTION_REQUESTS);
    return MAX(file_time(directory), file_time(requests));
}

static List *target_sources(const Args *args)
{
    g_autofree char *directory = usual_directory(args);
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

static const Option one_run[] = {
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
     .answer = answer_validate},
    {"targetgen explain",
     "Show how a spec's hardware would be supported, and by which tasks",
     "targetgen/explain",
     QUICK,
     {one_spec},
     .answer = answer_explain},
    {"targetgen plan",
     "Write the support plan, the task graph and draft target files",
     "targetgen/plan",
     QUICK,
     {one_spec, out_options},
     .answer = answer_plan},
    {"targetgen generate",
     "Write the plan, and scaffolds for the code that it calls for",
     "targetgen/generate",
     QUICK,
     {one_spec, out_options},
     .answer = answer_generate},
    {"targetgen stage-mutation",
     "Generate, and set out what to copy into a branch of the checkout",
     "targetgen/stage-mutation",
     QUICK,
     {spec_or_directory, out_options},
     .answer = answer_stage},
    {"targetgen orchestrate",
     "Write a brief and a prompt for each task",
     "targetgen/orchestrate",
     QUICK,
     {one_spec, out_options, prompt_options},
     .answer = answer_orchestrate},
    {"targetgen execute",
     "Go through the tasks until one needs a response or an answer",
     "targetgen/execute",
     QUICK,
     {spec_or_directory, out_options, prompt_options, execute_options},
     .answer = answer_execute},
    {"targetgen answer",
     "Record the answer to a run's question, without going on",
     "targetgen/answer",
     QUICK,
     {one_run, answer_options},
     .answer = answer_answer},
    {"targetgen continue",
     "Answer a run's current question, if an option is given, and go on",
     "targetgen/targets/{name}/answer",
     QUICK | OP_TOUCH,
     {continue_options},
     .answer = answer_continue},
    {"targetgen status",
     "Show a run's tasks and questions, and what it needs next",
     "targetgen/status",
     QUICK,
     {one_run},
     .answer = answer_status},
    {0},
};

static const View views[] = {
    {"targetgen", "From a hardware spec to a plan, scaffolds and a run through its tasks"},
    {"targetgen/targets/{name}", "A target in " USUAL_OUT_DIR},
    {"targetgen/targets/{name}/status", "Its run's tasks, and what it needs next", show_status},
    {"targetgen/targets/{name}/question", "The open question and its options; else empty",
     show_question, .flags = VIEW_LIVE},
    {"targetgen/targets/{name}/files", "Its plan, scaffolds, prompts and responses",
     .link = usual_directory},
    {0},
};

static const Collection collections[] = {
    {"name", list_targets, has_target, target_time, target_sources}, {0}};

const Subject targetgen_subject = {operations, views, collections};
