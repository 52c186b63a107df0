#include "recipes/chipyard/chipyard.h"

#include "core/base/text.h"
#include "core/base/yaml_edit.h"
#include "targets/merlin/chipyard_root.h"

#define SAFE_UNQUOTED G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-+@"
#define TEXT_SHOWN 300 /* characters */

Chipyard *chipyard_new(Workspace *ws)
{
    Chipyard *cy = g_new(Chipyard, 1);
    *cy = (Chipyard){.ws = ws, .lock = -1, .owned = pool_new()};
    return cy;
}

void chipyard_free(Chipyard *cy)
{
    g_ptr_array_unref(cy->owned);
    fd_close(&cy->lock);
    g_free(cy);
}

Json *chipyard_own_json(Chipyard *cy, Json *json)
{
    return chipyard_own(cy, json, json_decref);
}

Json *chipyard_read_json(Chipyard *cy, const char *path)
{
    return chipyard_own_json(cy, json_read_file(path, NULL));
}

Json *chipyard_read_yaml(Chipyard *cy, const char *path, GError **error)
{
    if (!file_exists(path))
        return chipyard_own_json(cy, json_object());
    g_autoptr(YamlDoc) doc = yaml_load(path, error);
    if (!doc || !yaml_expect(doc->root, YAML_MAP, "the file", error))
        return NULL;
    return chipyard_own_json(cy, doc->root->keys ? yaml_to_json(doc->root) : json_object());
}

const char *chipyard_text(Chipyard *cy, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return chipyard_own(cy, text, g_free);
}

const char *chipyard_path(Chipyard *cy, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *below = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return chipyard_own(cy, path_join(cy->root, below), g_free);
}

const char *chipyard_deploy_path(Chipyard *cy, const char *path)
{
    return g_path_is_absolute(path) ? path : chipyard_path(cy, DEPLOY "/%s", path);
}

const char *chipyard_short_path(const Chipyard *cy, const char *path)
{
    const char *below = path_below(path, cy->root);
    if (!below)
        return path;
    return *below ? below : "chipyard";
}

const char *chipyard_private_path(Chipyard *cy, const char *name)
{
    g_autofree char *directory = repo_git_directory(cy->root);
    return chipyard_text(cy, "%s/%s", directory ? directory : cy->root, name);
}

bool chipyard_is_former_path(const Chipyard *cy, const char *path, const char *present)
{
    if (!path || !present || *path != '/')
        return false;
    const char *below = path_below(present, cy->root);
    if (!below || !*below)
        return false;
    g_autofree char *ending = g_strconcat("/", below, NULL);
    return g_str_has_suffix(path, ending);
}

Finding chipyard_finding(Chipyard *cy, Standing standing, GError **cause)
{
    g_autoptr(GError) owned = g_steal_pointer(cause);
    return (Finding){.standing = standing, .detail = chipyard_text(cy, "%s", owned->message)};
}

/* An unknown name is given back, so that loading it fails with the usual message. */
static char *file_of_recipe(const Workspace *ws, const char *name)
{
    if (catalog_has(&recipe_catalog, ws, name))
        return g_strdup(name);
    g_autoptr(List) files = catalog_list(&recipe_catalog, ws);
    FOR_EACH (const char, file, files) {
        g_autoptr(Recipe) recipe = recipe_load(ws, file, NULL);
        if (recipe && streq(yaml_text(recipe->root, "name"), name))
            return g_strdup(file);
    }
    return g_strdup(name);
}

bool chipyard_choose(Chipyard *cy, const char *name, GError **error)
{
    cy->name = chipyard_own(cy, file_of_recipe(cy->ws, name), g_free);
    const Recipe *recipe = chipyard_own(cy, recipe_load(cy->ws, cy->name, error), yaml_doc_unref);
    cy->recipe = recipe ? recipe->root : NULL;
    cy->mode = recipe ? recipe_mode(recipe) : NULL;
    return recipe != NULL;
}

bool chipyard_check_unquoted(const char *what, const char *text, GError **error)
{
    bool has_only_safe_characters = strspn(text, SAFE_UNQUOTED) == strlen(text);
    if (*text && *text != '-' && has_only_safe_characters)
        return true;
    g_autofree char *shown = text_one_line(text, TEXT_SHOWN);
    return fail(error, EINVAL,
                "%s is '%s', which FireSim and make would paste into a shell unquoted; use only "
                "letters, digits and /._-+@, and no spaces",
                what, shown);
}

bool chipyard_check_root(const char *root, GError **error)
{
    g_autofree char *sims = path_join(root, "sims");
    g_autofree char *generators = path_join(root, "generators");
    if (file_exists(sims) || file_exists(generators))
        return chipyard_check_unquoted("the path of Chipyard", root, error);
    const char *problem = file_exists(root)
                              ? "is not a Chipyard checkout: it has no sims/ or generators/"
                              : "does not exist";
    return fail(error, ENOENT, "%s %s; name your Chipyard with `merlinfs chipyard set-path PATH`",
                root, problem);
}

bool chipyard_locate(Chipyard *cy, const Args *args, GError **error)
{
    const char *given = arg_text(args, "chipyard-root");
    g_autofree char *root = given ? g_strdup(given) : chipyard_root_find(cy->ws, error);
    if (!root || !chipyard_check_root(root, error))
        return false;
    cy->root = chipyard_own(cy, g_steal_pointer(&root), g_free);
    return true;
}

Chipyard *chipyard_for_plan(Plan *plan, GError **error)
{
    Chipyard *cy = plan_own(plan, chipyard_new(plan->ws), chipyard_free);
    cy->is_in_job = plan->mode == PLAN_JOB;
    const char *recipe = arg_text(plan->args, "backend");
    if (!recipe)
        recipe = arg_text(plan->args, "recipe");
    if (recipe && !chipyard_choose(cy, recipe, error))
        return NULL;
    if (streq(cy->mode, "board"))
        return cy;
    return chipyard_locate(cy, plan->args, error) ? cy : NULL;
}

bool chipyard_require_file(Plan *plan, const char *path, const char *advice, GError **error)
{
    if (file_exists(path))
        return true;
    GError *missing = g_error_new(FAILURE, ENOENT, "%s does not exist; %s", path, advice);
    return plan_tolerate(plan, &missing, error);
}

bool chipyard_require_env(Plan *plan, Chipyard *cy, GError **error)
{
    return chipyard_require_file(plan, chipyard_path(cy, "env.sh"),
                                 "run Chipyard's ./build-setup.sh", error);
}

/* A sourced file sees the caller's arguments, so the script saves and clears those first. */
Words chipyard_command(Chipyard *cy, Words argv)
{
    const char *script = chipyard_text(
        cy,
        "words=(\"$@\"); set --; source %s/env.sh; "
        ": \"${RISCV:?is not set by env.sh; is conda on PATH?}\"; exec \"${words[@]}\"",
        cy->root);
    List *command = list_of(WORDS("bash", "-c", script, "chipyard"));
    list_add_all(command, argv);
    return list_words(chipyard_own(cy, command, g_ptr_array_unref));
}
