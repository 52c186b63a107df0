#include "targets/merlin/targetgen/generate.h"

#include "targets/merlin/targetgen/lookup.h"
#include "targets/merlin/targetgen/rules.h"

#define GENERATED "generated/tree"
#define PROPOSED "mutation/proposed_tree"

/* The tasks ask for changes to these. */
static const char *const plan_files[] = {"support_plan.json",    "verification_manifest.json",
                                         "task_graph.json",      "compile_view.yaml",
                                         "deployment_view.yaml", NULL};

static void add_rules(const char *file, Spec *spec, Outputs *outputs)
{
    rules_apply(file, spec->scope);
    outputs_add_all(outputs, json_object_get(spec->scope, "outputs"));
}

/* Only what an earlier run wrote is removed, and never a file that someone added. */
static void drop_listed(Outputs *outputs, const char *bundle, const char *list, const char *tree)
{
    g_autoptr(Json) before = NULL;
    outputs_read(outputs, bundle, &before, NULL);
    g_autoptr(List) names = lookup_strings(before, list);
    FOR_EACH (const char, name, names)
        if (!strstr(name, ".."))
            outputs_add(outputs, json_null(), 0, "%s/%s", tree, name);
}

/* A path that several tasks ask for keeps its first place, and belongs to them all. */
static Json *merge_scaffolds(const Json *wanted)
{
    g_autoptr(Json) owners = json_object();
    Json *files = json_array(), *file = NULL;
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

/* Only the recipe's path is the user's to choose. */
static bool find_scaffolds(Spec *spec, GError **error)
{
    rules_apply("scaffolds", spec->scope);
    json_object_set_new(spec->scope, "scaffolds",
                        merge_scaffolds(json_object_get(spec->scope, "scaffolds")));
    g_autoptr(List) paths = lookup_strings(spec->scope, "scaffolds.repo_path");
    const char *recipe =
        json_get_text(json_object_get(spec->scope, "deployment"), "hardware_recipe");
    FOR_EACH (const char, path, recipe ? paths : NULL)
        if (!streq(path, recipe) && (path_below(path, recipe) || path_below(recipe, path)))
            return fail(error, EINVAL, "%s: deployment.hardware_recipe: %s is in the way of %s",
                        spec->overlay->file, recipe, path);
    return true;
}

/* Whatever someone has written in the generated tree is meant for the branch, even a draft. */
static bool adopt_edits(Spec *spec, const Outputs *outputs, GError **error)
{
    g_autoptr(Json) edits = outputs_read_edits(outputs, GENERATED, error);
    g_autoptr(List) paths = lookup_strings(spec->scope, "scaffolds.repo_path");
    Json *scaffolds = json_object_get(spec->scope, "scaffolds"), *text = NULL;
    const char *path = NULL;
    json_object_foreach (edits, path, text) {
        guint index = 0;
        bool is_known = g_ptr_array_find_with_equal_func(paths, path, g_str_equal, &index);
        if (!is_known)
            json_array_append_new(scaffolds, json_pack("{ss ss s[]}", "repo_path", path,
                                                       "rationale", "added by hand", "task_ids"));
        Json *file = json_array_get(scaffolds, is_known ? index : json_array_size(scaffolds) - 1);
        json_object_set(file, "text", text);
        if (!json_get_text(file, "policy"))
            json_set_text(file, "policy", "merlin_local_edit");
    }
    return edits != NULL;
}

bool generate_files(Spec *spec, Depth depth, Outputs *outputs, GError **error)
{
    json_set_text(spec->scope, "out", outputs->directory);
    rules_apply("tasks", spec->scope);
    add_rules("views", spec, outputs);
    if ((depth >= DEPTH_SCAFFOLDS && !find_scaffolds(spec, error)) || !outputs_lock(outputs, error))
        return false;
    if (depth >= DEPTH_SCAFFOLDS) {
        drop_listed(outputs, "generation_bundle.json", "files.repo_path", GENERATED);
        add_copy(outputs, spec->capability, "capability.yaml");
        add_copy(outputs, spec->overlay, "overlay.yaml");
        add_rules("generate", spec, outputs);
    }
    if (depth >= DEPTH_MUTATION) {
        if (!adopt_edits(spec, outputs, error))
            return false;
        drop_listed(outputs, "mutation/mutation_bundle.json", "candidates.repo_path", PROPOSED);
        add_rules("mutation", spec, outputs);
    }
    outputs_spare_edits(outputs, plan_files, WORDS(GENERATED, PROPOSED));
    return true;
}
