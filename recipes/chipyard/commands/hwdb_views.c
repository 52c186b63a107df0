#include "recipes/chipyard/commands/hwdb_views.h"

#include "core/base/yaml_edit.h"
#include "recipes/chipyard/chipyard.h"
#include "targets/merlin/chipyard_root.h"

/* NULL if no checkout is set. */
static char *database_path(const Args *args)
{
    g_autofree char *root = chipyard_root_find(args->ws, NULL);
    return root ? path_join(root, DEPLOY, "config_hwdb.yaml") : NULL;
}

/* NULL if it is missing or damaged. */
static YamlDoc *load_database(const Args *args)
{
    g_autofree char *path = database_path(args);
    return path ? yaml_load(path, NULL) : NULL;
}

static bool can_name_a_file(const char *name)
{
    return *name && *name != '.' && !strchr(name, '/') && strlen(name) <= NAME_MAX;
}

static List *list_entries(const Args *args)
{
    g_autoptr(YamlDoc) hwdb = load_database(args);
    List *names = list_new();
    if (!hwdb)
        return names;
    FOR_EACH (const Yaml, key, hwdb->root->keys)
        if (can_name_a_file(key->text))
            list_add(names, key->text);
    list_sort(names);
    return names;
}

static int64_t entry_time(const Args *args)
{
    g_autofree char *path = database_path(args);
    return path ? file_time(path) : 0;
}

/* The workspace's root is a source too, since it has the file that names the checkout. */
static List *entry_sources(const Args *args)
{
    List *sources = list_of(WORDS(args->ws->root));
    g_autofree char *path = database_path(args);
    if (path)
        g_ptr_array_add(sources, g_path_get_dirname(path));
    return sources;
}

static bool show_entry(const Args *args, GString *out, GError **error)
{
    const char *name = arg_text(args, "entry");
    g_autoptr(YamlDoc) hwdb = load_database(args);
    const Yaml *entries = hwdb ? hwdb->root : NULL;
    g_autoptr(Json) entry = yaml_to_json(yaml_get(entries, name));
    yaml_append_entry(out, 0, name, entry);
    return true;
}

static const View views[] = {
    {"hwdb", "The bitstreams in FireSim's config_hwdb.yaml, for `run --hw-config`"},
    {"hwdb/{entry}", "That entry, as YAML", show_entry, .flags = VIEW_LIVE},
    {0},
};

static const Collection collections[] = {
    {"entry", list_entries, .time = entry_time, .sources = entry_sources},
    {0},
};

const Subject hwdb_subject = {.views = views, .collections = collections};
