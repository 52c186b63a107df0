#include "recipes/chipyard/chipyard.h"

#include "core/base/pool.h"
#include "core/base/text.h"
#include "targets/merlin/chipyard_root.h"

#define UNQUOTED G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-+@"

Chipyard *chipyard_new(Workspace *ws)
{
    Chipyard made = {ws, .lock = -1, .owned = pool_new()};
    return g_memdup2(&made, sizeof made);
}

void chipyard_free(Chipyard *cy)
{
    g_ptr_array_unref(cy->owned);
    fd_close(&cy->lock);
    g_free(cy);
}

void *chipyard_own(Chipyard *cy, void *data, void (*destroy)(void *))
{
    return pool_add(cy->owned, data, destroy);
}

static void drop_json(void *json)
{
    json_decref(json);
}

Json *chipyard_own_json(Chipyard *cy, Json *json)
{
    return chipyard_own(cy, json, drop_json);
}

Json *chipyard_read_json(Chipyard *cy, const char *path)
{
    return chipyard_own_json(cy, json_read_file(path, NULL));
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

const char *chipyard_short(const Chipyard *cy, const char *path)
{
    const char *below = path_below(path, cy->root);
    return !below ? path : *below ? below : "chipyard";
}

const char *chipyard_private_path(Chipyard *cy, const char *name)
{
    g_autofree char *directory = repo_git_directory(cy->root);
    return chipyard_text(cy, "%s/%s", directory ? directory : cy->root, name);
}

Finding chipyard_finding(Chipyard *cy, Standing standing, GError **cause)
{
    g_autoptr(GError) owned = g_steal_pointer(cause);
    return (Finding){standing, chipyard_text(cy, "%s", owned->message)};
}

static char *file_of_recipe(const Workspace *ws, const char *name)
{
    g_autoptr(List) files =
        catalog_has(&recipe_catalog, ws, name) ? NULL : catalog_list(&recipe_catalog, ws);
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
    const Recipe *recipe =
        chipyard_own(cy, recipe_load(cy->ws, cy->name, error), (GDestroyNotify)yaml_doc_unref);
    cy->recipe = recipe ? recipe->root : NULL;
    cy->mode = recipe ? recipe_mode(recipe) : NULL;
    return recipe != NULL;
}

bool check_unquoted(const char *what, const char *text, GError **error)
{
    if (*text && *text != '-' && !text[strspn(text, UNQUOTED)])
        return true;
    g_autofree char *shown = text_one_line(text, 300);
    return fail(error, EINVAL,
                "%s is '%s', which FireSim and make would paste into a shell unquoted; use only "
                "letters, digits and /._-+@, and no spaces",
                what, shown);
}

bool chipyard_check_root(const char *root, GError **error)
{
    g_autofree char *sims = path_join(root, "sims");
    g_autofree char *generators = path_join(root, "generators");
    if (!file_exists(sims) && !file_exists(generators))
        return fail(error, ENOENT,
                    "%s %s; name your Chipyard with `merlinfs chipyard set-path PATH`", root,
                    file_exists(root) ? "is not a Chipyard checkout: it has no sims/ or generators/"
                                      : "does not exist");
    return check_unquoted("the path of Chipyard", root, error);
}

bool chipyard_locate(Chipyard *cy, const Args *args, GError **error)
{
    const char *given = arg_text(args, "chipyard-root");
    const char *root =
        chipyard_own(cy, given ? g_strdup(given) : chipyard_root_find(cy->ws, error), g_free);
    if (!root || !chipyard_check_root(root, error))
        return false;
    cy->root = root;
    return true;
}

Chipyard *chipyard_for_plan(Plan *plan, GError **error)
{
    Chipyard *cy = plan_own(plan, chipyard_new(plan->ws), (GDestroyNotify)chipyard_free);
    cy->is_in_job = plan->job != NULL;
    const char *recipe = arg_text(plan->args, "backend") ? arg_text(plan->args, "backend")
                                                         : arg_text(plan->args, "recipe");
    if (recipe && !chipyard_choose(cy, recipe, error))
        return NULL;
    return streq(cy->mode, "board") || chipyard_locate(cy, plan->args, error) ? cy : NULL;
}

bool plan_require_file(Plan *plan, const char *path, const char *advice, GError **error)
{
    GError *cause = NULL;
    return file_exists(path) || fail(&cause, ENOENT, "%s does not exist; %s", path, advice) ||
           plan_tolerate(plan, &cause, error);
}

bool chipyard_require_env(Plan *plan, Chipyard *cy, GError **error)
{
    return plan_require_file(plan, chipyard_path(cy, "env.sh"), "run Chipyard's ./build-setup.sh",
                             error);
}

/* A sourced file sees the caller's arguments, so those are put aside first. */
Words chipyard_command(Chipyard *cy, Words argv)
{
    const char *script = chipyard_text(
        cy,
        "words=(\"$@\"); set --; source %s/env.sh; "
        ": \"${RISCV:?is not set by env.sh; is conda on PATH?}\"; exec \"${words[@]}\"",
        cy->root);
    List *command = list_of(WORDS("bash", "-c", script, "chipyard"));
    list_add_all(command, argv);
    return list_words(chipyard_own(cy, command, (GDestroyNotify)g_ptr_array_unref));
}

/* In the order in which they are taken. Each is also that byte of the lock file. */
static const struct {
    int exclusive;
    const char *name;
} resources[] = {
    {LOCK_WHOLE, "the checkout"},
    {LOCK_VIVADO, "Vivado for"},
    {LOCK_ELABORATION, "the build tools of"},
    {LOCK_CONFIG, "the FireSim settings of"},
};

static int amount_of(size_t resource, int locks)
{
    return locks & resources[resource].exclusive ? NEED_ALL : locks && !resource ? NEED_SHARED : 0;
}

void chipyard_hold(Plan *plan, const Chipyard *cy, int locks)
{
    for (size_t i = 0; i < G_N_ELEMENTS(resources); i++)
        if (amount_of(i, locks))
            plan_hold(plan, amount_of(i, locks), "%s %s", resources[i].name, cy->root);
}

void chipyard_unhold(Plan *plan, const Chipyard *cy, int locks)
{
    for (size_t i = 0; i < G_N_ELEMENTS(resources); i++)
        if (locks & resources[i].exclusive)
            json_object_del(plan->held, plan_string(plan, "%s %s", resources[i].name, cy->root));
}

/* Whoever can read the file can hold up every job with a lock on it, so only its writers may. */
static bool open_lock(Chipyard *cy, GError **error)
{
    const char *path = chipyard_private_path(cy, ".merlinfs.lock");
    cy->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    struct stat info;
    if (cy->lock < 0 || fstat(cy->lock, &info) != 0)
        return fail_errno(error, "cannot lock %s", path);
    mode_t writers = info.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH);
    fchmod(cy->lock, writers | writers << 1);
    return true;
}

bool chipyard_lock(Step *step, Chipyard *cy, int locks, GError **error)
{
    if (cy->lock < 0)
        step_fact(step, "chipyard", cy->root);
    if (cy->lock < 0 && !open_lock(cy, error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(resources); i++) {
        int amount = amount_of(i, locks);
        g_autofree char *name = g_strdup_printf("%s %s", resources[i].name, cy->root);
        g_autofree char *what = g_strdup_printf("for %s, which another workspace has", name);
        short type = (short)(amount == NEED_ALL ? F_WRLCK : amount ? F_RDLCK : F_UNLCK);
        if (!step_lock(cy->lock, type, (off_t)i, what, error))
            return false;
        if (!amount)
            json_object_del(step->needs, name);
    }
    return step_begin_work(step, NULL, error);
}
