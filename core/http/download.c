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

typedef struct {
    Step *step;
    const char *url;
    char *partial;
    char *validator; /* a file with what the server calls that version */
    Fd fd;
    int64_t size; /* so far */

    /* Of this try. */
    bool receives;
    int64_t total; /* 0 if unknown */
    int64_t began_at, began_with, shown_at;
} Download;

static int64_t number(const char *text)
{
    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

static bool restart(Download *download, GError **error)
{
    download->size = 0;
    return (ftruncate(download->fd, 0) == 0 && fsync(download->fd) == 0 &&
            file_remove_tree(download->validator, NULL)) ||
           fail_errno(error, "cannot write %s", download->partial);
}

static bool begin_body(Download *download, const HttpReply *reply, GError **error)
{
    download->receives = true;
    download->began_at = g_get_monotonic_time();
    if (reply->status == 206) {
        const char *range = http_header(reply, "content-range");
        download->total = range && strchr(range, '/') ? number(strchr(range, '/') + 1) : 0;
        download->began_with = download->size;
        step_log(download->step, "# going on from byte %" G_GINT64_FORMAT, download->size);
        return (range && number(strchr(range, ' ')) == download->size) ||
               (restart(download, error) &&
                fail(error, ECONNRESET, "the server sent another part than was asked for"));
    }
    const char *tag = http_header(reply, "etag");
    const char *version = tag && *tag == '"' ? tag : http_header(reply, "last-modified");
    download->total = number(http_header(reply, "content-length"));
    download->began_with = 0;
    return restart(download, error) &&
           (!version || file_replace(download->validator, version, 0666, error));
}

static void show_progress(Download *download)
{
    int64_t now = g_get_monotonic_time();
    if (now - download->shown_at < PROGRESS_GAP_US)
        return;
    download->shown_at = now;
    double pace = (double)(download->size - download->began_with) * G_USEC_PER_SEC /
                  (double)MAX(PROGRESS_GAP_US, now - download->began_at);
    g_autofree char *left =
        text_duration(CLAMP((double)(download->total - download->size) / pace, 0, G_MAXINT));
    if (download->total > 0)
        step_progress(download->step, "%.1f of %.1f MiB (%.0f%%), about %s left",
                      (double)download->size / MIB, (double)download->total / MIB,
                      100 * (double)download->size / (double)download->total, left);
    else
        step_progress(download->step, "%.1f MiB", (double)download->size / MIB);
}

static bool receive(const HttpReply *reply, const char *bytes, size_t size, void *data,
                    GError **error)
{
    Download *download = data;
    if (!download->receives && !begin_body(download, reply, error))
        return false;
    if (!fd_write(download->fd, bytes, size))
        return fail_errno(error, "cannot write %s", download->partial);
    download->size += (int64_t)size;
    show_progress(download);
    return true;
}

/* ECONNRESET and ETIMEDOUT are worth another try. */
static bool try_once(Download *download, GError **error)
{
    g_autofree char *version = download->size ? file_read_value(download->validator) : NULL;
    g_autofree char *stall = workspace_getenv(download->step->plan->ws, STALL_VARIABLE);
    g_autofree char *shown = http_shown_url(download->url);
    g_autoptr(List) headers = list_new();
    if (version) {
        list_addf(headers, "Range: bytes=%" G_GINT64_FORMAT "-", download->size);
        list_addf(headers, "If-Range: %s", version);
    }
    download->receives = false;
    g_autoptr(HttpReply) reply =
        http_send(&(HttpRequest){download->url, .headers = list_words(headers), .receive = receive,
                                 .data = download, .stall_s = (int)CLAMP(number(stall), 0, 86400),
                                 .follows_redirects = true, .reads_netrc = true},
                  error);
    if (!reply || (reply->status == 416 && !restart(download, error)))
        return false;
    if (!http_is_success(reply))
        return fail(error,
                    reply->status == 404                           ? ENOENT
                    : reply->status == 416 || reply->status >= 500 ? ECONNRESET
                                                                   : EPROTO,
                    "%s: the server answered %d", shown, reply->status);
    return (download->receives && download->size >= download->total) ||
           fail(error, ECONNRESET, "%s: the server sent less than the whole file", shown);
}

static bool keep_trying(Download *download, GError **error)
{
    int64_t furthest = download->size;
    for (int futile = 0;;) {
        g_autoptr(GError) cause = NULL;
        if (try_once(download, &cause))
            return true;
        futile = download->size > furthest ? 0 : futile + 1;
        furthest = MAX(furthest, download->size);
        if (futile == MOST_FUTILE_TRIES || (cause->code != ECONNRESET && cause->code != ETIMEDOUT))
            return fail_with(error, &cause);
        step_log(download->step, "# %s; trying again", cause->message);
        if (!step_poll(NULL, 0, futile * PAUSE_MS, error))
            return false;
    }
}

bool http_download(Step *step, const char *url, const char *path, GError **error)
{
    g_autofree char *partial = g_strconcat(path, ".part", NULL);
    g_autofree char *validator = g_strconcat(path, ".version", NULL);
    if (!directory_make_parent(path, error))
        return false;
    g_auto(Fd) fd = open(partial, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail_errno(error, "cannot create %s", partial);
    Download download = {step, url, partial, validator, fd, lseek(fd, 0, SEEK_END)};
    bool whole = keep_trying(&download, error) && ((fsync(fd) == 0 && rename(partial, path) == 0) ||
                                                   fail_errno(error, "cannot write %s", path));
    if (whole || !download.size || !file_exists(validator)) {
        unlink(partial);
        unlink(validator);
    }
    return whole;
}
