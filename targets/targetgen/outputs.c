#include "targets/targetgen/outputs.h"

#include "core/base/text.h"
#include "core/store/hash.h"

#include <stdio.h>
#include <sys/file.h>

/* One name serves, under the lock, so that the next command reuses what a killed one left. */
#define PARTIAL ".targetgen-partial"

#define WRITTEN ".targetgen-written.json" /* {name: SHA-256} of the files that people fill in */
#define EDIT_SIZE_LIMIT (64 << 20)

typedef struct {
    char *path;
    GString *text; /* NULL removes */
    int flags;
    bool is_spared;
} Change;

static void change_free(void *data)
{
    Change *change = data;
    if (change->text)
        g_string_free(change->text, TRUE);
    g_free(change->path);
    g_free(change);
}

Outputs *outputs_new(const char *directory, bool dry)
{
    Outputs *outputs = g_new(Outputs, 1);
    *outputs = (Outputs){g_strdup(directory), dry, -1, g_ptr_array_new_with_free_func(change_free)};
    return outputs;
}

void outputs_free(Outputs *outputs)
{
    fd_close(&outputs->lock);
    g_ptr_array_unref(outputs->changes);
    g_free(outputs->directory);
    g_free(outputs);
}

bool outputs_lock(Outputs *outputs, GError **error)
{
    if (outputs->dry)
        return true;
    if (!directory_make(outputs->directory, error))
        return false;
    outputs->lock = open(outputs->directory, O_RDONLY | O_CLOEXEC);
    return (outputs->lock >= 0 && flock(outputs->lock, LOCK_EX) == 0) ||
           fail_errno(error, "cannot lock %s", outputs->directory);
}

bool outputs_read(const Outputs *outputs, const char *name, Json **found, GError **error)
{
    g_autofree char *path = path_join(outputs->directory, name);
    if (!file_exists(path))
        return true;
    return (*found = json_read_file(path, error)) &&
           (json_is_object(*found) || fail(error, EINVAL, "%s is not a JSON object", path));
}

void outputs_add(Outputs *outputs, const Json *content, int flags, const char *name_format, ...)
{
    va_list arguments;
    va_start(arguments, name_format);
    g_autofree char *name = g_strdup_vprintf(name_format, arguments);
    va_end(arguments);
    Change *change = g_new(Change, 1);
    *change = (Change){g_canonicalize_filename(name, outputs->directory), .flags = flags};
    if (json_is_string(content))
        change->text =
            g_string_new_len(json_string_value(content), (gssize)json_string_length(content));
    else if (!json_is_null(content))
        json_append(change->text = g_string_new(NULL), content, JSON_INDENT(2));
    FOR_EACH (const Change, earlier, outputs->changes)
        if (streq(earlier->path, change->path))
            g_ptr_array_remove_index(outputs->changes, earlier_index);
    g_ptr_array_add(outputs->changes, change);
}

void outputs_add_all(Outputs *outputs, const Json *list)
{
    const char *name = NULL;
    Json *content = NULL;
    for (size_t i = 0; i < json_array_size(list); i++)
        json_object_foreach (json_array_get(list, i), name, content)
            outputs_add(outputs, content, 0, "%s", name);
}

static bool is_made(const Change *change)
{
    struct stat info;
    if (lstat(change->path, &info) != 0)
        return !change->text;
    g_autoptr(GString) present = change->text && (size_t)info.st_size == change->text->len
                                     ? file_read(change->path, change->text->len, NULL)
                                     : NULL;
    return present && g_string_equal(present, change->text);
}

static bool is_edited(const Change *change, const char *written)
{
    Hash hash;
    return file_exists(change->path) && !is_made(change) &&
           !(hash_file(change->path, &hash, NULL) && streq(hash.hex, written));
}

static Json *read_written(const Outputs *outputs)
{
    g_autoptr(Json) written = NULL;
    return outputs_read(outputs, WRITTEN, &written, NULL) && written ? g_steal_pointer(&written)
                                                                     : json_object();
}

static bool is_in_any(const char *name, Words trees)
{
    FOR_EACH_WORD (tree, trees)
        if (path_below(name, tree))
            return true;
    return false;
}

void outputs_spare_edits(Outputs *outputs, Words files, Words trees)
{
    g_autoptr(Json) written = read_written(outputs);
    FOR_EACH (Change, change, outputs->changes) {
        const char *name = path_below(change->path, outputs->directory);
        bool in_tree = name && is_in_any(name, trees);
        if (!in_tree && !(name && g_strv_contains(files, name)))
            continue;
        const char *hash = json_get_text(written, name);
        change->is_spared = (hash || in_tree) && is_edited(change, hash);
        if (!change->is_spared && change->text)
            json_set_text(written, name, hash_bytes(change->text->str, change->text->len).hex);
        else if (!change->is_spared)
            json_object_del(written, name);
    }
    outputs_add(outputs, written, 0, WRITTEN);
}

static const Change *find_change(const Outputs *outputs, const char *path)
{
    FOR_EACH (const Change, change, outputs->changes)
        if (streq(change->path, path))
            return change;
    return NULL;
}

/* Hidden directories too, such as .git and an indexer's .cache. */
static bool is_left_by_tool(const char *name)
{
    return strstr(name, "/.") || strstr(name, "/#") || g_str_has_suffix(name, "~");
}

Json *outputs_read_edits(const Outputs *outputs, const char *tree, GError **error)
{
    g_autoptr(Json) written = read_written(outputs);
    g_autoptr(Json) edits = json_object();
    g_autoptr(List) names = directory_walk(outputs->directory, tree);
    FOR_EACH (const char, name, names) {
        g_autofree char *path = g_canonicalize_filename(name, outputs->directory);
        const Change *change = find_change(outputs, path);
        if (change ? !is_edited(change, json_get_text(written, name))
                   : is_left_by_tool(name) || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
            continue;
        g_autoptr(GString) text = file_read(path, EDIT_SIZE_LIMIT, error);
        if (!text)
            return NULL;
        json_object_set_new(edits, path_below(name, tree),
                            json_stringn_nocheck(text->str, text->len));
    }
    return g_steal_pointer(&edits);
}

static bool replace(const Change *change, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(change->path);
    g_autofree char *partial = path_join(directory, PARTIAL);
    if (!file_exists(directory) && !directory_make(directory, error))
        return false;
    g_auto(Fd) fd = open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (fd >= 0 && fd_write(fd, change->text->str, change->text->len) &&
        (!(change->flags & DURABLE) || fsync(fd) == 0) && rename(partial, change->path) == 0)
        return true;
    fail_errno(error, "cannot write %s", change->path);
    unlink(partial);
    return false;
}

/* Also removes the directories that this leaves empty. */
static bool discard(const Outputs *outputs, const Change *change, GError **error)
{
    g_autofree char *path = g_strdup(change->path);
    if (unlink(path) != 0)
        return fail_errno(error, "cannot remove %s", path);
    do
        *strrchr(path, '/') = '\0';
    while (strlen(path) > strlen(outputs->directory) && rmdir(path) == 0);
    return true;
}

bool outputs_commit(Outputs *outputs, GString *out, GError **error)
{
    FOR_EACH (const Change, change, outputs->changes) {
        if (is_made(change))
            continue;
        const char *name = path_below(change->path, outputs->directory);
        if (change->is_spared)
            text_pairf(out, "kept", "%s, which was edited; remove it to start afresh", name);
        else if (outputs->dry)
            text_pair(out, change->text ? "would_write" : "would_remove",
                      name ? name : change->path);
        else if (!(change->text ? replace(change, error) : discard(outputs, change, error)))
            return false;
    }
    return true;
}
