#include "recipes/run/plain_build.h"

#include "core/runner/submit.h"
#include "recipes/run/outputs.h"
#include "recipes/run/runtime.h"
#include "recipes/run/scratch.h"
#include "targets/compile/needed_flags.h"
#include "targets/compile/scratch.h"

#define SOURCE "reference.mlir"
#define MODULE "check-reference.vmfb"

/* These are not the `host` target's, which may be tuned or edited. */
static const char *const plain_flags[] = {
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    NULL,
};

/* Flags that say what the model is, or lift a limit, and choose nothing about its code. */
static const char always_needed[] = "^--?iree-(input-|execution-model|opt-import-parameter|"
                                    "parameter-import|hal-executable-object-search-path|"
                                    "llvmcpu-(stack-allocation-limit|fail-on-))";

/* Flags that would make it a build for another machine, or write over the user's files. */
static const char foreign_flags[] = "target-|dump|export|output|^--?riscv-";

static List *choose_flags(Plan *plan, const Run *run, bool with_all_of_users)
{
    List *flags = plan_list(plan);
    list_add_all(flags, plain_flags);
    if (!run->compilation) {
        g_autoptr(Interface) source = interface_read(plan->ws, call_source(plan, run), NULL);
        list_add_all(flags, needed_flags(source));
        return flags;
    }
    Words users = arg_words(run->args, "iree-compile-arg");
    FOR_EACH (const char, flag, run->compilation->flags) {
        bool may_be_needed = with_all_of_users && g_strv_contains(users, flag) &&
                             !g_regex_match_simple(foreign_flags, flag, G_REGEX_RAW, 0);
        if (may_be_needed || g_regex_match_simple(always_needed, flag, G_REGEX_RAW, 0))
            list_add(flags, flag);
    }
    return flags;
}

/* The compilers of the sweep or the search that the run is part of. */
static List *compilers_of_sweep(const Plan *plan)
{
    g_autoptr(Job) parent = plan->job ? job_load(plan->ws, plan->job->record.parent, NULL) : NULL;
    const Json *searched = parent ? record_extension(&parent->record, SEARCHED_COMPILERS) : NULL;
    if (searched)
        return json_to_list(searched);
    g_autoptr(Args) shared = parent ? job_args(parent, NULL) : NULL;
    bool is_child = shared && shared->op == plan->args->op;
    return arg_split(is_child ? shared : plan->args, "build-dir");
}

/* A sweep has one reference, or two compilers could disagree and both pass. Stock releases sort by
 * their age, and the newest is trusted most. NULL if it has no more than one compiler. */
static const char *compiler_of_sweep(Plan *plan)
{
    g_autoptr(List) names = compilers_of_sweep(plan);
    if (names->len < 2)
        return NULL;
    const char *chosen = plan_string(plan, "%s", (char *)names->pdata[0]);
    list_sort(names);
    FOR_EACH (const char, name, names)
        if (g_str_has_prefix(name, STOCK_PREFIX))
            chosen = plan_string(plan, "%s", name);
    return chosen;
}

static const Tool *find_compiler(Plan *plan, const Run *run, GError **error)
{
    const char *source = call_source(plan, run);
    if (!run->compilation && !file_exists(source)) {
        fail(error, ENOENT,
             "checking the outputs needs the module's source, and there is no %s; name it with "
             "--reference, give the outputs with --expect, or give --no-check",
             source);
        return NULL;
    }
    const char *of_sweep = compiler_of_sweep(plan);
    if (run->compilation && !of_sweep)
        return run->compilation->compiler;
    const char *build_dir = of_sweep ? of_sweep : arg_text(run->args, "build-dir");
    return tool_for_plan(plan, IREE_COMPILE, build_dir, false, error);
}

static const Tool *find_runner(Plan *plan, const Tool *compiler, GError **error)
{
    if (plan->mode == PLAN_DRY_RUN)
        return tool_for_plan(plan, IREE_RUN, compiler->origin, false, error);
    Tool *runner = tool_find_beside(plan->ws, IREE_RUN, compiler, error);
    return runner ? plan_own(plan, runner, tool_free) : NULL;
}

static bool link_source(Step *step, GError **error)
{
    const char *source = call_source(step->plan, step->data);
    const char *link = scratch_path(step->plan, SOURCE);
    if (!file_remove_tree(link, error) || !directory_make_parent(link, error))
        return false;
    return symlink(source, link) == 0 || fail_errno(error, "cannot create %s", link);
}

bool plain_build_plan(Plan *plan, Run *run, GError **error)
{
    const Tool *compiler = find_compiler(plan, run, error);
    if (!compiler)
        return false;
    run->reference->runner = find_runner(plan, compiler, error);
    if (!run->reference->runner)
        return false;
    Step *linking = plan_call(plan, "reference", link_source, run);
    linking->flags = STEP_PREPARES;
    const List *flags = choose_flags(plan, run, false);
    const List *with_users = choose_flags(plan, run, true);
    ScratchCompile compile = {
        .compiler = compiler,
        .directory = scratch_path(plan, NULL),
        .input = SOURCE,
        .output = MODULE,
        .flags = list_words(flags),
        .fallback_flags = with_users->len > flags->len ? list_words(with_users) : NULL,
    };
    scratch_compile_plan(plan, &compile);
    return true;
}

static bool execute(Step *step, const Run *run, Words outputs, GError **error)
{
    Plan *plan = step->plan;
    g_autoptr(List) argv = list_of(WORDS(run->reference->runner->path, "--device=local-sync"));
    list_add(argv, "--module=" MODULE); /* a whole path could have an @, which ends it */
    const GPtrArray *flags = call_flags(plan, run, outputs);
    FOR_EACH (const CallFlag, flag, flags)
        list_addf(argv, "%s%s", flag->text, flag->file ? flag->file : "");
    g_autoptr(GError) cause = NULL;
    Spawn spawn = {
        .argv = list_words(argv), .cwd = scratch_path(plan, NULL), .out = scratch_text(plan)};
    if (step_spawn(step, &spawn, &cause))
        return true;
    g_set_error(error, cause->domain, cause->code,
                "the check has nothing to compare with, since a build without your flags does not "
                "run here: %s%s",
                cause->message, call_advice(run, cause->message, true));
    return false;
}

GPtrArray *plain_build_call(Step *step, const Run *run, GError **error)
{
    Words names = outputs_file_names(step->plan, run->call);
    if (!execute(step, run, names, error))
        return NULL;
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    FOR_EACH_WORD (name, names) {
        const char *path = scratch_path(step->plan, name);
        g_autoptr(GMappedFile) content = g_mapped_file_new(path, FALSE, error);
        if (!content)
            return NULL;
        g_ptr_array_add(files, g_mapped_file_get_bytes(content));
        unlink(path); /* the next run of the batch must not write over it */
    }
    return outputs_from_files(run->call, files, NULL, error);
}
