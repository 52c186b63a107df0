#include "core/http/http.h"

#include "core/base/atomic_file.h"
#include "core/base/module.h"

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
    if (!module)
        return NULL;
    g_autoptr(HttpReply) reply = g_new(HttpReply, 1);
    *reply = (HttpReply){.headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                         .body = g_string_new(NULL)};
    return module->send(request, reply, error) ? g_steal_pointer(&reply) : NULL;
}

static bool write_piece(const HttpReply *reply, const char *bytes, size_t size, void *file,
                        GError **error)
{
    return atomic_file_write(file, bytes, size, error);
}

static HttpReply *exchange_to_file(HttpRequest request, GError **error)
{
    g_autoptr(AtomicFile) file = atomic_file_open(request.reply_file, 0666, error);
    if (!file)
        return NULL;
    request.receive = write_piece;
    request.data = file;
    g_autoptr(HttpReply) reply = exchange(&request, error);
    if (!reply)
        return NULL;
    if (http_is_success(reply) && !atomic_file_commit(file, ATOMIC_UNSYNCED, error))
        return NULL;
    return g_steal_pointer(&reply);
}

HttpReply *http_send(const HttpRequest *request, GError **error)
{
    return request->reply_file ? exchange_to_file(*request, error) : exchange(request, error);
}
