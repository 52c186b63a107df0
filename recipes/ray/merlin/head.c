#include "recipes/ray/merlin/head.h"

#include "core/base/processes.h"
#include "core/ray/cipher.h"
#include "core/ray/client.h"
#include "recipes/ray/merlin/state.h"
#include "recipes/ray/protocol/node.h"

#define RESOURCES_VARIABLE "RAY_OVERRIDE_RESOURCES"
#define STOP_GRACE_MS 5000

char *head_tag(const Args *args)
{
    return ray_state_path(args, "cluster");
}

bool head_stop(const Args *args)
{
    g_autofree char *tag = head_tag(args);
    return processes_end(tag, 0, STOP_GRACE_MS);
}

static bool make_token(const Workspace *ws, GError **error)
{
    g_autofree char *given = workspace_getenv(ws, "RAY_AUTH_TOKEN");
    g_autofree char *path = ray_token_path(ws);
    if (given || file_exists(path))
        return true;
    g_autofree char *token = cipher_random_hex(64);
    return directory_make_parent(path, error) &&
           file_create(path, token, strlen(token), 0600, error);
}

/* As it starts, Ray asks the clouds' metadata services where it runs, unless this file tells it. It
 * is not left there, since Ray Tune would take it for a cluster of many machines. NULL if the user
 * has one. */
static char *create_bootstrap_file(const Workspace *ws)
{
    static const char text[] = "provider: {type: local}\n";
    g_autofree char *path = workspace_home_path(ws, "ray_bootstrap_config.yaml");
    return file_create(path, text, strlen(text), 0600, NULL) ? g_steal_pointer(&path) : NULL;
}

/* Ray trades 127.0.0.1 for an outer address unless its clusters of several machines are off. With
 * reporting off it still reports that, unless the URL is none. */
static void add_settings_of_ray(List *env, const Workspace *ws)
{
    g_autofree char *report_to = workspace_getenv(ws, "RAY_USAGE_STATS_REPORT_URL");
    list_add_all(env, WORDS("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS", "RAY_AUTH_MODE=token",
                            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0", "RAY_USAGE_STATS_ENABLED=0"));
    if (!report_to)
        list_add(env, "RAY_USAGE_STATS_REPORT_URL=nowhere");
}

/* The cluster's one node has this program, and this workspace with its build trees, checkouts and
 * devices. */
static void add_settings_of_node(List *env, const Workspace *ws)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    if (program && file_is_program(program))
        list_addf(env, NODE_PROGRAM_VARIABLE "=%s", program);
    list_addf(env, "MERLIN_ROOT=%s", ws->root);
    list_addf(env, "MERLINFS_STATE=%s", ws->state);

    g_autofree char *own = workspace_getenv(ws, RESOURCES_VARIABLE);
    g_autoptr(Json) wanted = json_loads(own ? own : "{}", 0, NULL);
    g_autoptr(Json) resources = json_pack("{si}", NODE_ANY_RESOURCE, 1);
    json_object_update(resources, wanted);
    g_autoptr(GString) setting = g_string_new(RESOURCES_VARIABLE "=");
    json_append(setting, resources, JSON_COMPACT);
    list_add(env, g_strchomp(setting->str));
}

/* Ray opens its directories to everyone, so only the umask keeps its logs and packages private. */
bool head_start(Step *step, GError **error)
{
    const Workspace *ws = step->plan->ws;
    g_autofree char *tag = head_tag(step->plan->args);
    g_autoptr(List) env = list_new();
    list_addf(env, JOB_TAG_VARIABLE "=%s", tag);
    add_settings_of_ray(env, ws);
    add_settings_of_node(env, ws);
    head_stop(step->plan->args); /* whatever is left of an earlier head */
    g_autofree char *bootstrap_file = create_bootstrap_file(ws);
    mode_t mask = umask(S_IRWXG | S_IRWXO);
    bool ok = make_token(ws, error) && step_spawn(step, &(Spawn){.env = list_words(env)}, error);
    umask(mask);
    if (bootstrap_file)
        unlink(bootstrap_file);
    return ok;
}
