#include "recipes/chipyard/firesim/overlay.h"

#include "recipes/chipyard/firesim/bitstream.h"
#include "recipes/chipyard/firesim/guest_runtime.h"
#include "recipes/chipyard/firesim/stamps.h"
#include "recipes/chipyard/firesim/workload.h"
#include "recipes/chipyard/program.h"
#include "recipes/chipyard/settings.h"
#include "targets/target.h"

/* A module is FAMILY/TARGET_VARIANT_STEM/STEM.vmfb; `after_target` is the `_VARIANT_STEM`. */
static void add_modules_of(Chipyard *cy, const char *directory, const char *after_target,
                           Json *models)
{
    g_autoptr(List) stems = directory_list(directory, ".vmfb");
    FOR_EACH (const char, stem, stems) {
        g_autoptr(GString) variant = g_string_new(after_target);
        g_string_replace(variant, chipyard_text(cy, "_%s", stem), "", 1);
        json_set_text(models, chipyard_text(cy, "%s/%s.vmfb", directory, stem),
                      variant->len ? variant->str + 1 : "default");
    }
}

static bool begins_with_target(const char *output, const char *target)
{
    return g_str_has_prefix(output, target) && output[strlen(target)] == '_';
}

/* The longest name decides: gemmini_mx_RVV_mlp is not for `gemmini`. */
static bool is_for_target(const char *output, const char *target, const List *targets)
{
    FOR_EACH (const char, other, targets)
        if (strlen(other) > strlen(target) && begins_with_target(output, other))
            return false;
    return begins_with_target(output, target);
}

static void add_family(Chipyard *cy, const char *directory, const char *target,
                       const List *all_targets, Json *models)
{
    g_autoptr(List) outputs = directory_list(directory, "");
    FOR_EACH (const char, output, outputs)
        if (is_for_target(output, target, all_targets))
            add_modules_of(cy, chipyard_text(cy, "%s/%s", directory, output),
                           output + strlen(target), models);
}

Json *overlay_compiled_models(Chipyard *cy)
{
    const char *target = chipyard_target(cy);
    const char *top = chipyard_text(cy, "%s/build/compiled_models", cy->ws->root);
    Json *models = chipyard_own_json(cy, json_object());
    if (!target)
        return models;
    g_autoptr(List) families = directory_list(top, "");
    g_autoptr(List) targets = catalog_list(&target_catalog, cy->ws);
    FOR_EACH (const char, family, families)
        add_family(cy, chipyard_text(cy, "%s/%s", top, family), target, targets, models);
    return models;
}

static Json *overlay_sources(const Design *design, const char *argument, GError **error)
{
    return argument ? chipyard_own_json(design->cy, json_pack("{ss}", argument, GUEST_HOME "/"))
                    : recipe_overlays(design, error);
}

static bool check_source(Plan *plan, const Overlay *overlay, const char *source, GError **error)
{
    Chipyard *cy = overlay->guest->design->cy;
    const char *own = workload_directory(cy, overlay->guest->workload);
    if (path_below(source, own) || path_below(own, source))
        return fail(error, EINVAL,
                    "%s overlaps %s, which staging replaces; stage another directory", source, own);
    const char *advice =
        overlay->argument
            ? "name a directory, or a bare-metal ELF"
            : plan_string(plan,
                          "for models, name a Linux run-time with `merlinfs backend config %s "
                          "runtime=PATH`; or stage a directory, or one of the bare-metal ELFs of "
                          "`merlinfs build --profile firesim --config release`",
                          cy->name);
    return chipyard_require_file(plan, source, advice, error);
}

/* The recipe's only source is there for its run-time, which the backend's setting replaces. */
static bool is_dispensable(const Overlay *overlay)
{
    return !overlay->argument && json_object_size(overlay->sources) == 1 &&
           chipyard_setting(overlay->guest->design->cy, "runtime") &&
           !file_exists(json_object_iter_key(json_object_iter(overlay->sources)));
}

Overlay *overlay_new(Plan *plan, const Design *design, const char *argument, GError **error)
{
    Overlay *overlay = plan_new0(plan, Overlay);
    *overlay = (Overlay){
        .guest = guest_new(plan, design, design->own_workload),
        .vectors = bitstream_vectors(design, design->hw_config),
        .argument = argument,
        .sources = overlay_sources(design, argument, error),
    };
    if (!overlay->sources)
        return NULL;
    if (is_dispensable(overlay))
        json_object_clear(overlay->sources);
    const char *source = NULL;
    Json *destination = NULL;
    json_object_foreach (overlay->sources, source, destination)
        if (!check_source(plan, overlay, source, error))
            return NULL;
    return overlay;
}

static bool has_script_for_guest(const char *source, const char *destination)
{
    bool is_directory = g_file_test(source, G_FILE_TEST_IS_DIR);
    bool keeps_name = !is_directory && g_str_has_suffix(destination, "/");
    g_autofree char *in_guest =
        g_canonicalize_filename(keeps_name ? strrchr(source, '/') + 1 : ".", destination);
    const char *below = path_below(GUEST_SCRIPT, in_guest);
    g_autofree char *script = below ? path_join(source, below) : NULL;
    return script && g_file_test(script, G_FILE_TEST_IS_REGULAR);
}

/* IREE's own tools do not count, since they need arguments. */
static const char *only_bare_program(const List *files)
{
    const char *found = NULL;
    FOR_EACH (const char, file, files) {
        ProgramKind kind = program_kind(file);
        bool needs_linux = kind == PROGRAM_LINUX || g_str_has_suffix(file, ".vmfb") ||
                           g_str_has_suffix(file, "/run.sh");
        if (needs_linux || (kind == PROGRAM_BARE_METAL && found))
            return NULL;
        if (kind == PROGRAM_BARE_METAL)
            found = file;
    }
    return found && !g_str_has_prefix(strrchr(found, '/'), "/iree-") ? found : NULL;
}

static bool check_fit(const Overlay *overlay, const char *path, GError **error)
{
    return vectors_check(overlay->vectors, path, isa_of_file(path), error);
}

/* Each module must fit, and each program too if the user's own script may run it. */
static bool check_sources_fit(const Overlay *overlay, GError **error)
{
    FOR_EACH (const char, file, overlay->files) {
        bool may_run = g_str_has_suffix(file, ".vmfb") ||
                       (!overlay->needs_script && program_kind(file) == PROGRAM_LINUX);
        if (may_run && !check_fit(overlay, file, error))
            return false;
    }
    return true;
}

/* Of the modules that were merely compiled, one that fits is enough. */
static bool check_modules(const Overlay *overlay, GError **error)
{
    FOR_EACH (const char, file, overlay->files)
        if (g_str_has_suffix(file, ".vmfb"))
            return true;
    g_autoptr(GError) misfit = NULL;
    const char *path = NULL;
    Json *variant = NULL;
    json_object_foreach (overlay->models, path, variant)
        if (check_fit(overlay, path, misfit ? NULL : &misfit))
            return true;
    if (overlay->argument)
        return fail(error, ENOENT,
                    "%s has nothing to run; name a directory with a run.sh or a .vmfb, or a "
                    "bare-metal ELF",
                    overlay->argument);
    const char *target = chipyard_target(overlay->guest->design->cy);
    return fail(error, ENOENT,
                "there is nothing to run: the overlay has no run.sh and no .vmfb, and %s; run "
                "`merlinfs compile MODEL --target %s`",
                misfit ? misfit->message : "no model is compiled for the target",
                target ? target : "TARGET");
}

/* A newcomer lacks both the models and the run-time, and hears of both at once. */
static bool check_for_script(Plan *plan, Overlay *overlay, GError **error)
{
    g_autoptr(GError) modules = NULL;
    g_autoptr(GError) runtime = NULL;
    if (!check_modules(overlay, &modules) && overlay->argument)
        return plan_tolerate(plan, &modules, error);
    overlay->runtime = guest_runtime_find(plan, overlay->guest->design, overlay->sources,
                                          IREE_BENCHMARK, &runtime);
    if (overlay->runtime)
        check_fit(overlay, overlay->runtime->path, &runtime);
    if (modules && runtime)
        g_prefix_error(&modules, "%s. Also, ", runtime->message);
    return plan_tolerate(plan, &modules, error) && plan_tolerate(plan, &runtime, error);
}

bool overlay_survey(Plan *plan, Overlay *overlay, GError **error)
{
    const Design *design = overlay->guest->design;
    bool has_script = false;
    const char *source = NULL;
    Json *destination = NULL;
    overlay->files = plan_list(plan);
    json_object_foreach (overlay->sources, source, destination) {
        g_ptr_array_extend_and_steal(overlay->files, stamps_list_files(source));
        has_script |= has_script_for_guest(source, json_string_value(destination));
    }
    overlay->program = only_bare_program(overlay->files);
    overlay->needs_script =
        !overlay->program && !has_script && strstr(guest_command(design), GUEST_SCRIPT);
    overlay->models =
        overlay->needs_script && !overlay->argument ? overlay_compiled_models(design->cy) : NULL;
    if (overlay->program)
        return check_fit(overlay, overlay->program, error);
    return marshal_require(plan, design->cy, error) && check_sources_fit(overlay, error) &&
           (!overlay->needs_script || check_for_script(plan, overlay, error));
}
