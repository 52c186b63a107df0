#include "targets/merlin/targetgen/generate.h"

#include "targets/merlin/targetgen/lookup.h"
#include "targets/merlin/targetgen/rules.h"

#define GENERATED "generated/tree"
#define PROPOSED "mutation/proposed_tree"

/* The tasks ask people to change these files, so their edits stay. */
static const char *const plan_files[] = {"support_plan.json",    "verification_manifest.json",
                                         "task_graph.json",      "compile_view.yaml",
                                         "deployment_view.yaml", NULL};

static void add_outputs_of(const char *file, Spec *spec, Outputs *outputs)
{
    rules_apply(file, spec->scope);
    outputs_add_all(outputs, json_object_get(spec->scope, "outputs"));
}

/* Removes the files of `tree` that an earlier command listed in its bundle, unless they are added
 * again. A file that someone else put there is in no such list. */
static void remove_listed(Outputs *outputs, const char *bundle, const char *list, const char *tree)
{
    g_autoptr(Json) before = NULL;
    outputs_read(outputs, bundle, &before, NULL);
    g_autoptr(List) names = lookup_strings(before, list);
    FOR_EACH (const char, name, names)
        if (!strstr(name, ".."))
            outputs_add(outputs, json_null(), 0, "%s/%s", tree, name);
}

/* A path that several tasks ask for is listed where it first came, and belongs to them all. */
static Json *merge_scaffolds(const Json *wanted)
{
    g_autoptr(Json) owners = json_object();
    Json *files = json_array();
    Json *file = NULL;
    size_t index = 0;
    json_array_foreach (wanted, index, file) {
        const char *path = json_get_text(file, "repo_path");
        if (json_object_get(owners, path)) {
            json_array_extend(json_object_get(owners, path), json_object_get(file, "task_ids"));
        } else {
            json_object_set(owners, path, json_object_get(file, "task_ids"));
            json_array_append(files, file);
        }
    }
    return files;
}

static void add_copy(Outputs *outputs, const YamlDoc *doc, const char *name)
{
    g_autoptr(Json) bytes =
        doc ? json_stringn_nocheck(doc->source->str, doc->source->len) : json_null();
    outputs_add(outputs, bytes, 0, "inputs/%s", name);
}

/* The recipe's is the one path that the user chooses, and so the one that can clash. */
static bool check_recipe_path(const Spec *spec, GError **error)
{
    const char *recipe = spec_deployment(spec, "hardware_recipe");
    if (!recipe)
        return true;
    g_autoptr(List) paths = lookup_strings(spec->scope, "scaffolds.repo_path");
    FOR_EACH (const char, path, paths)
        if (!streq(path, recipe) && (path_below(path, recipe) || path_below(recipe, path)))
            return fail(error, EINVAL, "%s: deployment.hardware_recipe: %s is in the way of %s",
                        spec->overlay->file, recipe, path);
    return true;
}

static bool find_scaffolds(Spec *spec, GError **error)
{
    rules_apply("scaffolds", spec->scope);
    Json *merged = merge_scaffolds(json_object_get(spec->scope, "scaffolds"));
    json_object_set_new(spec->scope, "scaffolds", merged);
    return check_recipe_path(spec, error);
}

static Json *add_scaffold_by_hand(Json *scaffolds, const char *path)
{
    Json *file = json_object();
    json_set_text(file, "repo_path", path);
    json_set_text(file, "rationale", "added by hand");
    json_object_set_new(file, "task_ids", json_array());
    json_array_append_new(scaffolds, file);
    return file;
}

/* Whatever someone has written in the generated tree is meant for the branch, even a draft. */
static bool adopt_edits(Spec *spec, const Outputs *outputs, GError **error)
{
    g_autoptr(Json) edits = outputs_read_edits(outputs, GENERATED, error);
    if (!edits)
        return false;
    g_autoptr(List) paths = lookup_strings(spec->scope, "scaffolds.repo_path");
    Json *scaffolds = json_object_get(spec->scope, "scaffolds");
    const char *path = NULL;
    Json *text = NULL;
    json_object_foreach (edits, path, text) {
        guint index = 0;
        bool is_known = g_ptr_array_find_with_equal_func(paths, path, g_str_equal, &index);
        Json *file =
            is_known ? json_array_get(scaffolds, index) : add_scaffold_by_hand(scaffolds, path);
        json_object_set(file, "text", text);
        if (!json_get_text(file, "policy"))
            json_set_text(file, "policy", "merlin_local_edit");
    }
    return true;
}

bool generate_files(Spec *spec, Depth depth, Outputs *outputs, GError **error)
{
    json_set_text(spec->scope, "out", outputs->directory);
    rules_apply("tasks", spec->scope);
    add_outputs_of("views", spec, outputs);
    if (depth >= DEPTH_SCAFFOLDS && !find_scaffolds(spec, error))
        return false;
    if (!outputs_lock(outputs, error))
        return false;
    if (depth >= DEPTH_SCAFFOLDS) {
        remove_listed(outputs, "generation_bundle.json", "files.repo_path", GENERATED);
        add_copy(outputs, spec->capability, "capability.yaml");
        add_copy(outputs, spec->overlay, "overlay.yaml");
        add_outputs_of("generate", spec, outputs);
    }
    if (depth >= DEPTH_MUTATION) {
        if (!adopt_edits(spec, outputs, error))
            return false;
        remove_listed(outputs, "mutation/mutation_bundle.json", "candidates.repo_path", PROPOSED);
        add_outputs_of("mutation", spec, outputs);
    }
    outputs_leave_edits(outputs, plan_files, WORDS(GENERATED, PROPOSED));
    return true;
}
