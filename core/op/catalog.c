#include "core/op/catalog.h"

#include "core/base/embedded.h"
#include "core/base/text.h"

#define SUFFIX ".yaml"

List *catalog_sources(const Catalog *catalog, const Workspace *ws, const char *name)
{
    List *sources = list_new();
    g_ptr_array_add(sources, path_join(ws->root, catalog->directory));
    g_autofree char *path = name ? catalog_path(catalog, ws, name) : NULL;
    g_autofree char *real = path ? realpath(path, NULL) : NULL;
    if (real)
        g_ptr_array_add(sources, g_path_get_dirname(real));
    return sources;
}

List *catalog_list(const Catalog *catalog, const Workspace *ws)
{
    g_autofree char *directory = path_join(ws->root, catalog->directory);
    List *names = embedded_list(catalog->built_in, SUFFIX);
    g_ptr_array_extend_and_steal(names, directory_list(directory, SUFFIX));
    list_sort(names);
    return names;
}

/* A link counts wherever it leads, so that what is wrong there harms only its own name. */
char *catalog_path(const Catalog *catalog, const Workspace *ws, const char *name)
{
    if (!*name || *name == '.' || strchr(name, '/'))
        return NULL;
    g_autofree char *path = g_strdup_printf("%s/%s/%s" SUFFIX, ws->root, catalog->directory, name);
    struct stat info;
    return lstat(path, &info) == 0 ? g_steal_pointer(&path) : NULL;
}

static const char *built_in_text(const Catalog *catalog, const char *name)
{
    g_autofree char *path = g_strdup_printf("%s/%s" SUFFIX, catalog->built_in, name);
    return embedded_text(path);
}

bool catalog_has(const Catalog *catalog, const Workspace *ws, const char *name)
{
    if (built_in_text(catalog, name))
        return true;
    g_autofree char *path = catalog_path(catalog, ws, name);
    return path != NULL;
}

int64_t catalog_time(const Catalog *catalog, const Workspace *ws, const char *name)
{
    g_autofree char *path = catalog_path(catalog, ws, name);
    return path ? file_time(path) : 0;
}

static GString *read_named(const Catalog *catalog, const Workspace *ws, const char *name,
                           const char *path, GError **error)
{
    if (path)
        return file_read(path, YAML_SIZE_LIMIT, error);
    if (built_in_text(catalog, name))
        return g_string_new(built_in_text(catalog, name));
    g_autoptr(List) names = catalog_list(catalog, ws);
    error_set_unknown(error, catalog->kind, name, list_words(names));
    return NULL;
}

GString *catalog_read(const Catalog *catalog, const Workspace *ws, const char *name, GError **error)
{
    g_autofree char *path = catalog_path(catalog, ws, name);
    return read_named(catalog, ws, name, path, error);
}

bool catalog_show(const Catalog *catalog, const Workspace *ws, const char *name, GString *out,
                  GError **error)
{
    g_autoptr(GString) text = catalog_read(catalog, ws, name, error);
    if (!text)
        return false;
    g_string_append_len(out, text->str, (gssize)text->len);
    return true;
}

YamlDoc *catalog_load(const Catalog *catalog, const Workspace *ws, const char *name, GError **error)
{
    g_autofree char *path = catalog_path(catalog, ws, name);
    g_autoptr(GString) text = read_named(catalog, ws, name, path, error);
    if (!text)
        return NULL;
    g_autofree char *shown = path ? g_strdup(workspace_short_path(ws, path))
                                  : g_strdup_printf("built-in %s %s", catalog->kind, name);
    g_autoptr(YamlDoc) doc = yaml_parse_once(shown, text, error);
    if (!doc)
        return NULL;
    if (doc->root->kind == YAML_NULL) {
        fail(error, EINVAL, "%s is empty; define the %s in it, or remove it", shown, catalog->kind);
        return NULL;
    }
    return yaml_expect(doc->root, YAML_MAP, "the file", error) ? g_steal_pointer(&doc) : NULL;
}
