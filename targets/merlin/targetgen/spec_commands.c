#include "targets/merlin/targetgen/spec_commands.h"

#include "targets/merlin/targetgen/arguments.h"
#include "targets/merlin/targetgen/bundle.h"
#include "targets/merlin/targetgen/generate.h"
#include "targets/merlin/targetgen/rules.h"

/* The spec's warnings come first. */
static void report(const Spec *spec, const char *name, GString *out)
{
    g_string_append(out, spec->problems.lines->str);
    rules_report(out, name, spec->scope);
}

bool targetgen_validate(const Args *args, GString *out, GError **error)
{
    g_autoptr(Spec) spec = arguments_load_spec(args, error);
    if (!spec || !bundle_check(args->ws, spec, error))
        return false;
    report(spec, "validate", out);
    return true;
}

bool targetgen_explain(const Args *args, GString *out, GError **error)
{
    g_autoptr(Spec) spec = arguments_load_spec(args, error);
    if (!spec)
        return false;
    report(spec, "explain", out);
    return true;
}

/* The SPEC, or else the copy that `generate` left in --from-dir. */
static Spec *load_spec_or_copy(const Args *args, GError **error)
{
    if (!arguments_check_source(args, error))
        return NULL;
    if (arg_given(args, "capability"))
        return arguments_load_spec(args, error);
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
    static const char *const reports[] = {
        [DEPTH_PLAN] = "plan", [DEPTH_SCAFFOLDS] = "generate", [DEPTH_MUTATION] = "mutation"};
    g_autoptr(Spec) spec = load_spec_or_copy(args, error);
    if (!spec)
        return false;
    g_autoptr(Outputs) outputs = arguments_open_outputs(args, spec, error);
    if (!outputs)
        return false;
    FOR_EACH (const char, file, spec->files)
        outputs_add_source(outputs, file);
    json_set_text(spec->scope, "directory", workspace_short_path(args->ws, outputs->directory));
    if (!generate_files(spec, depth, outputs, error) || !outputs_commit(outputs, out, error))
        return false;
    report(spec, reports[depth], out);
    return true;
}

bool targetgen_plan(const Args *args, GString *out, GError **error)
{
    return write_files(args, DEPTH_PLAN, out, error);
}

bool targetgen_generate(const Args *args, GString *out, GError **error)
{
    return write_files(args, DEPTH_SCAFFOLDS, out, error);
}

bool targetgen_stage_mutation(const Args *args, GString *out, GError **error)
{
    return write_files(args, DEPTH_MUTATION, out, error);
}
