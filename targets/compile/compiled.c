#include "targets/compile/compiled.h"

#include "core/store/objects.h"
#include "core/store/outdir.h"
#include "core/store/ownership.h"
#include "targets/compile/flags.h"
#include "targets/compile/steps.h"

static void free_json(void *json)
{
    json_decref(json);
}

Compiled *compiled_new(Plan *plan, const Compilation *compilation)
{
    Compiled *compiled = plan_new0(plan, Compiled);
    *compiled = (Compiled){.compilation = compilation,
                           .delivery = {.directory = compilation->directory,
                                        .files = plan_own(plan, json_object(), free_json),
                                        .dumps = list_words(compilation->dumps),
                                        .readers = {READERS_ALL}},
                           .readers_of_phases = {READERS_ALL},
                           .sources = plan_list(plan)};
    return compiled;
}

/* Such as a dumped source that was edited, to be substituted. */
static bool check_no_dump_is_read(const Compilation *compilation, const List *read, GError **error)
{
    FOR_EACH (const char, dump, read->len ? compilation->dumps : NULL) {
        g_autofree char *dump_path = path_join(compilation->directory, dump);
        g_autofree char *replaced = realpath(dump_path, NULL);
        FOR_EACH (const char, path, replaced ? read : NULL) {
            g_autofree char *real = realpath(path, NULL);
            if (real && path_below(real, replaced))
                return fail(error, EINVAL,
                            "a flag names %s, but this compile's dumps would replace it; copy it "
                            "elsewhere, and name the copy",
                            path);
        }
    }
    return true;
}

/* What such a flag names may be there from the last time, but is no source. */
static bool only_writes(const char *flag)
{
    g_autofree char *name = g_strndup(flag, strcspn(flag, "="));
    if (name[0] != '-' || !strchr(flag, '=') || !strstr(name, "-dump-"))
        return false;
    return g_str_has_suffix(name, "-to") || g_str_has_suffix(name, "-file");
}

/* Only `paths` is of use. */
static Inputs *files_that_flags_name(const Plan *plan, const Compilation *compilation)
{
    Inputs *named = inputs_new();
    g_autoptr(List) flags = list_new();
    FOR_EACH (const char, flag, compilation->flags)
        if (!only_writes(flag))
            list_add(flags, flag);
    inputs_doubt(named, "only the paths are wanted"); /* which spares reading whole directories */
    flags_describe(named, plan->ws, list_words(flags), list_words(compilation->own_flags),
                   compilation->directory);
    return named;
}

/* Adds the model's files to `named`, and limits the readers to those of all of them. */
static void find_sources(const Plan *plan, Compiled *compiled, Inputs *named)
{
    const Compilation *compilation = compiled->compilation;
    g_autofree char *staged = path_join(compilation->directory, compilation->staged);
    const char *model = compilation->stages_nothing ? staged : compilation->model.source;
    model_describe_side_files(named, plan->ws, model, compilation->importer != NULL);
    list_add(named->paths, model);
    g_ptr_array_set_size(compiled->sources, 0);
    FOR_EACH (const char, path, named->paths)
        if (file_exists(path))
            list_add(compiled->sources, path);

    Words sources = list_words(compiled->sources);
    Readers *readers = &compiled->delivery.readers;
    *readers = privacy_both(*readers, privacy_readers(sources, compilation->directory));
    if (compilation->phases_directory)
        compiled->readers_of_phases = privacy_both(
            compiled->readers_of_phases, privacy_readers(sources, compilation->phases_directory));
}

bool compiled_begin(const Plan *plan, Compiled *compiled, GError **error)
{
    g_free(objects_open(plan->ws));
    if (!outdir_take(plan->job, compiled->delivery.directory, error))
        return false;
    g_autoptr(Inputs) named = files_that_flags_name(plan, compiled->compilation);
    if (!check_no_dump_is_read(compiled->compilation, named->paths, error))
        return false;
    find_sources(plan, compiled, named);
    return true;
}

mode_t compiled_before_tool(const Plan *plan, Compiled *compiled)
{
    g_autoptr(Inputs) named = files_that_flags_name(plan, compiled->compilation);
    find_sources(plan, compiled, named);
    Readers anywhere = privacy_readers(list_words(compiled->sources), "/");
    return privacy_narrow_umask(privacy_both(anywhere, compiled->delivery.readers));
}

/* People edit these, and a compile that moved them would hide that it had not read them. */
static List *guarded_names(const Plan *plan, const Compilation *compilation)
{
    List *names = list_new();
    bool chosen = compilation->user_chose_directory;
    OutputFile staged = {
        .ws = plan->ws, .directory = compilation->directory, .name = compilation->staged};
    if (!compilation->stages_nothing && (chosen || ownership_has_history(&staged)))
        list_add(names, compilation->staged);
    if (!chosen)
        return names;
    g_autoptr(List) others = list_of(list_words(compilation->dumps));
    list_add(others, compilation->result);
    FOR_EACH (const char, name, others) {
        g_autofree char *path = path_join(compilation->directory, name);
        if (!strchr(name, '.') || g_str_has_suffix(name, ".mlir") ||
            g_file_test(path, G_FILE_TEST_IS_DIR))
            list_add(names, name);
    }
    return names;
}

bool compiled_check(const Plan *plan, const Compiled *compiled, GError **error)
{
    g_autoptr(List) names = guarded_names(plan, compiled->compilation);
    FOR_EACH (const char, name, names) {
        g_autofree char *path = delivery_find_foreign(plan, &compiled->delivery, name);
        bool is_staged = streq(name, compiled->compilation->staged);
        if (path)
            return fail(error, EEXIST,
                        "%s is not a file that merlinfs wrote, and would be replaced; move it, "
                        "%sor choose another --output-dir",
                        path, is_staged ? "compile it with --reuse-imported-mlir, " : "");
    }
    return true;
}

/* Those of `files` that are below PHASES, by their names there; or with `wanted` false, the rest.
 */
static Json *choose_phases(Json *files, bool wanted)
{
    Json *chosen = json_object();
    const char *name = NULL;
    Json *hash = NULL;
    json_object_foreach (files, name, hash) {
        const char *below = path_below(name, PHASES);
        if ((below != NULL) == wanted)
            json_object_set(chosen, below ? below : name, hash);
    }
    return chosen;
}

static bool deliver_phases(const Plan *plan, const Compiled *compiled, GError **error)
{
    const char *directory = compiled->compilation->phases_directory;
    if (!directory)
        return true;
    g_autoptr(Json) files = choose_phases(compiled->delivery.files, true);
    Delivery delivery = {.directory = directory,
                         .files = files,
                         .artifacts = PHASES,
                         .readers = compiled->readers_of_phases};
    return !json_object_size(files) || delivery_make(plan, &delivery, error);
}

/* The files that are meant for the output directory. */
static Json *own_files(const Compiled *compiled)
{
    Json *files = compiled->delivery.files;
    return compiled->compilation->phases_directory ? choose_phases(files, false)
                                                   : json_incref(files);
}

bool compiled_deliver(const Plan *plan, const Compiled *compiled, GError **error)
{
    Delivery delivery = compiled->delivery;
    g_autoptr(Json) files = own_files(compiled);
    delivery.files = files;
    return outdir_take(plan->job, delivery.directory, error) &&
           compiled_check(plan, compiled, error) && delivery_make(plan, &delivery, error) &&
           deliver_phases(plan, compiled, error);
}

/* Those of `files` whose top name is not in `directory`. */
static Json *choose_missing(Json *files, const char *directory)
{
    Json *chosen = json_object();
    const char *name = NULL;
    Json *hash = NULL;
    json_object_foreach (files, name, hash) {
        g_autofree char *top = g_strdup_printf("%s/%.*s", directory, (int)strcspn(name, "/"), name);
        struct stat info;
        if (lstat(top, &info) != 0)
            json_object_set(chosen, name, hash);
    }
    return chosen;
}

/* An imported model that does not compile can then be edited, and reused. */
bool compiled_abandon(const Plan *plan, const Compiled *compiled, GError **error)
{
    Delivery delivery = compiled->delivery;
    g_autoptr(Json) own = own_files(compiled);
    g_autoptr(Json) missing = choose_missing(own, delivery.directory);
    delivery.files = missing;
    delivery.dumps = NULL;
    bool ok = outdir_is_taken(delivery.directory) ? delivery_make(plan, &delivery, error)
                                                  : outdir_settle(plan->job, false, error);
    return ok && deliver_phases(plan, compiled, error);
}
