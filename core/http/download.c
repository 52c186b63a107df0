#include "core/http/download.h"

#include "core/base/text.h"
#include "core/http/http.h"
#include "core/plan/step.h"

#include <stdio.h>

#define MOST_FUTILE_TRIES 3 /* in a row that got no further */
#define PAUSE_MS 500
#define PROGRESS_GAP_US 200000
#define STALL_VARIABLE "MERLINFS_STALL_TIMEOUT"
#define MIB (1 << 20)

enum { PARTIAL_CONTENT = 206, NOT_FOUND = 404, RANGE_REFUSED = 416, SERVER_ERROR = 500 };

/* The partial file is no AtomicFile, since it must outlive a failure. */
typedef struct {
    Step *step;
    const char *url;
    char *partial;
    char *version_file; /* with what the server calls the version that `partial` is of */
    Fd fd;
    int64_t size; /* so far */

    /* The rest is of the present try. */
    bool body_has_begun;
    int64_t total; /* 0 if unknown */
    int64_t size_at_start;
    int64_t began_at, shown_at;
} Download;

static int64_t number_or_zero(const char *text)
{
    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

static bool restart(Download *download, GError **error)
{
    download->size = 0;
    if (ftruncate(download->fd, 0) != 0 || fsync(download->fd) != 0 ||
        !file_remove_tree(download->version_file, NULL))
        return fail_errno(error, "cannot write %s", download->partial);
    return true;
}

static bool begin_rest(Download *download, const HttpReply *reply, GError **error)
{
    step_log(download->step, "# going on from byte %" G_GINT64_FORMAT, download->size);
    const char *range = http_header(reply, "content-range"); /* bytes FIRST-LAST/TOTAL */
    if (range && number_or_zero(strchr(range, ' ')) == download->size) {
        const char *slash = strchr(range, '/');
        download->total = slash ? number_or_zero(slash + 1) : 0;
        return true;
    }
    if (!restart(download, error))
        return false;
    return fail(error, ECONNRESET, "the server sent another part than was asked for");
}

static bool begin_whole(Download *download, const HttpReply *reply, GError **error)
{
    download->total = number_or_zero(http_header(reply, "content-length"));
    if (!restart(download, error))
        return false;
    const char *tag = http_header(reply, "etag");
    bool is_strong = tag && *tag == '"'; /* If-Range takes no weak tag */
    const char *version = is_strong ? tag : http_header(reply, "last-modified");
    return !version || file_replace(download->version_file, version, 0666, error);
}

static bool begin_body(Download *download, const HttpReply *reply, GError **error)
{
    download->body_has_begun = true;
    download->began_at = g_get_monotonic_time();
    bool ok = reply->status == PARTIAL_CONTENT ? begin_rest(download, reply, error)
                                               : begin_whole(download, reply, error);
    download->size_at_start = download->size;
    return ok;
}

static void show_progress(Download *download)
{
    int64_t now = g_get_monotonic_time();
    if (now - download->shown_at < PROGRESS_GAP_US)
        return;
    download->shown_at = now;
    double size = (double)download->size;
    double total = (double)download->total;
    if (download->total <= 0) {
        step_progress(download->step, "%.1f MiB", size / MIB);
        return;
    }
    double elapsed_s = (double)MAX(PROGRESS_GAP_US, now - download->began_at) / G_USEC_PER_SEC;
    double bytes_per_s = (size - (double)download->size_at_start) / elapsed_s;
    g_autofree char *left = text_duration(CLAMP((total - size) / bytes_per_s, 0, G_MAXINT));
    step_progress(download->step, "%.1f of %.1f MiB (%.0f%%), about %s left", size / MIB,
                  total / MIB, 100 * size / total, left);
}

static bool receive(const HttpReply *reply, const char *bytes, size_t size, void *data,
                    GError **error)
{
    Download *download = data;
    if (!download->body_has_begun && !begin_body(download, reply, error))
        return false;
    if (!fd_write(download->fd, bytes, size))
        return fail_errno(error, "cannot write %s", download->partial);
    download->size += (int64_t)size;
    show_progress(download);
    return true;
}

/* These ask for the rest of the file, if the server still has the same version. */
static List *headers_to_resume(const Download *download)
{
    List *headers = list_new();
    g_autofree char *version = file_read_value(download->version_file);
    if (download->size && version) {
        list_addf(headers, "Range: bytes=%" G_GINT64_FORMAT "-", download->size);
        list_addf(headers, "If-Range: %s", version);
    }
    return headers;
}

static int errno_of_status(int status)
{
    if (status == NOT_FOUND)
        return ENOENT;
    return status == RANGE_REFUSED || status >= SERVER_ERROR ? ECONNRESET : EPROTO;
}

static bool try_once(Download *download, GError **error)
{
    g_autofree char *stall = workspace_getenv(download->step->plan->ws, STALL_VARIABLE);
    g_autoptr(List) headers = headers_to_resume(download);
    HttpRequest request = {.url = download->url,
                           .headers = list_words(headers),
                           .receive = receive,
                           .data = download,
                           .stall_s = (int)CLAMP(number_or_zero(stall), 0, 86400),
                           .follows_redirects = true,
                           .reads_netrc = true};
    download->body_has_begun = false;
    g_autoptr(HttpReply) reply = http_send(&request, error);
    if (!reply)
        return false;
    if (reply->status == RANGE_REFUSED && !restart(download, error))
        return false;
    g_autofree char *shown = http_shown_url(download->url);
    if (!http_is_success(reply))
        return fail(error, errno_of_status(reply->status), "%s: the server answered %d", shown,
                    reply->status);
    if (!download->body_has_begun || download->size < download->total)
        return fail(error, ECONNRESET, "%s: the server sent less than the whole file", shown);
    return true;
}

static bool keep_trying(Download *download, GError **error)
{
    int64_t furthest = download->size;
    int futile = 0;
    for (;;) {
        g_autoptr(GError) cause = NULL;
        if (try_once(download, &cause))
            return true;
        futile = download->size > furthest ? 0 : futile + 1;
        furthest = MAX(furthest, download->size);
        bool may_pass = cause->code == ECONNRESET || cause->code == ETIMEDOUT;
        if (futile == MOST_FUTILE_TRIES || !may_pass)
            return fail_with(error, &cause);
        step_log(download->step, "# %s; trying again", cause->message);
        if (!step_poll(NULL, 0, futile * PAUSE_MS, error))
            return false;
    }
}

static bool finish(const Download *download, const char *path, GError **error)
{
    if (fsync(download->fd) != 0 || rename(download->partial, path) != 0)
        return fail_errno(error, "cannot write %s", path);
    return true;
}

bool http_download(Step *step, const char *url, const char *path, GError **error)
{
    g_autofree char *partial = g_strconcat(path, ".part", NULL);
    g_autofree char *version_file = g_strconcat(path, ".version", NULL);
    if (!directory_make_parent(path, error))
        return false;
    g_auto(Fd) fd = open(partial, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail_errno(error, "cannot create %s", partial);
    Download download = {.step = step,
                         .url = url,
                         .partial = partial,
                         .version_file = version_file,
                         .fd = fd,
                         .size = lseek(fd, 0, SEEK_END)};
    bool whole = keep_trying(&download, error) && finish(&download, path, error);
    bool can_be_resumed = !whole && download.size && file_exists(version_file);
    if (!can_be_resumed) {
        unlink(partial);
        unlink(version_file);
    }
    return whole;
}
