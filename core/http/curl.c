/* The module "http", which sends one request with libcurl. */
#include "core/http/http.h"
#include "core/plan/step.h"

#include <curl/curl.h>

#define DEFAULT_STALL_S 60
#define MOST_REDIRECTS 10L
#define BUFFER_SIZE (256L << 10)

typedef struct curl_slist Headers;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Headers, curl_slist_free_all)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

typedef struct {
    const HttpRequest *request;
    HttpReply *reply;
    CURL *curl;
    int stall_s;
    curl_off_t moved; /* bytes, both ways */
    int64_t moved_at;
    GError *error; /* why a callback ended it */
    char message[CURL_ERROR_SIZE];
} Exchange;

static size_t on_header(char *bytes, size_t one, size_t size, void *data)
{
    Exchange *exchange = data;
    g_autofree char *line = g_strndup(bytes, size);
    char *colon = strchr(line, ':');
    long status = 0;
    curl_easy_getinfo(exchange->curl, CURLINFO_RESPONSE_CODE, &status);
    exchange->reply->status = (int)status;
    exchange->moved_at = g_get_monotonic_time();
    if (g_str_has_prefix(line, "HTTP/")) /* the reply after a redirect */
        g_hash_table_remove_all(exchange->reply->headers);
    else if (colon)
        g_hash_table_insert(exchange->reply->headers, g_ascii_strdown(line, colon - line),
                            g_strdup(g_strstrip(colon + 1)));
    return size;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *data)
{
    Exchange *exchange = data;
    const HttpRequest *request = exchange->request;
    HttpReply *reply = exchange->reply;
    if (request->receive && http_is_success(reply)) {
        request->receive(reply, bytes, size, request->data, &exchange->error);
    } else {
        g_string_append_len(reply->body, bytes, (gssize)size);
        if (reply->body->len > HTTP_BODY_LIMIT)
            fail(&exchange->error, EFBIG, "the reply is larger than %d MiB", HTTP_BODY_LIMIT >> 20);
    }
    return exchange->error ? CURL_WRITEFUNC_ERROR : size;
}

/* libcurl calls this every second, and after a signal; true ends the request. Its own low-speed
 * limit is an average, which notices a stall late. */
static int on_tick(void *data, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                   curl_off_t sent)
{
    Exchange *exchange = data;
    int64_t now = g_get_monotonic_time();
    if (got + sent != exchange->moved)
        exchange->moved_at = now;
    exchange->moved = got + sent;
    if (exchange->error || !step_poll(NULL, 0, 0, &exchange->error))
        return true;
    if (now - exchange->moved_at > (int64_t)exchange->stall_s * G_USEC_PER_SEC)
        fail(&exchange->error, ETIMEDOUT, "nothing came for %d s", exchange->stall_s);
    return exchange->error != NULL;
}

static void set_connection(CURL *curl, const HttpRequest *request)
{
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "merlinfs/" MERLINFS_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L); /* SIGALRM is the job's clock */
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, BUFFER_SIZE);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(request->timeout_s * 1000));
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, (long)request->follows_redirects);
    curl_easy_setopt(curl, CURLOPT_NETRC,
                     (long)(request->reads_netrc ? CURL_NETRC_OPTIONAL : CURL_NETRC_IGNORED));
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, MOST_REDIRECTS);
    if (g_str_has_prefix(request->url, "https:"))
        curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, "https");
    if (request->direct)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    FOR_EACH_WORD (variable, WORDS("SSL_CERT_FILE", "CURL_CA_BUNDLE"))
        if (g_getenv(variable) && *g_getenv(variable))
            curl_easy_setopt(curl, CURLOPT_CAINFO, g_getenv(variable));
}

static void set_callbacks(CURL *curl, Exchange *exchange)
{
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, exchange->message);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_tick);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, exchange);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

static void set_body(CURL *curl, const HttpRequest *request, FILE *file)
{
    struct stat info;
    if (file && fstat(fileno(file), &info) == 0) {
        curl_easy_setopt(curl, CURLOPT_POST, 1L);
        curl_easy_setopt(curl, CURLOPT_READDATA, file);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)info.st_size);
    } else if (request->body) {
        size_t size = request->body_size ? request->body_size : strlen(request->body);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
    }
    if (streq(request->method, "HEAD"))
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
}

static int errno_of(CURLcode code)
{
    switch (code) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
        return ECONNREFUSED;
    case CURLE_OPERATION_TIMEDOUT:
        return ETIMEDOUT;
    case CURLE_PARTIAL_FILE:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
        return ECONNRESET;
    default:
        return EPROTO;
    }
}

static bool perform(Exchange *exchange, GError **error)
{
    CURLcode code = curl_easy_perform(exchange->curl);
    if (code == CURLE_OK && !exchange->error)
        return true;
    if (!exchange->error)
        fail(&exchange->error, errno_of(code), "%s",
             *exchange->message ? exchange->message : curl_easy_strerror(code));
    g_autofree char *url = http_shown_url(exchange->request->url);
    g_propagate_prefixed_error(error, exchange->error, "%s: ", url);
    return false;
}

static bool send_request(const HttpRequest *request, HttpReply *reply, GError **error)
{
    g_autoptr(FILE) file = request->body_file ? fopen(request->body_file, "re") : NULL;
    if (request->body_file && !file)
        return fail_errno(error, "cannot read %s", request->body_file);
    /* Without an empty Expect, libcurl waits for the server's leave to send a large body. */
    g_autoptr(Headers) headers = curl_slist_append(NULL, "Expect:");
    FOR_EACH_WORD (header, request->headers) {
        if (strpbrk(header, "\r\n"))
            return fail(error, EINVAL, "an HTTP header must be one line");
        headers = curl_slist_append(headers, header);
    }
    g_autoptr(CURL) curl = curl_easy_init();
    if (!curl)
        return fail(error, ENOMEM, "libcurl does not start");
    Exchange exchange = {.request = request,
                         .reply = reply,
                         .curl = curl,
                         .stall_s = request->stall_s ? request->stall_s : DEFAULT_STALL_S,
                         .moved_at = g_get_monotonic_time()};
    set_connection(curl, request);
    set_callbacks(curl, &exchange);
    set_body(curl, request, file);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    return perform(&exchange, error);
}

const HttpModule http_module = {.send = send_request};
