#include "targets/compile/outputs.h"

#include "core/store/outdir.h"
#include "core/store/ownership.h"
#include "targets/compile/dumps.h"
#include "targets/compile/flag_files.h"
#include "targets/model/side_files.h"

CompileOutputs *compile_outputs_new(Plan *plan, const Compilation *compilation)
{
    CompileOutputs *outputs = plan_new0(plan, CompileOutputs);
    *outputs = (CompileOutputs){
        .compilation = compilation,
        .delivery = {.directory = compilation->directory,
                     .files = plan_own(plan, json_object(), json_decref),
                     .dumps = list_words(compilation->dumps),
                     .readers = {READERS_ALL}},
        .sources = plan_list(plan),
        .readers_of_phases = {READERS_ALL},
    };
    return outputs;
}

/* What such a flag names may be there from the last compile, but is no source. */
static bool only_writes(const char *flag)
{
    g_autofree char *name = g_strndup(flag, strcspn(flag, "="));
    if (name[0] != '-' || !strchr(flag, '=') || !strstr(name, "-dump-"))
        return false;
    return g_str_has_suffix(name, "-to") || g_str_has_suffix(name, "-file");
}

static List *paths_that_flags_read(const Workspace *ws, const Compilation *compilation)
{
    g_autoptr(List) flags = list_new();
    FOR_EACH (const char, flag, compilation->flags)
        if (!only_writes(flag))
            list_add(flags, flag);
    return flags_list_paths(ws, list_words(flags), list_words(compilation->own_flags));
}

static void add_existing(List *sources, Words paths)
{
    FOR_EACH_WORD (path, paths)
        if (file_exists(path))
            list_add(sources, path);
}

/* Sets `sources` to the model's files and those that flags read, and narrows the readers to match.
 */
static void set_sources(const Workspace *ws, CompileOutputs *outputs, const List *read_by_flags)
{
    const Compilation *compilation = outputs->compilation;
    g_autofree char *model = compilation_first_input(compilation);
    g_autoptr(List) side_files = model_side_paths(ws, model, compilation->importer != NULL);
    g_ptr_array_set_size(outputs->sources, 0);
    add_existing(outputs->sources, list_words(read_by_flags));
    add_existing(outputs->sources, list_words(side_files));
    add_existing(outputs->sources, WORDS(model));

    Words sources = list_words(outputs->sources);
    Readers of_files = privacy_readers(sources, compilation->directory);
    outputs->delivery.readers = privacy_both(outputs->delivery.readers, of_files);
    if (compilation->phases_directory) {
        Readers of_phases = privacy_readers(sources, compilation->phases_directory);
        outputs->readers_of_phases = privacy_both(outputs->readers_of_phases, of_phases);
    }
}

/* The first of `paths` that really is at or below `top`, or NULL. */
static const char *first_below(const List *paths, const char *top)
{
    g_autofree char *real_top = realpath(top, NULL);
    if (!real_top)
        return NULL;
    FOR_EACH (const char, path, paths) {
        g_autofree char *real = realpath(path, NULL);
        if (real && path_below(real, real_top))
            return path;
    }
    return NULL;
}

/* People edit a dumped source and have a flag substitute it, and the new dumps would undo that. */
static bool check_no_dump_is_read(const Compilation *compilation, const List *read_by_flags,
                                  GError **error)
{
    if (!read_by_flags->len)
        return true;
    FOR_EACH (const char, dump, compilation->dumps) {
        g_autofree char *dump_path = path_join(compilation->directory, dump);
        const char *path = first_below(read_by_flags, dump_path);
        if (path)
            return fail(error, EINVAL,
                        "a flag names %s, but this compile's dumps would replace it; copy it "
                        "elsewhere, and name the copy",
                        path);
    }
    return true;
}

bool compile_outputs_begin(const Plan *plan, CompileOutputs *outputs, GError **error)
{
    bool is_trial = outputs->compilation->is_trial;
    if (!is_trial && !outdir_take(plan->job, outputs->delivery.directory, error))
        return false;
    g_autoptr(List) read_by_flags = paths_that_flags_read(plan->ws, outputs->compilation);
    if (!check_no_dump_is_read(outputs->compilation, read_by_flags, error))
        return false;
    set_sources(plan->ws, outputs, read_by_flags);
    return true;
}

mode_t compile_outputs_before_tool(const Plan *plan, CompileOutputs *outputs)
{
    g_autoptr(List) read_by_flags = paths_that_flags_read(plan->ws, outputs->compilation);
    set_sources(plan->ws, outputs, read_by_flags);
    Readers anywhere = privacy_readers(list_words(outputs->sources), "/");
    return privacy_narrow_umask(privacy_both(anywhere, outputs->delivery.readers));
}

/* People edit the staged MLIR, and a compile that moved it away would hide that it did not read it.
 */
static bool staged_may_be_users(const Plan *plan, const Compilation *compilation)
{
    if (compilation->stages_nothing)
        return false;
    OutputFile staged = {
        .ws = plan->ws, .directory = compilation->directory, .name = compilation->staged};
    return compilation->user_chose_directory || ownership_had_output(&staged);
}

static bool is_mlir_or_directory(const Compilation *compilation, const char *name)
{
    if (!strchr(name, '.') || g_str_has_suffix(name, ".mlir") || g_str_has_suffix(name, ".mlirbc"))
        return true;
    g_autofree char *path = path_join(compilation->directory, name);
    return g_file_test(path, G_FILE_TEST_IS_DIR);
}

/* The outputs whose names a file of the user's must not have. Any other such file is moved away. */
static List *guarded_names(const Plan *plan, const Compilation *compilation)
{
    List *names = list_new();
    if (staged_may_be_users(plan, compilation))
        list_add(names, compilation->staged);
    if (!compilation->user_chose_directory)
        return names;
    g_autoptr(List) others = list_of(list_words(compilation->dumps));
    list_add(others, compilation->result);
    FOR_EACH (const char, name, others)
        if (is_mlir_or_directory(compilation, name))
            list_add(names, name);
    return names;
}

bool compile_outputs_check(const Plan *plan, const CompileOutputs *outputs, GError **error)
{
    if (outputs->compilation->is_trial)
        return true;
    g_autoptr(List) names = guarded_names(plan, outputs->compilation);
    FOR_EACH (const char, name, names) {
        g_autofree char *path = delivery_find_foreign(plan, &outputs->delivery, name);
        if (!path)
            continue;
        bool is_staged = streq(name, outputs->compilation->staged);
        return fail(error, EEXIST,
                    "%s is not a file that merlinfs wrote, and would be replaced; move it, "
                    "%sor choose another --output-dir",
                    path, is_staged ? "compile it with --reuse-imported-mlir, " : "");
    }
    return true;
}

static bool deliver_phases(const Plan *plan, const CompileOutputs *outputs, GError **error)
{
    const char *directory = outputs->compilation->phases_directory;
    if (!directory)
        return true;
    g_autoptr(Json) phases = json_object();
    const char *name = NULL;
    Json *hash = NULL;
    json_object_foreach (outputs->delivery.files, name, hash)
        if (path_below(name, PHASES))
            json_object_set(phases, path_below(name, PHASES), hash);
    if (!json_object_size(phases))
        return true;
    Delivery delivery = {.directory = directory,
                         .files = phases,
                         .artifacts = PHASES,
                         .readers = outputs->readers_of_phases};
    return delivery_make(plan, &delivery, error);
}

/* All the files but the phases that have a directory of their own. */
static Json *files_for_directory(const CompileOutputs *outputs)
{
    Json *files = json_object();
    const char *name = NULL;
    Json *hash = NULL;
    json_object_foreach (outputs->delivery.files, name, hash)
        if (!outputs->compilation->phases_directory || !path_below(name, PHASES))
            json_object_set(files, name, hash);
    return files;
}

bool compile_outputs_deliver(const Plan *plan, const CompileOutputs *outputs, GError **error)
{
    g_autoptr(Json) files = files_for_directory(outputs);
    Delivery delivery = outputs->delivery;
    delivery.files = files;
    return outdir_take(plan->job, delivery.directory, error) &&
           compile_outputs_check(plan, outputs, error) && delivery_make(plan, &delivery, error) &&
           deliver_phases(plan, outputs, error);
}

/* Those of `files` whose first path component is not in `directory`. */
static Json *files_missing_from(const char *directory, Json *files)
{
    Json *missing = json_object();
    const char *name = NULL;
    Json *hash = NULL;
    json_object_foreach (files, name, hash) {
        g_autofree char *top = g_strdup_printf("%s/%.*s", directory, (int)strcspn(name, "/"), name);
        if (!file_or_link_exists(top))
            json_object_set(missing, name, hash);
    }
    return missing;
}

/* With these, an imported model that does not compile can be edited and then reused. */
static bool deliver_missing(const Plan *plan, const CompileOutputs *outputs, GError **error)
{
    g_autoptr(Json) files = files_for_directory(outputs);
    g_autoptr(Json) missing = files_missing_from(outputs->delivery.directory, files);
    Delivery delivery = outputs->delivery;
    delivery.files = missing;
    delivery.dumps = NULL;
    return delivery_make(plan, &delivery, error);
}

bool compile_outputs_abandon(const Plan *plan, const CompileOutputs *outputs, GError **error)
{
    bool let_go = outdir_is_taken(outputs->delivery.directory)
                      ? deliver_missing(plan, outputs, error)
                      : outdir_settle(plan->job, false, error);
    return let_go && deliver_phases(plan, outputs, error);
}
