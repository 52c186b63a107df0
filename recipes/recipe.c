#include "recipes/recipe.h"

#include "core/base/text.h"
#include "targets/target.h"

#define WORD_OF_OPU 0x11 /* vectors, and the outer-product unit */

const Catalog recipe_catalog = {
    .kind = "recipe", .directory = "build_tools/hardware", .built_in = "recipes/builtin"};

static const char *const modes[] = {"board", "firesim", "bare-metal", NULL};

static const char *recipe_target(const Recipe *recipe)
{
    return yaml_text(recipe->root, "merlin.target");
}

const char *recipe_mode(const Recipe *recipe)
{
    const char *mode = yaml_text(recipe->root, "mode");
    if (mode)
        return mode;
    return streq(yaml_text(recipe->root, "type"), "physical_board") ? "board" : "bare-metal";
}

bool recipe_parse_processor_word(const char *text, uint64_t *word)
{
    bool is_hex = g_ascii_strncasecmp(text, "0x", 2) == 0;
    return g_ascii_string_to_unsigned(is_hex ? text + 2 : text, is_hex ? 16 : 10, 0, G_MAXINT64,
                                      word, NULL);
}

uint64_t recipe_processor_word(const Yaml *recipe)
{
    const char *text = yaml_text(recipe, "processor_word");
    uint64_t word = 0;
    if (text && recipe_parse_processor_word(text, &word))
        return word;
    FOR_EACH_WORD (key, WORDS("firesim.build_recipe.TARGET_CONFIG", "bare_metal.config")) {
        const char *design = yaml_text(recipe, key);
        if (design && strstr(design, "OPU"))
            return WORD_OF_OPU;
    }
    return 0;
}

/* A mistyped word would quietly leave the accelerator unused. */
static bool check_processor_word(const Recipe *recipe, GError **error)
{
    const Yaml *word = yaml_get(recipe->root, "processor_word");
    if (!word || (word->text && recipe_parse_processor_word(word->text, &(uint64_t){0})))
        return true;
    return fail(error, EINVAL, "%s:%d: processor_word takes a number such as 0x11", word->file,
                word->line);
}

Recipe *recipe_load(const Workspace *ws, const char *name, GError **error)
{
    g_autoptr(Recipe) recipe = catalog_load(&recipe_catalog, ws, name, error);
    if (!recipe)
        return NULL;
    FOR_EACH_WORD (section, WORDS("merlin", "chipyard", "submodules", "firesim", "bare_metal"))
        if (!yaml_expect(yaml_get(recipe->root, section), YAML_MAP, section, error))
            return NULL;
    const Yaml *mode = yaml_get(recipe->root, "mode");
    if (!yaml_expect(mode, YAML_STRING, "mode", error) || !check_processor_word(recipe, error))
        return NULL;
    if (!mode || g_strv_contains(modes, mode->text))
        return g_steal_pointer(&recipe);
    error_set_unknown(error, "mode", mode->text, modes);
    g_prefix_error(error, "%s:%d: ", mode->file, mode->line);
    return NULL;
}

static Recipe *load_named_recipe(const Args *args, GError **error)
{
    return recipe_load(args->ws, arg_text(args, "recipe"), error);
}

static bool show_file(const Args *args, GString *out, GError **error)
{
    return catalog_show(&recipe_catalog, args->ws, arg_text(args, "recipe"), out, error);
}

static bool show_mode(const Args *args, GString *out, GError **error)
{
    g_autoptr(Recipe) recipe = load_named_recipe(args, error);
    if (!recipe)
        return false;
    g_string_append_printf(out, "%s\n", recipe_mode(recipe));
    return true;
}

static void add_pin(List *rows, const char *name, const Yaml *pin)
{
    if (!pin)
        return;
    GString *row = g_string_new(name);
    FOR_EACH_WORD (key, WORDS("sha", "branch", "repo")) {
        const char *value = yaml_text(pin, key);
        g_string_append_printf(row, "\t%s", value ? value : "-");
    }
    g_ptr_array_add(rows, g_string_free(row, FALSE));
}

static bool show_pins(const Args *args, GString *out, GError **error)
{
    g_autoptr(Recipe) recipe = load_named_recipe(args, error);
    if (!recipe)
        return false;
    const Yaml *submodules = yaml_get(recipe->root, "submodules");
    g_autoptr(List) names = yaml_keys(submodules);
    g_autoptr(List) rows = list_of(WORDS("NAME\tSHA\tBRANCH\tREPO"));
    add_pin(rows, "chipyard", yaml_get(recipe->root, "chipyard"));
    FOR_EACH (const char, name, names)
        add_pin(rows, name, yaml_get(submodules, name));
    text_table(out, rows);
    return true;
}

static bool show_status(const Args *args, GString *out, GError **error)
{
    g_autoptr(Recipe) recipe = load_named_recipe(args, error);
    if (!recipe)
        return false;
    g_autofree char *path = catalog_path(&recipe_catalog, args->ws, arg_text(args, "recipe"));
    const char *target = recipe_target(recipe);
    text_pair(out, "recipe", arg_text(args, "recipe"));
    text_pair(out, "source", path ? path : "built-in");
    text_pair(out, "mode", recipe_mode(recipe));
    text_pair(out, "target", target);
    if (target && !catalog_has(&target_catalog, args->ws, target))
        text_pairf(out, "warning", "there is no target %s; add models/%s.yaml, or give --target",
                   target, target);
    return true;
}

static char *target_link(const Args *args)
{
    g_autoptr(Recipe) recipe = load_named_recipe(args, NULL);
    const char *target = recipe ? recipe_target(recipe) : NULL;
    if (!target || !catalog_has(&target_catalog, args->ws, target))
        return NULL;
    return g_strconcat("../../targets/", target, NULL);
}

static char *backend_link(const Args *args)
{
    return g_strconcat("../../backends/", arg_text(args, "recipe"), NULL);
}

static List *list_recipes(const Args *args)
{
    return catalog_list(&recipe_catalog, args->ws);
}

static bool print_recipes(const Args *args, GString *out, GError **error)
{
    g_autoptr(List) names = list_recipes(args);
    g_autoptr(List) rows = list_of(WORDS("RECIPE\tMODE\tTARGET"));
    FOR_EACH (const char, name, names) {
        g_autoptr(Recipe) recipe = recipe_load(args->ws, name, NULL);
        if (!recipe) {
            list_addf(rows, "%s\tbroken\t(see its status)", name);
            continue;
        }
        const char *target = recipe_target(recipe);
        list_addf(rows, "%s\t%s\t%s", name, recipe_mode(recipe), target ? target : "-");
    }
    text_table(out, rows);
    return true;
}

static bool has_recipe(const Args *args, const char *name)
{
    return catalog_has(&recipe_catalog, args->ws, name);
}

static int64_t recipe_time(const Args *args)
{
    return catalog_time(&recipe_catalog, args->ws, arg_text(args, "recipe"));
}

static List *recipe_sources(const Args *args)
{
    return catalog_sources(&recipe_catalog, args->ws, arg_text(args, "recipe"));
}

static const Option one_recipe[] = {
    {"recipe", OPTION_TEXT, POSITIONAL | REQUIRED, "RECIPE", "a name from `recipes list`"}, {0}};

static const Operation operations[] = {
    {"recipes list", "List the hardware recipes", NULL, OP_DEFAULT, .answer = print_recipes},
    {"recipes status", "Show a recipe, or what is wrong with its file", "recipes/{recipe}/status",
     .options = {one_recipe}, .answer = show_status},
    {0},
};

static const View views[] = {
    {"recipes", "The hardware; build_tools/hardware/*.yaml in the workspace add to these"},
    {"recipes/{recipe}/recipe.yaml", "Its definition", show_file, .flags = VIEW_LIVE},
    {"recipes/{recipe}/mode", "board, firesim or bare-metal", show_mode, .flags = VIEW_LIVE},
    {"recipes/{recipe}/pins", "The commits of Chipyard and its submodules that it needs", show_pins,
     .flags = VIEW_LIVE},
    {"recipes/{recipe}/target", "What its models are compiled for", .link = target_link},
    {"recipes/{recipe}/backend", "Where they run", .link = backend_link},
    {0},
};

static const Collection collections[] = {
    {"recipe", list_recipes, has_recipe, recipe_time, recipe_sources}, {0}};

const Subject recipes_subject = {
    .operations = operations, .views = views, .collections = collections};
