/* Ray's Jobs REST API. The token goes into one header and nowhere else: it is also taken out of
 * whatever Ray says.
 *
 * Errors: EACCES for the token, ENOENT for what Ray does not know, EINVAL for a request that it
 * refuses, and those for which ray_may_recover() holds. */
#pragma once

#include "core/base/json.h"
#include "core/op/workspace.h"

typedef struct {
    char *address;
    char *token;   /* or NULL */
    List *headers; /* those of $RAY_JOB_HEADERS */
    bool withholds_token;
    int patience_s; /* how long a request bears silence */
} Ray;

typedef struct {
    char *id;
    char *ip;
    Json *resources; /* the total of each, by name */
} RayNode;

/* What a job holds of its node while it runs. */
typedef struct {
    double cpus;
    const char *resource; /* or NULL */
    double amount;        /* of that resource */
} RayNeeds;

/* What is NULL is left out. */
typedef struct {
    const char *id;          /* chosen here, so that the job exists once even if replies are lost */
    const char *entrypoint;  /* a shell command */
    const char *working_dir; /* the URI of a package */
    Words py_modules;        /* likewise */
    Json *env_vars;
    Json *metadata;
    const RayNeeds *needs;
} RaySubmission;

typedef enum {
    RAY_JOB_UNKNOWN,
    RAY_JOB_PENDING,
    RAY_JOB_RUNNING,
    RAY_JOB_SUCCEEDED,
    RAY_JOB_FAILED,
    RAY_JOB_STOPPED,
    RAY_JOB_STATUSES
} RayJobStatus;

/* What Ray has not said is NULL or 0. */
typedef struct {
    RayJobStatus status;
    char *message;
    char *error_type;
    int64_t exit_code;
    char *node_id;
    char *agent_address; /* a URL on that node */
    double cpus;
} RayJob;

/* The URL of the dashboard, from that or from `[ray://]HOST[:PORT]`. */
char *ray_parse_address(const char *text, GError **error);
bool ray_is_loopback(const char *host);

/* Where Ray's own programs look for the token, unless $RAY_AUTH_TOKEN holds it. */
char *ray_token_path(const Workspace *ws);

/* Reads the token and the headers, and sends nothing. */
Ray *ray_open(const Workspace *ws, const char *address, bool withholds_token, GError **error);
void ray_free(Ray *ray);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ray, ray_free)

void ray_hide_token(const Ray *ray, GString *text);

bool ray_may_recover(const GError *error); /* no answer, or a fault of the server's */

char *ray_version(Ray *ray, GError **error);
GPtrArray *ray_nodes(Ray *ray, GError **error); /* a RayNode for each that is alive */
double ray_node_amount(const RayNode *node, const char *resource);

/* The variables in `names` and in $MERLINFS_RAY_ENV, as a job's `env_vars`. */
Json *ray_variables(const Workspace *ws, Words names, GError **error);

bool ray_submit(Ray *ray, const RaySubmission *submission, GError **error);

RayJob *ray_job(Ray *ray, const char *id, GError **error);
void ray_job_free(RayJob *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RayJob, ray_job_free)

bool ray_job_has_ended(const RayJob *job);
char *ray_job_log(Ray *ray, const char *id, GError **error);
bool ray_job_stop(Ray *ray, const char *id, bool *was_running, GError **error);

/* Finding a package also makes Ray keep it for some more minutes. */
bool ray_has_package(Ray *ray, const char *name, bool *has, GError **error);
bool ray_put_package(Ray *ray, const char *name, const char *zip, GError **error);

/* Files in a node's log directory, which is the only way back from a job that Ray offers. */
bool ray_check_serves_files(Ray *ray, GError **error);
List *ray_node_files(Ray *ray, const char *node, const char *glob, GError **error);
bool ray_node_download(Ray *ray, const char *node, const char *name, const char *to,
                       GError **error);
