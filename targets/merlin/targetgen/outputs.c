#include "targets/merlin/targetgen/outputs.h"

#include "core/base/text.h"
#include "core/hash/hash.h"
#include "core/store/outfile.h"
#include "core/store/privacy.h"

#include <stdio.h>

/* One name serves, under the lock, so that the next command reuses what a killed one left. */
#define PARTIAL ".targetgen-partial"

#define WRITTEN ".targetgen-written.json" /* {name: SHA-256} of the files as we wrote them */
#define EDIT_SIZE_LIMIT (64 << 20)
#define LOCK_PATIENCE_S 60 /* a command holds it for milliseconds */
#define LOCK_TRIES_PER_S 100

typedef struct {
    char *path;
    GString *text; /* NULL removes */
    int flags;
    bool is_spared;  /* edited, and stays where it is */
    bool is_foreign; /* edited, and is kept elsewhere */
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
    *outputs = (Outputs){.directory = g_strdup(directory),
                         .dry = dry,
                         .changes = g_ptr_array_new_with_free_func(change_free),
                         .sources = list_new()};
    return outputs;
}

void outputs_free(Outputs *outputs)
{
    outputs_unlock(outputs);
    g_ptr_array_unref(outputs->changes);
    g_ptr_array_unref(outputs->sources);
    g_free(outputs->directory);
    g_free(outputs);
}

/* A command may be no job, and so cannot wait as a step does. */
bool outputs_lock(Outputs *outputs, GError **error)
{
    if (outputs->dry)
        return true;
    if (!directory_make(outputs->directory, error))
        return false;
    if (access(outputs->directory, W_OK) != 0)
        return fail_errno(error, "cannot write in %s", outputs->directory);
    for (int tries = 0; tries < LOCK_PATIENCE_S * LOCK_TRIES_PER_S; tries++) {
        outputs->lock = dirlock_try(outputs->directory);
        if (outputs->lock)
            return true;
        g_usleep(G_USEC_PER_SEC / LOCK_TRIES_PER_S);
    }
    return fail(error, EBUSY,
                "another command has been writing in %s for %d s; end it, and try again",
                outputs->directory, LOCK_PATIENCE_S);
}

void outputs_unlock(Outputs *outputs)
{
    g_clear_pointer(&outputs->lock, dirlock_release);
}

void outputs_add_source(const Outputs *outputs, const char *path)
{
    if (path && file_exists(path))
        list_add(outputs->sources, path);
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
           !(hash_file(change->path, &hash, NULL) && written && strstr(written, hash.hex));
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

void outputs_leave_edits(Outputs *outputs, Words files, Words trees)
{
    g_autoptr(Json) written = read_written(outputs);
    FOR_EACH (Change, change, outputs->changes) {
        const char *name = path_below(change->path, outputs->directory);
        bool in_tree = name && is_in_any(name, trees);
        if (!in_tree && !(name && g_strv_contains(files, name)))
            continue;
        const char *hash = json_get_text(written, name);
        change->is_spared = (hash || in_tree) && is_edited(change, hash);
    }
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
        outputs_add_source(outputs, path);
        json_object_set_new(edits, path_below(name, tree),
                            json_stringn_nocheck(text->str, text->len));
    }
    return g_steal_pointer(&edits);
}

static bool replace(const Change *change, Readers readers, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(change->path);
    g_autofree char *partial = path_join(directory, PARTIAL);
    if (!file_exists(directory) && !directory_make(directory, error))
        return false;
    unlink(partial);
    g_auto(Fd) fd = open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                         readers.kind == READERS_ALL ? 0666 : 0600);
    if (fd >= 0 && fd_write(fd, change->text->str, change->text->len) &&
        (readers.kind == READERS_ALL || privacy_share(partial, 0666, readers, NULL)) &&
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

/* By its path from the directory, if it is there. Prompts may be elsewhere. */
static const char *name_of(const Outputs *outputs, const Change *change)
{
    const char *name = path_below(change->path, outputs->directory);
    return name ? name : change->path;
}

/* A DURABLE file is a run's state, which commands read and carry on, whoever wrote it. */
static bool is_recorded(const Change *change)
{
    return !change->is_spared && !(change->flags & DURABLE);
}

/* Finds what would be lost. `before` becomes the record for the time in which the changes are made,
 * with both contents of each file, and `after` the one for afterwards. */
static void compare_with_record(const Outputs *outputs, Json *before, Json *after)
{
    FOR_EACH (Change, change, outputs->changes) {
        const char *name = name_of(outputs, change);
        if (!is_recorded(change))
            continue;
        const char *old = json_get_text(before, name);
        change->is_foreign = is_edited(change, old);
        if (!change->text) {
            json_object_del(after, name);
            continue;
        }
        Hash hash = hash_bytes(change->text->str, change->text->len);
        json_set_text(after, name, hash.hex);
        g_autofree char *both = g_strjoin(" ", hash.hex, old, NULL);
        if (!old || !strstr(old, hash.hex))
            json_set_text(before, name, both);
    }
}

/* The record comes first and last, so that a command that is killed leaves nothing unexplained. */
static void add_record(Outputs *outputs)
{
    g_autoptr(Json) before = read_written(outputs);
    g_autoptr(Json) after = json_copy(before);
    compare_with_record(outputs, before, after);
    if (!json_object_size(before))
        return;
    outputs_add(outputs, before, 0, WRITTEN);
    Change *first = g_ptr_array_steal_index(outputs->changes, outputs->changes->len - 1);
    outputs_add(outputs, after, 0, WRITTEN);
    if (outputs->dry)
        change_free(first);
    else
        g_ptr_array_insert(outputs->changes, 0, first);
}

/* A prompt that is elsewhere is kept in its own directory, which may be on another filesystem. */
static bool keep(const Outputs *outputs, const Change *change, GString *out, GError **error)
{
    g_autofree char *above = g_path_get_dirname(change->path);
    const char *name = path_below(change->path, outputs->directory);
    g_autofree char *place = outfile_place_to_keep(name ? outputs->directory : above, change->path);
    text_pairf(out, "kept", "%s as %s, since it may have been edited", name_of(outputs, change),
               place);
    return outputs->dry || outfile_keep(change->path, place, error);
}

static bool apply(const Outputs *outputs, const Change *change, Readers readers, GString *out,
                  GError **error)
{
    const char *name = name_of(outputs, change);
    if (change->is_spared) {
        text_pairf(out, "kept", "%s, which was edited; remove it to start afresh", name);
        return true;
    }
    if (change->is_foreign && !keep(outputs, change, out, error))
        return false;
    if (outputs->dry) {
        text_pair(out, change->text ? "would_write" : "would_remove", name);
        return true;
    }
    if (change->text)
        return replace(change, readers, error);
    return change->is_foreign || discard(outputs, change, error);
}

bool outputs_commit(Outputs *outputs, GString *out, GError **error)
{
    Readers readers = privacy_readers(list_words(outputs->sources), outputs->directory);
    add_record(outputs);
    FOR_EACH (const Change, change, outputs->changes) {
        bool is_right =
            is_made(change) && (!change->text || privacy_is_kept(change->path, readers));
        if (!is_right && !apply(outputs, change, readers, out, error))
            return false;
    }
    return true;
}
