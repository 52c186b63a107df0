#include "recipes/ray/outbox.h"

#include <stdio.h>

#define PREFIX "merlinfs-"
#define PARTS_PER_GLOB 100
#define INLINE_LIMIT (256 << 10)
#define SHORTEST_GAP_US 200000
#define LONGEST_GAP_US 5000000
#define GAPS_PER_AGE 20 /* a long job makes parts less often */
#define KEPT_S (7 * 24 * 3600)

struct Outbox {
    char *directory;
    char *batch;
    Json *events;
    int parts;
    int64_t opened, flushed;
};

char *outbox_part_name(const char *batch, int number)
{
    return g_strdup_printf("%s.%d.%d", batch, number / PARTS_PER_GLOB, number % PARTS_PER_GLOB);
}

char *outbox_part_glob(const char *batch, int number)
{
    return g_strdup_printf("%s.%d.*", batch, number / PARTS_PER_GLOB);
}

char *outbox_file_name(const char *batch, const char *hash)
{
    return g_strdup_printf("%s.file-%s", batch, hash);
}

void outbox_prune(const char *directory, const char *prefix)
{
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_str_has_prefix(name, prefix) ? path_join(directory, name) : NULL;
        struct stat info;
        if (path && lstat(path, &info) == 0 && info.st_ctime < time(NULL) - KEPT_S)
            file_remove_tree(path, NULL);
    }
}

/* A job's output goes straight into a file of that directory. */
Outbox *outbox_open(const char *batch, GError **error)
{
    g_autofree char *log = realpath("/proc/self/fd/1", NULL);
    if (!log || !strstr(log, "/job-driver-") || !g_str_has_prefix(batch, PREFIX)) {
        fail(error, ENOTSUP, "this works only as a Ray job that --on ray has submitted");
        return NULL;
    }
    Outbox *outbox = g_new(Outbox, 1);
    *outbox = (Outbox){g_path_get_dirname(log), g_strdup(batch), json_array(),
                       .opened = g_get_monotonic_time()};
    outbox->flushed = outbox->opened;
    outbox_prune(outbox->directory, PREFIX);
    return outbox;
}

void outbox_free(Outbox *outbox)
{
    g_free(outbox->directory);
    g_free(outbox->batch);
    json_decref(outbox->events);
    g_free(outbox);
}

void outbox_add(Outbox *outbox, size_t task, const char *key, Json *value)
{
    json_array_append_new(outbox->events,
                          json_pack("{sI so}", "task", (json_int_t)task, key, value));
}

Json *outbox_add_file(Outbox *outbox, const char *path, const char *hash, GError **error)
{
    g_autoptr(GString) small = file_read(path, INLINE_LIMIT, NULL);
    g_autofree char *data = small ? g_base64_encode((guchar *)small->str, small->len) : NULL;
    g_autofree char *name = outbox_file_name(outbox->batch, hash);
    g_autofree char *beside = path_join(outbox->directory, name);
    return small || file_exists(beside) || link(path, beside) == 0 ||
                   file_copy(path, beside, 0644, error)
               ? json_pack("{ss ss*}", "hash", hash, "data", data)
               : NULL;
}

static bool write_part(Outbox *outbox, GError **error)
{
    g_autofree char *name = outbox_part_name(outbox->batch, outbox->parts++);
    g_autofree char *path = path_join(outbox->directory, name);
    g_autofree char *temporary = g_strdup_printf("%s/%s.new", outbox->directory, outbox->batch);
    g_autoptr(GString) text = g_string_new(NULL);
    json_append(text, outbox->events, JSON_COMPACT);
    json_array_clear(outbox->events);
    outbox->flushed = g_get_monotonic_time();
    return file_create(temporary, text->str, text->len, 0644, error) &&
           (rename(temporary, path) == 0 || fail_errno(error, "cannot create %s", path));
}

bool outbox_flush(Outbox *outbox, GError **error)
{
    int64_t now = g_get_monotonic_time();
    int64_t gap = CLAMP((now - outbox->opened) / GAPS_PER_AGE, SHORTEST_GAP_US, LONGEST_GAP_US);
    return !json_array_size(outbox->events) || now - outbox->flushed < gap ||
           write_part(outbox, error);
}

bool outbox_close(Outbox *outbox, GError **error)
{
    json_array_append_new(outbox->events, json_pack("{sb}", "last", true));
    return write_part(outbox, error);
}
