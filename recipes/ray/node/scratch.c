#include "recipes/ray/node/scratch.h"

#include "core/store/cache.h"
#include "core/store/objects.h"

#define TEXT_LIMIT (8 << 20)

/* The scratch workspace has the name of the sender's, since a target chooses flags by the name of
 * the directory that a model is in. */
static char *choose_root(const char *directory, const Order *order)
{
    g_autofree char *name = g_path_get_basename(order->root);
    return path_join(directory, streq(name, "/") ? "root" : name);
}

static bool assemble_files(const ScratchWorkspace *scratch, const Order *order, GError **error)
{
    const char *name = NULL;
    Json *hash = NULL;
    json_object_foreach (order->files, name, hash) {
        g_autofree char *path = path_join(scratch->root, name);
        if (file_exists(path))
            continue;
        mode_t mode = json_object_get(order->programs, name) ? 0755 : 0644;
        if (!pieces_assemble(scratch->pieces, json_string_value(hash), path, mode, error))
            return false;
    }
    return true;
}

/* Those of the texts are made now too, or they would become links into the node's workspace. */
static bool make_directories(const ScratchWorkspace *scratch, const Order *order, GError **error)
{
    const char *name = NULL;
    Json *unused = NULL;
    json_object_foreach (order->directories, name, unused) {
        g_autofree char *path = path_join(scratch->root, name);
        if (!directory_make(path, error))
            return false;
    }
    json_object_foreach (order->texts, name, unused) {
        g_autofree char *path = path_join(scratch->root, name);
        if (!directory_make_parent(path, error))
            return false;
    }
    return true;
}

static bool is_sent_whole(const GPtrArray *orders, const char *name)
{
    FOR_EACH (const Order, order, orders)
        if (json_object_get(order->directories, name))
            return true;
    return false;
}

/* Links what the node's workspace has in the directory `below` and the scratch one lacks. What jobs
 * write to is left out. */
static void link_own_files(const ScratchWorkspace *scratch, const GPtrArray *orders,
                           const char *below)
{
    g_autofree char *directory = path_join(scratch->own->root, below);
    g_autoptr(List) entries = directory_names(directory);
    FOR_EACH (const char, entry, entries) {
        g_autofree char *name = path_join(below, entry);
        bool is_written = g_strv_contains(WORDS(".merlinfs", "build/compiled_models"), name);
        if (is_written || is_sent_whole(orders, name))
            continue;
        g_autofree char *from = path_join(scratch->own->root, name);
        g_autofree char *to = path_join(scratch->root, name);
        if (symlink(from, to) != 0 && g_file_test(to, G_FILE_TEST_IS_DIR))
            link_own_files(scratch, orders, name);
    }
}

/* Of the node's state, the jobs get only the backends' configs and the variables. */
static bool link_own_settings(const ScratchWorkspace *scratch, GError **error)
{
    g_autofree char *state = path_join(scratch->root, ".merlinfs");
    if (!directory_make(state, error))
        return false;
    FOR_EACH_WORD (name, WORDS("settings", "env")) {
        g_autofree char *from = path_join(scratch->own->state, name);
        g_autofree char *to = path_join(state, name);
        if (file_exists(from) && symlink(from, to) != 0)
            return fail_errno(error, "cannot create %s", to);
    }
    return true;
}

static bool fill(const ScratchWorkspace *scratch, const GPtrArray *orders, GError **error)
{
    g_autofree char *build = path_join(scratch->root, "build");
    if (!directory_make(build, error))
        return false;
    FOR_EACH (const Order, order, orders)
        if (!assemble_files(scratch, order, error) || !make_directories(scratch, order, error))
            return false;
    if (!scratch->own)
        return true;
    link_own_files(scratch, orders, "");
    return link_own_settings(scratch, error);
}

static GRegex *match_workdirs(const Workspace *ws)
{
    g_autofree char *cache = workspace_cache_dir(ws);
    g_autofree char *in_cache = g_regex_escape_string(cache, -1);
    g_autofree char *in_state = g_regex_escape_string(ws->state, -1);
    g_autofree char *pattern =
        g_strdup_printf("(%s|%s)(/\\w+)+/work-[0-9a-f]+", in_cache, in_state);
    return g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
}

static bool open_own(ScratchWorkspace *scratch, GError **error)
{
    const char *root = g_getenv("MERLIN_ROOT");
    if (!root || !*root)
        return true;
    scratch->own = workspace_open(root, error);
    return scratch->own != NULL;
}

/* A workspace gives its jobs the environment as it is when the workspace is opened. */
bool scratch_workspace_open(ScratchWorkspace *scratch, const char *directory,
                            const GPtrArray *orders, GError **error)
{
    scratch->root = choose_root(directory, orders->pdata[0]);
    g_setenv(COPIED_ROOT_VARIABLE, scratch->root, TRUE);
    if (!open_own(scratch, error) || !fill(scratch, orders, error))
        return false;
    g_unsetenv("MERLINFS_STATE");
    g_setenv("MERLIN_ROOT", scratch->root, TRUE);
    scratch->ws = workspace_open(scratch->root, error);
    if (!scratch->ws)
        return false;
    scratch->workdirs = match_workdirs(scratch->ws);
    /* A flag's relative paths start at the root. */
    return chdir(scratch->root) == 0 || fail_errno(error, "cannot enter %s", scratch->root);
}

void scratch_workspace_clear(ScratchWorkspace *scratch)
{
    g_clear_pointer(&scratch->root, g_free);
    g_clear_pointer(&scratch->ws, workspace_free);
    g_clear_pointer(&scratch->own, workspace_free);
    g_clear_pointer(&scratch->workdirs, g_regex_unref);
}

static void add_to_cache(const ScratchWorkspace *scratch, const Hash *key, const Json *entry)
{
    g_autofree char *objects = objects_directory(scratch->ws);
    g_autoptr(Json) present = cache_fetch(scratch->ws, key, objects);
    if (present)
        return;
    const char *name = NULL;
    Json *hash = NULL;
    json_object_foreach (json_object_get(entry, "files"), name, hash) {
        g_autofree char *path = path_join(objects, json_string_value(hash));
        pieces_assemble(scratch->pieces, json_string_value(hash), path, 0444, NULL);
    }
    cache_store(scratch->ws, key, entry, objects, NULL); /* which checks the files */
}

void scratch_workspace_fill_cache(const ScratchWorkspace *scratch, const Order *order)
{
    const char *hex = NULL;
    Json *entry = NULL;
    json_object_foreach (order->cached, hex, entry) {
        Hash key = hash_from_hex(hex);
        add_to_cache(scratch, &key, entry);
    }
}

static char *expand_marks(const ScratchWorkspace *scratch, const char *text)
{
    GString *expanded = g_string_new(text);
    g_string_replace(expanded, SCRATCH_MARK, scratch->root, 0);
    return g_string_free(expanded, FALSE);
}

static bool write_texts(const ScratchWorkspace *scratch, const Order *order, GError **error)
{
    const char *name = NULL;
    Json *value = NULL;
    json_object_foreach (order->texts, name, value) {
        g_autofree char *path = path_join(scratch->root, name);
        g_autofree char *text = expand_marks(scratch, json_string_value(value));
        g_autoptr(GString) present = file_read(path, TEXT_LIMIT, NULL);
        if (present && streq(present->str, text))
            continue;
        if (!file_remove_tree(path, error) || !file_create(path, text, strlen(text), 0644, error))
            return false;
    }
    return true;
}

/* Two orders of a batch differ about a file if it was edited while their tasks were made. */
static bool check_files(const ScratchWorkspace *scratch, const Order *order, GError **error)
{
    const char *name = NULL;
    Json *wanted = NULL;
    json_object_foreach (order->files, name, wanted) {
        g_autofree char *path = path_join(scratch->root, name);
        Hash hash;
        if (!hash_file(path, &hash, error))
            return false;
        if (!streq(hash.hex, json_string_value(wanted)))
            return fail(error, ESTALE, "%s changed while its sweep was sent; retry it", name);
    }
    return true;
}

List *scratch_workspace_prepare(const ScratchWorkspace *scratch, const Order *order, GError **error)
{
    if (!write_texts(scratch, order, error) || !check_files(scratch, order, error))
        return NULL;
    List *words = list_new();
    FOR_EACH (const char, word, order->words)
        g_ptr_array_add(words, expand_marks(scratch, word));
    return words;
}

char *scratch_workspace_translate(const ScratchWorkspace *scratch, const Order *order,
                                  const char *text)
{
    g_autofree char *replaced = NULL;
    if (order->output)
        replaced = g_regex_replace_literal(scratch->workdirs, text, -1, 0, order->output, 0, NULL);
    GString *translated = g_string_new(replaced ? replaced : text);
    g_autofree char *outside = path_join(scratch->root, OUTSIDE_FILES);
    g_string_replace(translated, outside, "", 0);
    g_string_replace(translated, scratch->root, order->root, 0);
    return g_string_free(translated, FALSE);
}
