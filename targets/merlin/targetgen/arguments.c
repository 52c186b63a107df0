#include "targets/merlin/targetgen/arguments.h"

bool arguments_check_source(const Args *args, GError **error)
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

Spec *arguments_load_spec(const Args *args, GError **error)
{
    return spec_load(args->ws, arg_text(args, "capability"), arg_text(args, "overlay"), error);
}

char *arguments_usual_directory(const Args *args)
{
    return path_join(args->ws->root, USUAL_OUT_DIR, arg_text(args, "name"));
}

/* NAME may also be the path of a spec or of a target's directory. */
static char *named_directory(const Args *args, GError **error)
{
    const char *name = arg_text(args, "name");
    if (*name && !strpbrk(name, "./"))
        return arguments_usual_directory(args);
    g_autofree char *path = workspace_find_input(args->ws, args->cwd, name, error);
    if (!path)
        return NULL;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return g_steal_pointer(&path);
    g_autoptr(Spec) spec = spec_load(args->ws, path, NULL, error);
    return spec ? path_join(args->ws->root, USUAL_OUT_DIR, spec_name(spec)) : NULL;
}

char *arguments_target_directory(const Args *args, const Spec *spec, GError **error)
{
    FOR_EACH_WORD (option, WORDS("target-dir", "from-dir"))
        if (arg_given(args, option))
            return g_strdup(arg_text(args, option));
    if (arg_given(args, "name"))
        return named_directory(args, error);
    if (!spec) {
        fail_syntax(error, "%s needs a target's NAME, or --target-dir", args->op->name);
        return NULL;
    }
    g_autofree char *above =
        workspace_resolve(args->ws, args->ws->root, arg_text(args, "out-dir"), error);
    return above ? path_join(above, spec_name(spec)) : NULL;
}

Outputs *arguments_open_outputs(const Args *args, const Spec *spec, GError **error)
{
    g_autofree char *directory = arguments_target_directory(args, spec, error);
    return directory ? outputs_new(directory, arg_flag(args, "dry-run")) : NULL;
}
