#include "targets/compile/key.h"

#include "core/base/machine.h"
#include "targets/compile/flags.h"
#include "targets/iree/identity.h"

static void add_source(Inputs *inputs, const Workspace *ws, const char *path, bool is_onnx,
                       bool may_name_files)
{
    inputs_add_path(inputs, "the model", path);
    if (!may_name_files)
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(List) names = model_side_files(ws, path, is_onnx, &error);
    g_autofree char *directory = is_onnx ? g_path_get_dirname(path) : g_strdup(ws->root);
    if (!names)
        inputs_doubt(inputs, "%s", error->message);
    FOR_EACH (const char, name, names) {
        g_autofree char *side = g_canonicalize_filename(name, directory);
        g_autofree char *part = g_strconcat("the model's ", name, NULL);
        inputs_add_path(inputs, part, side);
    }
}

void key_describe_import(Inputs *inputs, const Workspace *ws, const Compilation *compilation)
{
    inputs_add_text(inputs, "(import to)", compilation->staged);
    add_source(inputs, ws, compilation->model.source, true, true);
    identity_add_importer(inputs, ws, compilation->importer);
}

void key_describe_compile(Inputs *inputs, const Workspace *ws, const Compilation *compilation,
                          Words argv)
{
    inputs_add_text(inputs, "(compile from)", path_below(argv[1], compilation->directory));
    inputs_add_text(inputs, "(compile to)", path_below(argv[3], compilation->directory));
    add_source(inputs, ws, argv[1], false, !compilation->importer);
    FlagEffects effects = flags_describe(inputs, ws, argv + 4, list_words(compilation->own_flags),
                                         compilation->directory);
    identity_add_compiler(inputs, ws, compilation->compiler, effects.links_with_system);
    if (effects.embeds_paths)
        inputs_add_text(inputs, "the directory of this debug build", compilation->directory);
    /* With no triple, IREE compiles for this machine's architecture. */
    bool names_a_triple =
        json_object_get(inputs->parts, "the flag --iree-llvmcpu-target-triple") != NULL;
    if (effects.for_this_cpu || !names_a_triple) {
        g_autofree char *cpu = machine_cpu_identity();
        Hash hash = hash_text(cpu);
        inputs_add_text(inputs, "this machine's CPU", hash.hex);
    }
}
