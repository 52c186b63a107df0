#include "core/ray/client.h"

#include "core/base/text.h"
#include "core/http/http.h"

#define DASHBOARD_PORT 8265
#define PATIENCE_S 30
#define SUBMIT_TRIES 3
#define SHORTEST_SECRET 8    /* hiding less would garble replies */
#define LEAST_VERSION "2.35" /* an older one mixes marks into the files that it serves */
#define HEADERS_VARIABLE "RAY_JOB_HEADERS"
#define TOKEN_VARIABLE "RAY_AUTH_TOKEN"
#define TOKEN_SOURCES "$" TOKEN_VARIABLE ", the file $RAY_AUTH_TOKEN_PATH, or ~/.ray/auth_token"

static GUri *parse_uri(const char *text)
{
    g_autofree char *clean = text_clean_line(text);
    if (strpbrk(clean, " \t@?#"))
        return NULL;
    g_autofree char *whole = g_strconcat(strstr(clean, "://") ? "" : "ray://", clean, NULL);
    g_autoptr(GUri) uri = g_uri_parse(whole, G_URI_FLAGS_ENCODED, NULL);
    if (!uri)
        return NULL;
    const char *host = g_uri_get_host(uri);
    if (!host || !*host || !g_strv_contains(WORDS("http", "https", "ray"), g_uri_get_scheme(uri)))
        return NULL;
    return g_steal_pointer(&uri);
}

/* Without http:// or https://, a port is that of one of Ray's other protocols, so the dashboard is
 * taken to be on its usual one. */
char *ray_parse_address(const char *text, GError **error)
{
    g_autoptr(GUri) uri = parse_uri(text);
    if (!uri) {
        fail(error, EINVAL,
             "the address of a Ray cluster is that of its dashboard, such as http://head:8265, "
             "with no user, password or query");
        return NULL;
    }
    bool is_web = !streq(g_uri_get_scheme(uri), "ray");
    const char *scheme = is_web ? g_uri_get_scheme(uri) : "http";
    int port = is_web ? g_uri_get_port(uri) : DASHBOARD_PORT;
    char *address = g_uri_join(G_URI_FLAGS_ENCODED, scheme, NULL, g_uri_get_host(uri), port,
                               g_uri_get_path(uri), NULL, NULL);
    while (g_str_has_suffix(address, "/"))
        address[strlen(address) - 1] = '\0';
    return address;
}

bool ray_is_loopback(const char *host)
{
    return streq(host, "localhost") || streq(host, "::1") ||
           (g_str_has_prefix(host, "127.") && g_hostname_is_ip_address(host));
}

char *ray_token_path(const Workspace *ws)
{
    g_autofree char *named = workspace_getenv(ws, "RAY_AUTH_TOKEN_PATH");
    return named ? g_canonicalize_filename(named, ws->root)
                 : workspace_home_path(ws, ".ray/auth_token");
}

static bool read_token(Ray *ray, const Workspace *ws, GError **error)
{
    g_autofree char *path = ray_token_path(ws);
    g_autofree char *given = workspace_getenv(ws, TOKEN_VARIABLE);
    g_autofree char *saved = given ? g_strdup(given) : file_read_value(path);
    g_autofree char *token = text_clean_line(saved ? saved : "");
    if (strpbrk(token, "\n\r"))
        return fail(error, EACCES, "the Ray token in %s has several lines; leave only the token",
                    given ? "$" TOKEN_VARIABLE : path);
    if (*token)
        ray->token = g_steal_pointer(&token);
    return true;
}

/* The variable may hold a secret, so the message quotes none of it. */
static bool fail_headers(GError **error)
{
    return fail(error, EINVAL,
                "$" HEADERS_VARIABLE " must be a JSON object of one-line strings, such as "
                "{\"Name\": \"value\"}");
}

static bool read_headers(Ray *ray, const Workspace *ws, GError **error)
{
    g_autofree char *setting = workspace_getenv(ws, HEADERS_VARIABLE);
    g_autoptr(Json) headers = json_loads(setting ? setting : "{}", 0, NULL);
    if (!json_is_object(headers))
        return fail_headers(error);
    const char *name = NULL;
    Json *value = NULL;
    json_object_foreach (headers, name, value) {
        const char *text = json_string_value(value);
        if (!text || strpbrk(name, "\r\n:") || strpbrk(text, "\r\n"))
            return fail_headers(error);
        list_addf(ray->headers, "%s: %s", name, text);
        if (g_ascii_strcasecmp(name, "Authorization") == 0)
            g_clear_pointer(&ray->token, g_free);
    }
    return true;
}

Ray *ray_open(const Workspace *ws, const char *address, bool withholds_token, GError **error)
{
    g_autoptr(Ray) ray = g_new(Ray, 1);
    *ray = (Ray){.address = ray_parse_address(address, error),
                 .headers = list_new(),
                 .withholds_token = withholds_token,
                 .patience_s = PATIENCE_S};
    if (!ray->address)
        return NULL;
    if (!withholds_token && !read_token(ray, ws, error))
        return NULL;
    return read_headers(ray, ws, error) ? g_steal_pointer(&ray) : NULL;
}

void ray_free(Ray *ray)
{
    g_ptr_array_unref(ray->headers);
    g_free(ray->address);
    g_free(ray->token);
    g_free(ray);
}

void ray_hide_token(const Ray *ray, GString *text)
{
    if (ray->token && strlen(ray->token) >= SHORTEST_SECRET)
        g_string_replace(text, ray->token, "[token]", 0);
}

bool ray_may_recover(const GError *error)
{
    return error->code == ECONNREFUSED || error->code == ETIMEDOUT || error->code == ECONNRESET ||
           error->code == EIO;
}

/* Most of Ray's error replies are tracebacks, which end with the cause. */
static char *last_line(GString *body)
{
    const char *newline = strrchr(g_strchomp(body->str), '\n');
    return text_one_line(newline ? newline + 1 : body->str, 400);
}

static int errno_of_status(int status)
{
    if (status == 404)
        return ENOENT;
    bool may_pass = status >= 500 || status == 429;
    return may_pass ? EIO : EINVAL;
}

static bool check_status(const Ray *ray, HttpReply *reply, GError **error)
{
    if (http_is_success(reply))
        return true;
    if (reply->status == 401 && ray->withholds_token)
        return fail(error, EACCES,
                    "the Ray cluster at %s wants a token, and tokens are disabled here; unset "
                    "$RAY_AUTH_MODE",
                    ray->address);
    if (reply->status == 401 || reply->status == 403)
        return fail(error, EACCES, "the Ray cluster at %s %s; put its token into " TOKEN_SOURCES,
                    ray->address, reply->status == 401 ? "wants a token" : "refuses the token");
    g_autofree char *said = last_line(reply->body);
    return fail(error, errno_of_status(reply->status), "the Ray cluster at %s answered %d: %s",
                ray->address, reply->status, said);
}

static HttpReply *send_once(const Ray *ray, HttpRequest request, const char *token, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(ray->address, G_URI_FLAGS_ENCODED, NULL);
    g_autofree char *url = g_strconcat(ray->address, request.url, NULL);
    g_autoptr(List) headers = list_of(list_words(ray->headers));
    list_addf(headers, "Content-Type: application/%s", request.body_file ? "zip" : "json");
    if (token)
        list_addf(headers, "Authorization: Bearer %s", token);
    request.url = url;
    request.headers = list_words(headers);
    request.direct = ray_is_loopback(g_uri_get_host(uri));
    request.stall_s = ray->patience_s;
    g_autoptr(GError) cause = NULL;
    HttpReply *reply = http_send(&request, &cause);
    if (reply)
        return reply;
    if (!ray_may_recover(cause)) {
        fail_with(error, &cause);
        return NULL;
    }
    g_autofree char *subject = g_strconcat(url, ": ", NULL);
    size_t skipped = g_str_has_prefix(cause->message, subject) ? strlen(subject) : 0;
    fail(error, cause->code, "the Ray cluster at %s does not answer: %s", ray->address,
         cause->message + skipped);
    return NULL;
}

/* A cluster that has no token answers 401 to one, so the request is then repeated without. */
static HttpReply *send_with_token_if_wanted(Ray *ray, const HttpRequest *request, GError **error)
{
    HttpReply *reply = send_once(ray, *request, ray->token, error);
    if (!reply || reply->status != 401 || !ray->token)
        return reply;
    http_reply_free(reply);
    reply = send_once(ray, *request, NULL, error);
    if (reply && reply->status != 401)
        g_clear_pointer(&ray->token, g_free);
    return reply;
}

/* `request->url` is a path. */
static HttpReply *call(Ray *ray, const HttpRequest *request, GError **error)
{
    g_autoptr(HttpReply) reply = send_with_token_if_wanted(ray, request, error);
    if (!reply)
        return NULL;
    ray_hide_token(ray, reply->body);
    return check_status(ray, reply, error) ? g_steal_pointer(&reply) : NULL;
}

static Json *call_for_json(Ray *ray, const char *path, const char *body, GError **error)
{
    g_autoptr(HttpReply) reply = call(ray, &(HttpRequest){.url = path, .body = body}, error);
    if (!reply)
        return NULL;
    g_string_replace(reply->body, "\\u0000", "\\u0020", 0); /* a C string cannot hold a NUL */
    Json *value = json_loadb(reply->body->str, reply->body->len, 0, NULL);
    if (!value)
        fail(error, EIO, "the reply from %s is not JSON; is that a Ray dashboard?", ray->address);
    return value;
}

static Json *call_about_job(Ray *ray, const char *id, const char *what, const char *body,
                            GError **error)
{
    g_autofree char *escaped = g_uri_escape_string(id, NULL, FALSE);
    g_autofree char *path = g_strconcat("/api/jobs/", escaped, what, NULL);
    return call_for_json(ray, path, body, error);
}

static char *copy_text(const Json *reply, const char *key)
{
    const char *text = json_get_text(reply, key);
    return g_strdup(text ? text : "");
}

char *ray_version(Ray *ray, GError **error)
{
    g_autoptr(Json) reply = call_for_json(ray, "/api/version", NULL, error);
    return reply ? copy_text(reply, "ray_version") : NULL;
}

static Json *result_of(const Json *reply)
{
    return json_object_get(json_object_get(reply, "data"), "result");
}

static RayNode *node_from_json(const Json *object)
{
    RayNode *node = g_new(RayNode, 1);
    *node = (RayNode){.id = g_strdup(json_get_text(object, "node_id")),
                      .ip = g_strdup(json_get_text(object, "node_ip")),
                      .resources = json_incref(json_object_get(object, "resources_total"))};
    return node;
}

static void node_free(void *data)
{
    RayNode *node = data;
    g_free(node->id);
    g_free(node->ip);
    json_decref(node->resources);
    g_free(node);
}

GPtrArray *ray_nodes(Ray *ray, GError **error)
{
    g_autoptr(Json) reply = call_for_json(ray, "/api/v0/nodes?limit=10000", NULL, error);
    if (!reply)
        return NULL;
    const Json *all = json_object_get(result_of(reply), "result");
    GPtrArray *alive = g_ptr_array_new_with_free_func(node_free);
    for (size_t i = 0; i < json_array_size(all); i++) {
        const Json *node = json_array_get(all, i);
        if (streq(json_get_text(node, "state"), "ALIVE"))
            g_ptr_array_add(alive, node_from_json(node));
    }
    return alive;
}

double ray_node_amount(const RayNode *node, const char *resource)
{
    return json_number_value(json_object_get(node->resources, resource));
}

Json *ray_variables(const Workspace *ws, Words names, GError **error)
{
    g_autofree char *setting = workspace_getenv(ws, "MERLINFS_RAY_ENV");
    g_auto(GStrv) always = g_strsplit_set(setting ? setting : "", ", ", -1);
    g_autoptr(List) all = list_of(names);
    g_autoptr(Json) variables = json_object();
    list_add_all(all, (Words)always);
    FOR_EACH (const char, name, all) {
        if (streq(name, TOKEN_VARIABLE) || strchr(name, '=')) {
            fail(error, EINVAL,
                 "name the variables to send without their values, and never " TOKEN_VARIABLE
                 ": Ray shows them to all its users");
            return NULL;
        }
        g_autofree char *value = workspace_getenv(ws, name);
        if (value)
            json_set_text(variables, name, value);
    }
    return g_steal_pointer(&variables);
}

static GString *submission_text(const RaySubmission *submission)
{
    g_autoptr(Json) environment = json_object();
    json_set_optional_text(environment, "working_dir", submission->working_dir);
    json_set_optional_value(environment, "env_vars", submission->env_vars);
    if (submission->py_modules)
        json_set_words(environment, "py_modules", submission->py_modules);

    g_autoptr(Json) request = json_object();
    json_set_text(request, "submission_id", submission->id);
    json_set_text(request, "entrypoint", submission->entrypoint);
    json_set_optional_value(request, "metadata", submission->metadata);
    if (json_object_size(environment))
        json_set_value(request, "runtime_env", environment);
    const RayNeeds *needs = submission->needs;
    if (needs)
        json_set_real(request, "entrypoint_num_cpus", needs->cpus);
    if (needs && needs->resource)
        json_object_set_new(request, "entrypoint_resources",
                            json_pack("{sf}", needs->resource, needs->amount));

    GString *text = g_string_new(NULL);
    json_append(text, request, JSON_COMPACT);
    return text;
}

static bool knows_job(Ray *ray, const char *id)
{
    g_autoptr(RayJob) job = ray_job(ray, id, NULL);
    return job != NULL;
}

/* Ray refuses an id that it has, so a second try is harmless. That refusal is a 500 like any other,
 * so only asking for the job tells whether a try has worked. */
bool ray_submit(Ray *ray, const RaySubmission *submission, GError **error)
{
    g_autoptr(GString) body = submission_text(submission);
    for (int tries = 1;; tries++) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(Json) reply = call_for_json(ray, "/api/jobs/", body->str, &cause);
        if (reply || (ray_may_recover(cause) && knows_job(ray, submission->id)))
            return true;
        bool was_cut_short = cause->code == ECONNRESET || cause->code == ETIMEDOUT;
        if (!was_cut_short || tries == SUBMIT_TRIES)
            return fail_with(error, &cause);
    }
}

static RayJobStatus parse_status(const char *name)
{
    static const char *const names[RAY_JOB_STATUSES] = {
        [RAY_JOB_PENDING] = "PENDING",     [RAY_JOB_RUNNING] = "RUNNING",
        [RAY_JOB_SUCCEEDED] = "SUCCEEDED", [RAY_JOB_FAILED] = "FAILED",
        [RAY_JOB_STOPPED] = "STOPPED",
    };
    for (RayJobStatus status = RAY_JOB_PENDING; status < RAY_JOB_STATUSES; status++)
        if (streq(name, names[status]))
            return status;
    return RAY_JOB_UNKNOWN;
}

RayJob *ray_job(Ray *ray, const char *id, GError **error)
{
    g_autoptr(Json) reply = call_about_job(ray, id, "", NULL, error);
    if (!reply)
        return NULL;
    RayJob *job = g_new(RayJob, 1);
    *job = (RayJob){
        .status = parse_status(json_get_text(reply, "status")),
        .message = g_strdup(json_get_text(reply, "message")),
        .error_type = g_strdup(json_get_text(reply, "error_type")),
        .exit_code = json_get_int(reply, "driver_exit_code"),
        .node_id = g_strdup(json_get_text(reply, "driver_node_id")),
        .agent_address = g_strdup(json_get_text(reply, "driver_agent_http_address")),
        .cpus = json_number_value(json_object_get(reply, "entrypoint_num_cpus")),
    };
    return job;
}

void ray_job_free(RayJob *job)
{
    g_free(job->message);
    g_free(job->error_type);
    g_free(job->node_id);
    g_free(job->agent_address);
    g_free(job);
}

bool ray_job_has_ended(const RayJob *job)
{
    return job->status == RAY_JOB_SUCCEEDED || job->status == RAY_JOB_FAILED ||
           job->status == RAY_JOB_STOPPED;
}

char *ray_job_log(Ray *ray, const char *id, GError **error)
{
    g_autoptr(Json) reply = call_about_job(ray, id, "/logs", NULL, error);
    return reply ? copy_text(reply, "logs") : NULL;
}

bool ray_job_stop(Ray *ray, const char *id, bool *was_running, GError **error)
{
    g_autoptr(Json) reply = call_about_job(ray, id, "/stop", "{}", error);
    *was_running = json_is_true(json_object_get(reply, "stopped"));
    return reply != NULL;
}

static bool call_about_package(Ray *ray, const char *name, const char *zip, GError **error)
{
    g_autofree char *path = g_strconcat("/api/packages/gcs/", name, NULL);
    HttpRequest request = {.url = path, .method = zip ? "PUT" : "GET", .body_file = zip};
    g_autoptr(HttpReply) reply = call(ray, &request, error);
    return reply != NULL;
}

bool ray_has_package(Ray *ray, const char *name, bool *has, GError **error)
{
    g_autoptr(GError) cause = NULL;
    *has = call_about_package(ray, name, NULL, &cause);
    if (*has || cause->code == ENOENT)
        return true;
    return fail_with(error, &cause);
}

bool ray_put_package(Ray *ray, const char *name, const char *zip, GError **error)
{
    return call_about_package(ray, name, zip, error);
}

bool ray_check_serves_files(Ray *ray, GError **error)
{
    g_autofree char *version = ray_version(ray, error);
    if (!version)
        return false;
    if (strverscmp(version, LEAST_VERSION) >= 0)
        return true;
    return fail(error, ENOTSUP,
                "the cluster at %s runs Ray %.20s, and --on ray needs " LEAST_VERSION
                " or later; upgrade it",
                ray->address, version);
}

static char *log_query(const char *what, const char *node, const char *key, const char *value)
{
    g_autofree char *escaped_node = g_uri_escape_string(node, NULL, FALSE);
    g_autofree char *escaped = g_uri_escape_string(value, NULL, FALSE);
    return g_strdup_printf("/api/v0/logs%s?node_id=%s&%s=%s&lines=-1&timeout=10&format=text", what,
                           escaped_node, key, escaped);
}

List *ray_node_files(Ray *ray, const char *node, const char *glob, GError **error)
{
    g_autofree char *path = log_query("", node, "glob", glob);
    g_autoptr(Json) reply = call_for_json(ray, path, NULL, error);
    if (!reply)
        return NULL;
    List *names = list_new();
    const char *kind = NULL;
    Json *of_kind = NULL;
    json_object_foreach (result_of(reply), kind, of_kind)
        g_ptr_array_extend_and_steal(names, json_to_list(of_kind));
    return names;
}

bool ray_node_download(Ray *ray, const char *node, const char *name, const char *to, GError **error)
{
    g_autofree char *path = log_query("/file", node, "filename", name);
    g_autoptr(HttpReply) reply = call(ray, &(HttpRequest){.url = path, .reply_file = to}, error);
    return reply != NULL;
}
