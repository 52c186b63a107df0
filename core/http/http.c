#include "core/http/http.h"

#include "core/base/files.h"
#include "core/base/module.h"

#include <stdio.h>

typedef struct {
    const char *path;
    int fd;
} ReplyFile;

bool http_is_success(const HttpReply *reply)
{
    return reply->status / 100 == 2;
}

const char *http_header(const HttpReply *reply, const char *lower_case_name)
{
    return g_hash_table_lookup(reply->headers, lower_case_name);
}

void http_reply_free(HttpReply *reply)
{
    g_hash_table_unref(reply->headers);
    g_string_free(reply->body, TRUE);
    g_free(reply);
}

char *http_shown_url(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    const char *host = scheme_end ? scheme_end + 3 : url;
    const char *at = memrchr(host, '@', strcspn(host, "/?#"));
    return g_strdup_printf("%.*s%s", (int)(host - url), url, at ? at + 1 : host);
}

static HttpReply *exchange(const HttpRequest *request, GError **error)
{
    const HttpModule *module = module_load("http", error);
    g_autoptr(HttpReply) reply = g_new(HttpReply, 1);
    *reply = (HttpReply){0, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                         g_string_new(NULL)};
    return module && module->send(request, reply, error) ? g_steal_pointer(&reply) : NULL;
}

static bool write_piece(const HttpReply *reply, const char *bytes, size_t size, void *data,
                        GError **error)
{
    const ReplyFile *file = data;
    return fd_write(file->fd, bytes, size) || fail_errno(error, "cannot write %s", file->path);
}

static HttpReply *exchange_to_file(HttpRequest request, GError **error)
{
    g_autofree char *temporary = g_strconcat(request.reply_file, ".XXXXXX", NULL);
    g_auto(Fd) fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0) {
        fail_errno(error, "cannot create %s", request.reply_file);
        return NULL;
    }
    request.receive = write_piece;
    request.data = &(ReplyFile){request.reply_file, fd};
    HttpReply *reply = exchange(&request, error);
    if (reply && http_is_success(reply) && rename(temporary, request.reply_file) != 0) {
        fail_errno(error, "cannot write %s", request.reply_file);
        g_clear_pointer(&reply, http_reply_free);
    }
    unlink(temporary);
    return reply;
}

HttpReply *http_send(const HttpRequest *request, GError **error)
{
    return request->reply_file ? exchange_to_file(*request, error) : exchange(request, error);
}
