#include "core/ray/cluster.h"

#include "core/base/processes.h"
#include "core/base/text.h"
#include "core/plan/step.h"

#define RECORD "cluster/bootstrap.json"
#define OURS "merlin-raycp"
#define RESOURCES_VARIABLE "RAY_OVERRIDE_RESOURCES"
#define STOP_GRACE_MS 5000
#define PROBE_PATIENCE_S 5
#define NO_RAY "ray is not on PATH; install it with `pip install 'ray[default]'`"
#define FIELDS                                                                              \
    WORDS("Cluster", "cluster_name", "Status", "status", "Address", "address", "Dashboard", \
          "dashboard_url", "Message", "message")

static Json *new_record(const char *address, const char *manager, const char *status)
{
    return json_pack("{ss ss so so ss ss sn}", "cluster_name",
                     streq(manager, OURS) ? "merlin-local" : "external", "status", status,
                     "address", json_text(address), "dashboard_url", json_text(address),
                     "managed_by", manager, "namespace", "merlin", "started_at");
}

static Json *read_record(const Args *args, GError **error)
{
    g_autofree char *path = ray_state_path(args, RECORD);
    g_autofree char *program = workspace_find_program(args->ws, "ray");
    return file_exists(path)
               ? ray_state_read(path, error)
               : new_record(CLUSTER_DEFAULT_ADDRESS, OURS, program ? "not_started" : "unavailable");
}

static bool is_active(const Json *record)
{
    return streq(json_get_text(record, "status"), "active") && json_get_text(record, "address");
}

static bool is_our_head(const Json *record)
{
    return is_active(record) && streq(json_get_text(record, "managed_by"), OURS);
}

static Json *current_record(const Args *args, GError **error)
{
    g_autofree char *preferred = workspace_getenv(args->ws, "RAY_API_SERVER_ADDRESS");
    const char *variable = preferred ? "RAY_API_SERVER_ADDRESS" : "RAY_ADDRESS";
    g_autofree char *named = workspace_getenv(args->ws, variable);
    if (!named || streq(named, "auto") || streq(named, "local"))
        return read_record(args, error);
    g_autofree char *address = ray_parse_address(named, error);
    if (address)
        return new_record(address, "user", "active");
    g_prefix_error(error, "$%s: ", variable);
    return NULL;
}

/* The head that start-local starts has a token, whatever the variable says. */
static bool withholds_token(const Args *args, const char *address)
{
    g_autofree char *mode = workspace_getenv(args->ws, "RAY_AUTH_MODE");
    if (!mode || g_ascii_strcasecmp(mode, "disabled") != 0)
        return false;
    g_autoptr(Json) record = read_record(args, NULL);
    return !is_our_head(record) || !streq(json_get_text(record, "address"), address);
}

Ray *cluster_open_at(const Args *args, const char *address, GError **error)
{
    return ray_open(args->ws, address, withholds_token(args, address), error);
}

Ray *cluster_open(const Args *args, GError **error)
{
    g_autoptr(Json) record = current_record(args, error);
    if (record && !is_active(record))
        fail(error, ENODEV,
             "there is no Ray cluster; start one with `merlinfs ray cluster start-local`, or name "
             "one with `merlinfs ray cluster connect ADDRESS` or $RAY_ADDRESS");
    return is_active(record) ? cluster_open_at(args, json_get_text(record, "address"), error)
                             : NULL;
}

static bool save(const Args *args, Json *record, const char *status, const char *message,
                 GString *out, GError **error)
{
    g_autofree char *path = ray_state_path(args, RECORD);
    if (!ray_state_update(path, record, status, message, error))
        return false;
    ray_state_show(out, record, FIELDS);
    return true;
}

static void show_node(const Json *node, GString *out)
{
    g_string_append_printf(out, "Node: %s CPU=%g", json_get_text(node, "node_ip"),
                           ray_node_amount(node, "CPU"));
    const char *name = NULL;
    Json *amount = NULL;
    json_object_foreach (json_object_get(node, "resources_total"), name, amount)
        if (!streq(name, "CPU") && !strstr(name, "memory") && !g_str_has_prefix(name, "node:"))
            g_string_append_printf(out, " %s=%g", name, json_number_value(amount));
    g_string_append_c(out, '\n');
}

/* Appends the version and the nodes to `out`, if that is set. */
static bool probe(const Args *args, const char *address, GString *out, GError **error)
{
    g_autoptr(Ray) ray = cluster_open_at(args, address, error);
    if (ray)
        ray->patience_s = PROBE_PATIENCE_S;
    g_autofree char *version = ray ? ray_version(ray, error) : NULL;
    g_autoptr(Json) nodes = version && out ? ray_nodes(ray, NULL) : NULL;
    if (version && out)
        g_string_append_printf(out, "Ray: %s\n", version);
    for (size_t i = 0; out && i < json_array_size(nodes); i++)
        show_node(json_array_get(nodes, i), out);
    return version != NULL;
}

static bool show_status(const Args *args, GString *out, GError **error)
{
    g_autoptr(Json) record = current_record(args, error);
    g_autoptr(GString) details = g_string_new(NULL);
    g_autoptr(GError) cause = NULL;
    if (is_active(record) && args->ws->mount_point) {
        json_set_text(record, "message", "as recorded; `merlinfs ray cluster status` asks it");
    } else if (is_active(record) &&
               !probe(args, json_get_text(record, "address"), details, &cause)) {
        json_set_text(record, "status", cause->code == EACCES ? "unauthorized" : "unreachable");
        json_set_text(record, "message", cause->message);
    }
    ray_state_show(out, record, FIELDS);
    g_string_append(out, details->str);
    return record != NULL;
}

/* What the processes of our head carry, in place of the tag of the job that started them. */
static char *head_tag(const Args *args)
{
    return ray_state_path(args, "cluster");
}

/* One that is too busy to answer, or has another token, is up too; `doubt` then says so. */
static bool is_our_head_up(const Args *args, const Json *record, GError **doubt)
{
    g_autoptr(GError) cause = NULL;
    if (!is_our_head(record))
        return false;
    if (probe(args, json_get_text(record, "address"), NULL, &cause))
        return true;
    if (cause->code == ECONNREFUSED)
        return false;
    fail(doubt, EBUSY, "%s; to start anew, first run `merlinfs ray cluster stop`", cause->message);
    return true;
}

static bool connect_to(const Args *args, GString *out, GError **error)
{
    g_autofree char *address = ray_parse_address(arg_text(args, "address"), error);
    g_autoptr(GString) details = g_string_new(NULL);
    if (address && ray_only_pretends(args, out))
        return true;
    if (!address || !probe(args, address, details, error))
        return false;
    g_autoptr(Json) before = read_record(args, NULL);
    if (is_our_head_up(args, before, NULL))
        return fail(error, EBUSY,
                    "the local cluster is up; end it first with `merlinfs ray cluster stop`");
    g_autoptr(Json) record = new_record(address, "user", "active");
    return save(args, record, "active", NULL, out, error) && g_string_append(out, details->str);
}

static bool make_token(const Workspace *ws, GError **error)
{
    g_autofree char *given = workspace_getenv(ws, "RAY_AUTH_TOKEN");
    g_autofree char *path = ray_token_path(ws);
    g_autofree char *token = ray_random_hex(64);
    return given || file_exists(path) ||
           (directory_make_parent(path, error) &&
            file_create(path, token, strlen(token), 0600, error));
}

/* As it starts, Ray asks the clouds' metadata services where it runs, unless this file tells it. It
 * is not left there, since Ray Tune would take it for a cluster of many machines. NULL if the user
 * has one. */
static char *lend_bootstrap_file(const Workspace *ws)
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

/* Its one node has this program, and this workspace with its build trees, checkouts and devices. */
static void add_settings_of_node(List *env, const Workspace *ws)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    if (program && file_is_program(program))
        list_addf(env, CLUSTER_PROGRAM_VARIABLE "=%s", program);
    list_addf(env, "MERLIN_ROOT=%s", ws->root);
    list_addf(env, "MERLINFS_STATE=%s", ws->state);

    g_autofree char *own = workspace_getenv(ws, RESOURCES_VARIABLE);
    g_autoptr(Json) wanted = json_loads(own ? own : "{}", 0, NULL);
    g_autoptr(Json) resources = json_pack("{si}", CLUSTER_ANY_RESOURCE, 1);
    json_object_update(resources, wanted);
    g_autoptr(GString) setting = g_string_new(RESOURCES_VARIABLE "=");
    json_append(setting, resources, JSON_COMPACT);
    list_add(env, g_strchomp(setting->str));
}

/* Ray opens its directories to everyone, so only the umask keeps its logs and packages private. */
static bool spawn_head(Step *step, GError **error)
{
    const Workspace *ws = step->plan->ws;
    g_autofree char *tag = head_tag(step->plan->args);
    g_autoptr(List) env = list_new();
    list_addf(env, JOB_TAG_VARIABLE "=%s", tag);
    add_settings_of_ray(env, ws);
    add_settings_of_node(env, ws);
    processes_end(tag, 0, STOP_GRACE_MS); /* what is left of an earlier one */
    g_autofree char *lent = lend_bootstrap_file(ws);
    mode_t mask = umask(S_IRWXG | S_IRWXO);
    bool ok = make_token(ws, error) && step_spawn(step, &(Spawn){.env = list_words(env)}, error);
    umask(mask);
    if (lent)
        unlink(lent);
    return ok;
}

static char *head_address(const Args *args)
{
    return g_uri_join(G_URI_FLAGS_NONE, "http", NULL, arg_text(args, "host"),
                      (int)arg_int(args, "dashboard-port"), "", NULL, NULL);
}

static bool start_unless_up(Step *step, GString *out, GError **error)
{
    const Args *args = step->plan->args;
    g_autofree char *address = head_address(args);
    g_autoptr(Json) before = read_record(args, NULL);
    g_autoptr(Json) record = new_record(address, OURS, "starting");
    g_autoptr(GError) cause = NULL;
    if (is_our_head_up(args, before, &cause)) {
        if (cause)
            return fail_with(error, &cause);
        json_set_text(before, "message", "it is up already");
        ray_state_show(out, before, FIELDS);
        return streq(json_get_text(before, "address"), address) ||
               fail(error, EBUSY, "to change its ports, first run `merlinfs ray cluster stop`");
    }
    json_set_text(record, "namespace", arg_text(args, "namespace"));
    if (!strchr(step->argv->pdata[0], '/'))
        return save(args, record, "unavailable", NO_RAY, out, error) && fail(error, ENOENT, NO_RAY);
    ray_state_stamp(record, "started_at");
    if (spawn_head(step, &cause))
        return save(args, record, "active", NULL, out, error);
    return save(args, record, "error", cause->message, out, error) && fail_with(error, &cause);
}

static bool stop_or_forget(Step *step, GString *out, GError **error)
{
    const Args *args = step->plan->args;
    g_autofree char *tag = head_tag(args);
    g_autoptr(Json) record = read_record(args, error);
    if (!record)
        return false;
    if (!processes_end(tag, 0, STOP_GRACE_MS))
        return fail(error, EBUSY, "some of the cluster's processes would not end; try again");
    bool ours = streq(json_get_text(record, "managed_by"), OURS);
    return save(args, record, "stopped",
                ours ? NULL
                     : "merlinfs did not start it, so it goes on, and is only no longer used",
                out, error);
}

typedef struct {
    bool (*change)(Step *step, GString *out, GError **error);
} Change;

static bool change_and_log(Step *step, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    bool ok = ((const Change *)step->data)->change(step, out, error);
    step_log_text(step, out->str, out->len, NULL);
    return ok;
}

static Step *plan_change(Plan *plan, const char *stage, const Change *change)
{
    g_autofree char *directory = head_tag(plan->args);
    plan_hold_directory(plan, NEED_ALL, directory);
    return plan_call(plan, stage, change_and_log, (void *)change);
}

static bool plan_start(Plan *plan, const Args *args, GError **error)
{
    static const Change start = {start_unless_up};
    const char *host = arg_text(args, "host");
    if (!ray_is_loopback(host))
        return fail(error, EINVAL,
                    "start-local listens on loopback only; for several machines, run `ray start` "
                    "on each, then `merlinfs ray cluster connect ADDRESS`");
    FOR_EACH_WORD (option, WORDS("port", "dashboard-port"))
        if (arg_int(args, option) < 1 || arg_int(args, option) > G_MAXUINT16)
            return fail_syntax(error, "--%s takes 1 to %d", option, G_MAXUINT16);
    g_autofree char *program = workspace_find_program(plan->ws, "ray");
    plan_change(plan, "start", &start)->argv =
        list_of(WORDS(program ? program : "ray", "start", "--head", "--node-ip-address", host,
                      "--port", arg_text(args, "port"), "--dashboard-host", host,
                      "--dashboard-port", arg_text(args, "dashboard-port")));
    return true;
}

static bool plan_stop(Plan *plan, const Args *args, GError **error)
{
    static const Change stop = {stop_or_forget};
    if (plan->mode == PLAN_DRY_RUN)
        plan_note(plan, "would end the processes that start-local started, and no others");
    plan_change(plan, "stop", &stop);
    return true;
}

static const Option start_options[] = {
    {"host", OPTION_TEXT, .value = "ADDRESS", .help = "the loopback address to listen on",
     .fallback = "127.0.0.1"},
    {"port", OPTION_INT, .value = "PORT", .help = "the head's own", .fallback = "6379"},
    {"dashboard-port", OPTION_INT, .value = "PORT", .help = "the one that takes jobs",
     .fallback = "8265"},
    {"namespace", OPTION_TEXT, .value = "NAME", .help = "only recorded", .fallback = "merlin"},
    {0},
};

static const Option connect_options[] = {{"address", OPTION_TEXT, POSITIONAL | REQUIRED, "ADDRESS",
                                          "its dashboard, such as http://head:8265"},
                                         {0}};

static const Operation operations[] = {
    {"ray cluster start-local",
     "Start a Ray cluster of this machine alone",
     "ray/cluster/start-local",
     OP_TOUCH,
     {start_options, ray_state_options},
     plan_start},
    {"ray cluster connect",
     "Use an existing Ray cluster from now on",
     "ray/cluster/connect",
     OP_WRITE,
     {connect_options, ray_state_options},
     .answer = connect_to},
    {"ray cluster status",
     "Show the Ray cluster and its nodes",
     "ray/cluster/status",
     0,
     {ray_state_options},
     .answer = show_status},
    {"ray cluster stop",
     "End the cluster that start-local started, or stop using another",
     "ray/cluster/stop",
     OP_TOUCH,
     {ray_state_options},
     plan_stop},
    {0},
};

static const View views[] = {{"ray", "Merlin's commands for Ray; see also --on ray"},
                             {"ray/cluster", "The Ray cluster that work is sent to"},
                             {0}};

const Subject ray_cluster_subject = {operations, views};
