#include "targets/compile/key.h"

#include "core/base/machine.h"
#include "core/base/text.h"
#include "core/store/objects.h"
#include "targets/compile/flags.h"
#include "targets/iree/identity.h"

/* Gives whether it asks for the system's linker. */
static bool add_source(Inputs *inputs, const Workspace *ws, const char *path, bool is_onnx,
                       bool may_name_files)
{
    inputs_add_path(inputs, "the model", path);
    return may_name_files && model_describe_side_files(inputs, ws, path, is_onnx);
}

void key_describe_import(Inputs *inputs, const Workspace *ws, const Compilation *compilation)
{
    inputs_add_text(inputs, "(import to)", compilation->staged);
    add_source(inputs, ws, compilation->model.source, true, true);
    identity_add_whole_importer(inputs, ws, compilation->importer);
}

static void add_command(Inputs *inputs, const Workspace *ws, const Compilation *compilation,
                        Words names, Words flags, bool links_with_system)
{
    inputs_add_text(inputs, "(compile from)", names[0]);
    inputs_add_text(inputs, "(compile to)", names[1]);
    FlagEffects effects = flags_describe(inputs, ws, flags, list_words(compilation->own_flags),
                                         compilation->directory);
    g_autoptr(List) linkers = list_new();
    g_autoptr(List) plugins = list_new();
    flags_list_code(flags, linkers, plugins);
    CompilerExtras extras = {
        .links_with_system = links_with_system || effects.links_with_system,
        .linkers = list_words(linkers),
        .plugins = list_words(plugins),
    };
    identity_add_extended_compiler(inputs, ws, compilation->compiler, &extras);
    if ((inputs->names_its_place = effects.embeds_paths))
        inputs_add_text(inputs, "the directory of this debug build", compilation->directory);
    /* With no triple, IREE compiles for this machine's architecture. */
    if (effects.for_this_cpu || !effects.names_a_triple) {
        g_autofree char *cpu = machine_cpu_identity();
        Hash hash = hash_text(cpu);
        inputs_add_text(inputs, "this machine's CPU", hash.hex);
    }
}

void key_describe_compile(Inputs *inputs, const Workspace *ws, const Compilation *compilation,
                          Words argv)
{
    const char *directory = compilation->directory;
    bool links_with_system = add_source(inputs, ws, argv[1], false, !compilation->importer);
    add_command(inputs, ws, compilation,
                WORDS(path_below(argv[1], directory), path_below(argv[3], directory)), argv + 4,
                links_with_system);
}

/* An artifact is never edited, while its ctime moves whenever another job links to it. So it has no
 * stamp. */
void key_describe_artifact_compile(Inputs *inputs, const Workspace *ws,
                                   const Compilation *compilation, const char *artifact, Words argv)
{
    const char *directory = compilation->directory;
    g_autoptr(GError) error = NULL;
    Hash hash = {0};
    if (!hash_file(artifact, &hash, &error))
        inputs_doubt(inputs, "%s", error->message);
    inputs_add_text(inputs, "the model", hash.hex);
    bool links_with_system =
        !compilation->importer && model_describe_side_files(inputs, ws, artifact, false);
    add_command(inputs, ws, compilation,
                WORDS(path_below(argv[1], directory), path_below(argv[3], directory)), argv + 4,
                links_with_system);
}

/* The entry belongs to `found`. */
static const Json *look_up(Json *found, const Workspace *ws, const Inputs *inputs)
{
    Json *entry = inputs_look_up(ws, inputs);
    if (!entry)
        return NULL;
    Hash key = inputs_key(inputs);
    json_object_set_new(found, key.hex, entry);
    return entry;
}

/* Staging imports a model, or copies it without its byte order mark. Gives what add_source() does.
 */
static bool add_staged(Inputs *inputs, Json *found, const Plan *plan,
                       const Compilation *compilation)
{
    if (compilation->importer) {
        g_autoptr(Inputs) of_import = inputs_new();
        key_describe_import(of_import, plan->ws, compilation);
        const Json *entry = look_up(found, plan->ws, of_import);
        inputs_add_text(inputs, "the model",
                        json_get_text(json_object_get(entry, "files"), compilation->staged));
        return false;
    }
    g_autofree char *staged = path_join(compilation->directory, compilation->staged);
    bool reuses = compilation->may_reuse_staged && file_exists(staged);
    const char *path = reuses ? staged : compilation->model.source;
    bool links_with_system = add_source(inputs, plan->ws, path, false, true);
    g_autoptr(GString) start = file_read_start(path, strlen(BOM), NULL);
    g_autoptr(GMappedFile) marked =
        !reuses && start && streq(start->str, BOM) ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    if (marked && g_mapped_file_get_length(marked) > strlen(BOM)) {
        Hash hash = hash_bytes(g_mapped_file_get_contents(marked) + strlen(BOM),
                               g_mapped_file_get_length(marked) - strlen(BOM));
        inputs_add_text(inputs, "the model", hash.hex);
    }
    return links_with_system;
}

Json *key_look_up(const Plan *plan, const Compilation *compilation)
{
    if (arg_flag(plan->args, "no-cache"))
        return NULL;
    g_autoptr(Inputs) inputs = inputs_new();
    g_autoptr(Json) found = json_object();
    g_free(objects_open(plan->ws));
    bool links_with_system = add_staged(inputs, found, plan, compilation);
    add_command(inputs, plan->ws, compilation, WORDS(compilation->staged, compilation->result),
                list_words(compilation->flags), links_with_system);
    return look_up(found, plan->ws, inputs) ? g_steal_pointer(&found) : NULL;
}
