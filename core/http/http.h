/* One HTTP or HTTPS request, from start to end. Inside a step it ends when the job is stopped.
 * Proxies and certificates are the environment's, as for curl. */
#pragma once

#include "core/base/list.h"

#define HTTP_BODY_LIMIT (256 << 20) /* of a reply kept in memory */

typedef struct {
    int status;
    GHashTable *headers; /* by lower-case name */
    GString *body;       /* empty if it went to `reply_file` or `receive` */
} HttpReply;

typedef struct {
    const char *url;
    const char *method; /* if NULL: POST with a body, else GET */
    Words headers;      /* "Name: value" */

    const char *body;
    size_t body_size;      /* 0 for a string */
    const char *body_file; /* instead of `body` */

    /* Either takes the body of a 2xx reply. The file is replaced only by a whole one. */
    const char *reply_file;
    bool (*receive)(const HttpReply *reply, const char *bytes, size_t size, void *data,
                    GError **error);
    void *data;

    double timeout_s; /* for all of it; 0 is no limit */
    int stall_s;      /* to connect, and between bytes; 60 if 0 */
    bool follows_redirects;
    bool reads_netrc;
    bool direct; /* ignores any proxy */
} HttpRequest;

/* Any status is a reply. Without one it fails: ECONNREFUSED (nothing was sent), ETIMEDOUT,
 * ECONNRESET (cut short), ECANCELED, EPROTO (the address, TLS or redirects), or a file's errno. */
HttpReply *http_send(const HttpRequest *request, GError **error);

bool http_is_success(const HttpReply *reply);
const char *http_header(const HttpReply *reply, const char *lower_case_name);
void http_reply_free(HttpReply *reply);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpReply, http_reply_free)

/* The URL without any user and password, for messages. */
char *http_shown_url(const char *url);

/* The module on libcurl, for http_send(). It ignores `reply_file`. */
typedef struct {
    bool (*send)(const HttpRequest *request, HttpReply *reply, GError **error);
} HttpModule;

extern const HttpModule http_module;
