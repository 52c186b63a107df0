#include "targets/merlin/targetgen/outputs.h"

#include "core/base/atomic_file.h"
#include "core/base/text.h"
#include "core/hash/hash.h"
#include "core/store/outfile.h"
#include "core/store/privacy.h"

/* Under the lock, one name serves for all temporaries, so a killed command's is replaced. */
#define PARTIAL ".targetgen-partial"

#define WRITTEN ".targetgen-written.json"
#define EDIT_SIZE_LIMIT (64 << 20)
#define LOCK_PATIENCE_S 60 /* a command holds it for milliseconds */
#define LOCK_TRIES_PER_S 100

typedef struct {
    char *path;
    GString *text; /* NULL removes */
    int flags;
    enum {
        EDIT_NONE,
        EDIT_STAYS, /* the file was edited, so the change is not made */
        EDIT_MOVES, /* the file was edited, and first moves to merlinfs-kept/ */
    } edit;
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

/* This polls, since a command may be no job, and so cannot wait as a step does. */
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
    *found = json_read_file(path, error);
    if (!*found)
        return false;
    return json_is_object(*found) || fail(error, EINVAL, "%s is not a JSON object", path);
}

static GString *text_of(const Json *content)
{
    if (json_is_null(content))
        return NULL;
    if (json_is_string(content))
        return g_string_new_len(json_string_value(content), (gssize)json_string_length(content));
    GString *text = g_string_new(NULL);
    json_append(text, content, JSON_INDENT(2));
    return text;
}

static Change *change_new(const Outputs *outputs, const char *name, const Json *content, int flags)
{
    Change *change = g_new(Change, 1);
    *change = (Change){.path = g_canonicalize_filename(name, outputs->directory),
                       .text = text_of(content),
                       .flags = flags};
    return change;
}

static Change *find_change(const Outputs *outputs, const char *path)
{
    FOR_EACH (Change, change, outputs->changes)
        if (streq(change->path, path))
            return change;
    return NULL;
}

void outputs_add(Outputs *outputs, const Json *content, int flags, const char *name_format, ...)
{
    va_list arguments;
    va_start(arguments, name_format);
    g_autofree char *name = g_strdup_vprintf(name_format, arguments);
    va_end(arguments);
    Change *change = change_new(outputs, name, content, flags);
    Change *earlier = find_change(outputs, change->path);
    if (earlier)
        g_ptr_array_remove(outputs->changes, earlier);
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

/* Whether the file is already as the change would leave it. */
static bool is_made(const Change *change)
{
    struct stat info;
    if (lstat(change->path, &info) != 0)
        return !change->text;
    if (!change->text || (size_t)info.st_size != change->text->len)
        return false;
    g_autoptr(GString) present = file_read(change->path, change->text->len, NULL);
    return present && g_string_equal(present, change->text);
}

/* Whether the change would lose a content that is not among the file's `written` hashes, which may
 * be NULL. */
static bool is_edited(const Change *change, const char *written)
{
    if (!file_exists(change->path) || is_made(change))
        return false;
    Hash hash;
    return !written || !hash_file(change->path, &hash, NULL) || !strstr(written, hash.hex);
}

/* A damaged record proves nothing, and so is as good as none. */
static Json *read_written(const Outputs *outputs)
{
    g_autoptr(Json) written = NULL;
    if (!outputs_read(outputs, WRITTEN, &written, NULL) || !written)
        return json_object();
    return g_steal_pointer(&written);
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
        if (!name)
            continue;
        const char *hashes = json_get_text(written, name);
        bool may_stay = is_in_any(name, trees) || (hashes && g_strv_contains(files, name));
        if (may_stay && is_edited(change, hashes))
            change->edit = EDIT_STAYS;
    }
}

/* Editors leave backups, and git and indexers leave hidden directories. */
static bool is_left_by_tool(const char *name)
{
    return strstr(name, "/.") || strstr(name, "/#") || g_str_has_suffix(name, "~");
}

static bool is_added_by_hand(const char *name, const char *path)
{
    return !is_left_by_tool(name) && g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

Json *outputs_read_edits(const Outputs *outputs, const char *tree, GError **error)
{
    g_autoptr(Json) written = read_written(outputs);
    g_autoptr(Json) edits = json_object();
    g_autoptr(List) names = directory_walk(outputs->directory, tree);
    FOR_EACH (const char, name, names) {
        g_autofree char *path = g_canonicalize_filename(name, outputs->directory);
        const Change *change = find_change(outputs, path);
        bool is_wanted =
            change ? is_edited(change, json_get_text(written, name)) : is_added_by_hand(name, path);
        if (!is_wanted)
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
    if (!file_exists(directory) && !directory_make(directory, error))
        return false;
    g_autofree char *partial = path_join(directory, PARTIAL);
    bool is_public = readers.kind == READERS_ALL;
    g_autoptr(AtomicFile) file =
        atomic_file_open_via(change->path, partial, is_public ? 0666 : 0600, error);
    if (!file || !atomic_file_write(file, change->text->str, change->text->len, error))
        return false;
    if (!is_public && !privacy_share(partial, 0666, readers, error))
        return false;
    unsigned sync = change->flags & DURABLE ? ATOMIC_SYNC_CONTENT : ATOMIC_UNSYNCED;
    return atomic_file_commit(file, sync, error);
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

/* A file is named by its path from the directory, unless it is a prompt that is elsewhere. */
static const char *name_of(const Outputs *outputs, const Change *change)
{
    const char *name = path_below(change->path, outputs->directory);
    return name ? name : change->path;
}

/* Marks the change if it would lose an edit, and enters it in two versions of the record: `during`,
 * for while the changes are made, has the file's old and new hashes, and `after` only the new. */
static void enter_change(Change *change, const char *name, Json *during, Json *after)
{
    const char *old = json_get_text(during, name);
    if (is_edited(change, old))
        change->edit = EDIT_MOVES;
    if (!change->text) {
        json_object_del(after, name);
        return;
    }
    Hash hash = hash_bytes(change->text->str, change->text->len);
    json_set_text(after, name, hash.hex);
    if (!old) {
        json_set_text(during, name, hash.hex);
    } else if (!strstr(old, hash.hex)) {
        g_autofree char *both = g_strconcat(hash.hex, " ", old, NULL);
        json_set_text(during, name, both);
    }
}

/* The record is written first and last, so that no file of a command that was killed looks edited.
 */
static void add_record(Outputs *outputs)
{
    g_autoptr(Json) during = read_written(outputs);
    g_autoptr(Json) after = json_copy(during);
    FOR_EACH (Change, change, outputs->changes)
        if (change->edit != EDIT_STAYS && !(change->flags & DURABLE))
            enter_change(change, name_of(outputs, change), during, after);
    if (!json_object_size(during))
        return;
    if (!outputs->dry)
        g_ptr_array_insert(outputs->changes, 0, change_new(outputs, WRITTEN, during, 0));
    g_ptr_array_add(outputs->changes, change_new(outputs, WRITTEN, after, 0));
}

/* A prompt that is elsewhere is kept in its own directory, which may be on another filesystem. */
static bool keep_elsewhere(const Outputs *outputs, const Change *change, GString *out,
                           GError **error)
{
    g_autofree char *above = g_path_get_dirname(change->path);
    const char *name = path_below(change->path, outputs->directory);
    g_autofree char *kept = kept_files_free_path(name ? outputs->directory : above, change->path);
    text_pairf(out, "kept", "%s as %s, since it may have been edited", name_of(outputs, change),
               kept);
    return outputs->dry || kept_files_move(change->path, kept, error);
}

static bool apply(const Outputs *outputs, const Change *change, Readers readers, GString *out,
                  GError **error)
{
    const char *name = name_of(outputs, change);
    if (change->edit == EDIT_STAYS) {
        text_pairf(out, "kept", "%s, which was edited; remove it to start afresh", name);
        return true;
    }
    if (change->edit == EDIT_MOVES && !keep_elsewhere(outputs, change, out, error))
        return false;
    if (outputs->dry) {
        text_pair(out, change->text ? "would_write" : "would_remove", name);
        return true;
    }
    if (change->text)
        return replace(change, readers, error);
    return change->edit == EDIT_MOVES || discard(outputs, change, error);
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
