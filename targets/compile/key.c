#include "targets/compile/key.h"

#include "core/base/mapping.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "targets/compile/command.h"
#include "targets/compile/flag_kinds.h"
#include "targets/compile/flags.h"
#include "targets/compile/import.h"
#include "targets/iree/identity.h"
#include "targets/model/side_files.h"

#define MODEL_PART "the model"

/* What a key has of one call of the compiler, besides the content of its input. */
typedef struct {
    const char *input_name; /* both below the output directory */
    const char *output_name;
    Words flags;
    bool links_with_system; /* the input's MLIR asks for that */
} Call;

void key_describe_import(Inputs *inputs, const Workspace *ws, const Compilation *compilation)
{
    inputs_add_text(inputs, "(import to)", compilation->staged);
    inputs_add_path(inputs, MODEL_PART, compilation->model.source);
    model_describe_side_files(inputs, ws, compilation->model.source, true);
    import_describe(inputs, compilation->import);
    identity_add_whole_importer(inputs, ws, compilation->importer);
}

/* Gives whether the MLIR asks for the system's linker. What an importer writes names no objects. */
static bool add_objects(Inputs *inputs, const Workspace *ws, const Compilation *compilation,
                        const char *mlir)
{
    return !compilation->importer && model_describe_side_files(inputs, ws, mlir, false);
}

static void list_linkers_and_plugins(Words flags, List *linkers, List *plugins)
{
    g_autoptr(ParsedFlags) parsed = flags_parse(flags, NULL);
    if (!parsed)
        return;
    FOR_EACH (const Flag, flag, parsed->flags) {
        if (!*flag->value)
            continue;
        if (flag_names_linker(flag))
            list_add(linkers, flag->value);
        else if (flag_names_plugin(flag))
            list_add(plugins, flag->value);
    }
}

static void add_compiler(Inputs *inputs, const Workspace *ws, const Tool *compiler, Words flags,
                         bool links_with_system)
{
    g_autoptr(List) linkers = list_new();
    g_autoptr(List) plugins = list_new();
    list_linkers_and_plugins(flags, linkers, plugins);
    CompilerExtras extras = {
        .links_with_system = links_with_system,
        .linkers = list_words(linkers),
        .plugins = list_words(plugins),
    };
    identity_add_extended_compiler(inputs, ws, compiler, &extras);
}

static void add_call(Inputs *inputs, const Workspace *ws, const Compilation *compilation,
                     const Call *call)
{
    inputs_add_text(inputs, "(compile from)", call->input_name);
    inputs_add_text(inputs, "(compile to)", call->output_name);
    if (array_item(compilation->speed_flags, 0))
        inputs_add_text(inputs, "(the flags for speed)", "may be left out");
    FlagEffects effects = flags_describe(
        inputs, ws, call->flags, list_words(compilation->own_flags), compilation->directory);
    add_compiler(inputs, ws, compilation->compiler, call->flags,
                 call->links_with_system || effects.links_with_system);
    inputs->holds_local_paths = effects.embeds_paths;
    if (effects.embeds_paths)
        inputs_add_text(inputs, "the directory of this debug build", compilation->directory);
    /* With no triple, IREE compiles for this machine's architecture. */
    if (effects.for_this_cpu || !effects.names_a_triple) {
        g_autofree char *cpu = system_cpu_identity();
        Hash hash = hash_text(cpu);
        inputs_add_text(inputs, "this machine's CPU", hash.hex);
    }
}

/* `mlir` is the file that has the content of the step's input. */
static void add_step(Inputs *inputs, const Step *step, const Compilation *compilation,
                     const char *mlir)
{
    const Workspace *ws = step->plan->ws;
    Call call = {.input_name = path_below(step->input, compilation->directory),
                 .output_name = path_below(step->output, compilation->directory),
                 .flags = command_flags(step)};
    call.links_with_system = add_objects(inputs, ws, compilation, mlir);
    add_call(inputs, ws, compilation, &call);
}

void key_describe_file_compile(Inputs *inputs, const Step *step, const Compilation *compilation)
{
    inputs_add_path(inputs, MODEL_PART, step->input);
    add_step(inputs, step, compilation, step->input);
}

/* An artifact is never edited, while its ctime moves whenever another job links to it. So the key
 * gets its hash and no stamp. */
void key_describe_artifact_compile(Inputs *inputs, const Step *step, const Compilation *compilation,
                                   const char *artifact)
{
    g_autoptr(GError) error = NULL;
    Hash hash = {0};
    if (!hash_file(artifact, &hash, &error))
        inputs_doubt(inputs, "%s", error->message);
    inputs_add_text(inputs, MODEL_PART, hash.hex);
    add_step(inputs, step, compilation, artifact);
}

static Call main_call(const Compilation *compilation)
{
    return (Call){.input_name = compilation->staged,
                  .output_name = compilation->result,
                  .flags = list_words(compilation->flags)};
}

void key_describe_planned_compile(Inputs *inputs, const Workspace *ws,
                                  const Compilation *compilation)
{
    g_autofree char *source = compilation_first_input(compilation);
    Call call = main_call(compilation);
    inputs_add_path(inputs, MODEL_PART, source);
    call.links_with_system = add_objects(inputs, ws, compilation, source);
    add_call(inputs, ws, compilation, &call);
}

/* Adds the cache's entry to `found`, which owns it. Gives NULL if there is none. */
static const Json *look_up(Json *found, const Workspace *ws, const Inputs *inputs)
{
    Json *entry = inputs_look_up(ws, inputs);
    if (!entry)
        return NULL;
    Hash key = inputs_key(inputs);
    json_object_set_new(found, key.hex, entry);
    return entry;
}

/* What the import will give is known only if the cache has that import. */
static void add_imported_mlir(Inputs *inputs, Json *found, const Workspace *ws,
                              const Compilation *compilation)
{
    g_autoptr(Inputs) of_import = inputs_new();
    key_describe_import(of_import, ws, compilation);
    const Json *files = json_object_get(look_up(found, ws, of_import), "files");
    inputs_add_text(inputs, MODEL_PART, json_get_text(files, compilation->staged));
}

/* Staging drops a byte order mark, so the compile's key will have the hash of the rest. */
static void replace_hash_if_bom(Inputs *inputs, const char *source)
{
    if (!model_has_bom(source))
        return;
    g_autoptr(Mapping) file = mapping_open(source, NULL);
    if (!file || file->size <= strlen(BOM))
        return;
    Hash hash = hash_bytes(file->bytes + strlen(BOM), file->size - strlen(BOM));
    inputs_add_text(inputs, MODEL_PART, hash.hex);
}

/* Gives whether the MLIR asks for the system's linker. */
static bool add_copied_mlir(Inputs *inputs, const Workspace *ws, const Compilation *compilation)
{
    g_autofree char *staged = path_join(compilation->directory, compilation->staged);
    bool reuses = compilation->may_reuse_staged && file_exists(staged);
    const char *path = reuses ? staged : compilation->model.source;
    inputs_add_path(inputs, MODEL_PART, path);
    bool links_with_system = model_describe_side_files(inputs, ws, path, false);
    if (!reuses)
        replace_hash_if_bom(inputs, path);
    return links_with_system;
}

Json *key_look_up(const Plan *plan, const Compilation *compilation)
{
    if (arg_flag(plan->args, "no-cache"))
        return NULL;
    g_autoptr(Inputs) inputs = inputs_new();
    g_autoptr(Json) found = json_object();
    Call call = main_call(compilation);
    if (compilation->importer)
        add_imported_mlir(inputs, found, plan->ws, compilation);
    else
        call.links_with_system = add_copied_mlir(inputs, plan->ws, compilation);
    add_call(inputs, plan->ws, compilation, &call);
    return look_up(found, plan->ws, inputs) ? g_steal_pointer(&found) : NULL;
}
