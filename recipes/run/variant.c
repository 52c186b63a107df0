#include "recipes/run/variant.h"

#include "core/base/text.h"
#include "core/hash/hash.h"
#include "core/runner/submit.h"
#include "recipes/run/option_files.h"
#include "recipes/run/play.h"
#include "recipes/run/publish.h"
#include "targets/compile/links.h"

#define LONGEST_PART 80
#define SHOWN_DIGITS 8

/* `name=values`. Values that are too long to show end in a hash of them all. */
static void add_part(List *parts, const char *name, Words values)
{
    g_autofree char *words = text_join_words(values);
    if (!*words)
        return;
    g_autofree char *shown = text_one_line(words, LONGEST_PART);
    Hash hash = hash_text(words);
    list_addf(parts, "%s=%s%.*s", name, shown, streq(shown, words) ? 0 : SHOWN_DIGITS, hash.hex);
}

static void add_compile(List *parts, const Args *args, const char *hw)
{
    g_autofree char *compiled = compilation_variant(args, hw);
    if (!streq(compiled, "default") && !list_has(parts, compiled))
        list_add(parts, compiled);
}

/* The builds of a module or a program all have one name, so their origin tells them apart. */
static void add_origin(List *parts, const Plan *plan, const Run *run, const char *hash)
{
    g_autoptr(Job) maker = compile_links_find_maker(plan->ws, run->target, hash);
    g_autoptr(Args) made = maker ? job_args(maker, NULL) : NULL;
    g_autofree char *directory = g_path_get_dirname(run->source);
    const char *short_directory = workspace_original_path(plan->ws, directory);
    bool has_extension = !streq(run->model, run->artifact); /* as x.rvv and x.scalar have */
    if (made)
        add_compile(parts, made, arg_text(made, "hw"));
    else if (run->is_program && has_extension)
        add_part(parts, "from", WORDS(workspace_original_path(plan->ws, run->source)));
    else if (!streq(short_directory, "."))
        add_part(parts, "from", WORDS(short_directory));
}

/* A label or --hw that was given for several files tells none of them apart. */
static bool has_own_name(const Plan *plan, const Run *run)
{
    bool is_named = run->hw || arg_given(run->args, "label");
    bool shares_job = *run->folder != '\0';
    if (!is_named || (shares_job && g_strv_length((GStrv)arg_words(plan->args, "model")) > 1))
        return false;
    g_autoptr(Job) parent = job_load(plan->ws, plan->job->record.parent, NULL);
    g_autoptr(Args) shared = parent ? job_args(parent, NULL) : NULL;
    if (!shared)
        return true;
    bool is_sweep = shared->op == run->args->op;
    return !streq(arg_text(shared, "label"), arg_text(run->args, "label")) ||
           !streq(is_sweep ? arg_text(shared, "hw") : NULL, run->hw);
}

static void add_values(List *parts, const Args *args, const char *option)
{
    g_autoptr(List) shown = list_new();
    FOR_EACH_WORD (value, arg_words(args, option)) {
        const char *path = option_file(option, value);
        if (path)
            list_addf(shown, "%.*s%s", (int)(path - value), value,
                      workspace_original_path(args->ws, path));
        else
            list_add(shown, value);
    }
    add_part(parts, option, list_words(shown));
}

static void add_files(List *parts, const Workspace *ws, Words paths)
{
    g_autoptr(List) shown = list_new();
    FOR_EACH_WORD (path, paths)
        list_add(shown, workspace_short_path(ws, path));
    add_part(parts, "file", list_words(shown));
}

char *variant_of(const Plan *plan, const Run *run, const Result *result)
{
    g_autoptr(List) parts = list_new();
    if (!run->compilation && !has_own_name(plan, run))
        add_origin(parts, plan, run, result->artifact_sha256);
    add_compile(parts, run->args, run->hw);
    if (arg_given(run->args, "name") && !streq(result->model, run->model))
        add_part(parts, "model", WORDS(run->model)); /* several files may be given one name */
    add_part(parts, "runtime", WORDS(result->settings.runtime));
    add_part(parts, "wrapper", WORDS(result->settings.wrapper));
    FOR_EACH_WORD (option, WORDS("function", "only-dispatch", "processor-word", "threads", "cpus",
                                 "env", "wrapper", "arg"))
        add_part(parts, option, arg_words(run->args, option));
    bool has_device = arg_given(run->args, "device") && !play_is_whole_run(run);
    bool is_usual = streq(run->options.device, DEVICE_TASK) && !arg_flag(run->args, "tuned");
    if (has_device && !is_usual)
        add_part(parts, "device", WORDS(run->options.device));
    add_values(parts, run->args, "input");
    add_values(parts, run->args, "parameters");
    add_files(parts, plan->ws, run->options.files);
    return parts->len ? list_join(parts, ",") : g_strdup("default");
}

char *variant_of_call(Plan *plan, const Run *run)
{
    g_autoptr(Result) result = result_new();
    result_set_text(&result->model, run_model_name(plan, run));
    result_set_text(&result->artifact_sha256, run->artifact_hash);
    return variant_of(plan, run, result);
}
