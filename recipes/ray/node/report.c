#include "recipes/ray/node/report.h"

#include "core/ray/cipher.h"
#include "recipes/ray/protocol/node.h"

#define INLINE_LIMIT (256 << 10)
#define SHORTEST_GAP_US 200000
#define LONGEST_GAP_US 5000000
#define GAPS_PER_AGE 20 /* a long job makes parts less often */
#define KEPT_S (7 * 24 * 3600)

struct Report {
    char *directory;
    char *batch;
    char *public_key;
    Json *events; /* since the last part */
    Json *beside; /* by hash, the names of the files that are beside the parts */
    int parts;
    int64_t opened, flushed;
};

void remove_abandoned(const char *directory, const char *prefix)
{
    g_autoptr(List) names = directory_read(directory, SIZE_MAX);
    FOR_EACH (const char, name, names) {
        if (!g_str_has_prefix(name, prefix))
            continue;
        g_autofree char *path = path_join(directory, name);
        struct stat info;
        if (lstat(path, &info) == 0 && info.st_ctime < time(NULL) - KEPT_S)
            file_remove_tree(path, NULL);
    }
}

/* Ray sends a job's standard output straight into a file of the log directory. */
static char *find_log_directory(const char *batch, GError **error)
{
    g_autofree char *log = realpath("/proc/self/fd/1", NULL);
    if (log && strstr(log, "/job-driver-") && g_str_has_prefix(batch, BATCH_PREFIX))
        return g_path_get_dirname(log);
    fail(error, ENOTSUP, "this works only as a Ray job that --on ray has submitted");
    return NULL;
}

Report *report_open(const char *batch, const char *public_key, GError **error)
{
    char *directory = find_log_directory(batch, error);
    if (!directory)
        return NULL;
    remove_abandoned(directory, BATCH_PREFIX);
    int64_t now = g_get_monotonic_time();
    Report *report = g_new(Report, 1);
    *report = (Report){.directory = directory,
                       .batch = g_strdup(batch),
                       .public_key = g_strdup(public_key),
                       .events = json_array(),
                       .beside = json_object(),
                       .opened = now,
                       .flushed = now};
    return report;
}

bool report_discard(const char *batch, GError **error)
{
    g_autofree char *directory = find_log_directory(batch, error);
    if (!directory)
        return false;
    g_autofree char *prefix = g_strconcat(batch, ".", NULL);
    g_autoptr(List) names = directory_read(directory, SIZE_MAX);
    if (!names)
        return fail_errno(error, "cannot list %s", directory);
    FOR_EACH (const char, name, names) {
        g_autofree char *path = path_join(directory, name);
        if (g_str_has_prefix(name, prefix) && !file_remove_tree(path, error))
            return false;
    }
    return true;
}

void report_free(Report *report)
{
    g_free(report->directory);
    g_free(report->batch);
    g_free(report->public_key);
    json_decref(report->beside);
    json_decref(report->events);
    g_free(report);
}

void report_add(Report *report, const TaskEvent *event)
{
    json_array_append_new(report->events, task_event_to_json(event));
}

static bool write_sealed(const Report *report, const char *name, GBytes *content, GError **error)
{
    g_autofree char *path = path_join(report->directory, name);
    g_autofree char *temporary = g_strdup_printf("%s/%s.new", report->directory, report->batch);
    g_autoptr(AtomicFile) file = atomic_file_open_via(path, temporary, 0600, error);
    return file && cipher_seal(report->public_key, name, content, file, error) &&
           atomic_file_commit(file, ATOMIC_UNSYNCED, error);
}

bool report_attach(Report *report, TaskOutput *output, const char *path, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    if (!file)
        return false;
    g_autoptr(GBytes) content = g_mapped_file_get_bytes(file);
    size_t size = g_bytes_get_size(content);
    if (size <= INLINE_LIMIT) {
        output->data = g_base64_encode(g_bytes_get_data(content, NULL), size);
        return true;
    }
    output->beside = g_strdup(json_get_text(report->beside, output->hash));
    if (output->beside)
        return true;
    output->beside =
        g_strdup_printf("%s.file-%zu", report->batch, json_object_size(report->beside));
    if (!write_sealed(report, output->beside, content, error))
        return false;
    json_set_text(report->beside, output->hash, output->beside);
    return true;
}

static bool write_part(Report *report, GError **error)
{
    g_autofree char *name = report_part_name(report->batch, report->parts++);
    GString *text = g_string_new(NULL);
    json_append(text, report->events, JSON_COMPACT);
    g_autoptr(GBytes) content = g_string_free_to_bytes(text);
    json_array_clear(report->events);
    report->flushed = g_get_monotonic_time();
    return write_sealed(report, name, content, error);
}

bool report_flush(Report *report, GError **error)
{
    int64_t now = g_get_monotonic_time();
    int64_t gap = CLAMP((now - report->opened) / GAPS_PER_AGE, SHORTEST_GAP_US, LONGEST_GAP_US);
    if (!json_array_size(report->events) || now - report->flushed < gap)
        return true;
    return write_part(report, error);
}

bool report_close(Report *report, GError **error)
{
    report_add(report, &(TaskEvent){.kind = TASK_EVENT_LAST});
    return write_part(report, error);
}
