#include "recipes/ray/merlin/cluster.h"

#include "core/base/text.h"
#include "recipes/ray/merlin/head.h"

#define RECORD "cluster/bootstrap.json"
#define OURS "merlin-raycp" /* the `managed_by` of a head that start-local started */
#define PROBE_PATIENCE_S 5
#define NO_RAY "ray is not on PATH; install it with `pip install 'ray[default]'`"
#define FIELDS                                                                              \
    WORDS("Cluster", "cluster_name", "Status", "status", "Address", "address", "Dashboard", \
          "dashboard_url", "Message", "message")

static Json *new_record(const char *address, const char *manager, const char *status)
{
    Json *record = json_object();
    json_set_text(record, "cluster_name", streq(manager, OURS) ? "merlin-local" : "external");
    json_set_text(record, "status", status);
    json_set_text(record, "address", address);
    json_set_text(record, "dashboard_url", address);
    json_set_text(record, "managed_by", manager);
    json_set_text(record, "namespace", "merlin");
    json_set_text(record, "started_at", NULL);
    return record;
}

static Json *read_record(const Args *args, GError **error)
{
    g_autofree char *path = ray_state_path(args, RECORD);
    if (file_exists(path))
        return ray_state_read(path, error);
    g_autofree char *program = workspace_find_program(args->ws, "ray");
    return new_record(CLUSTER_DEFAULT_ADDRESS, OURS, program ? "not_started" : "unavailable");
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
    if (!record)
        return NULL;
    if (is_active(record))
        return cluster_open_at(args, json_get_text(record, "address"), error);
    fail(error, ENODEV,
         "there is no Ray cluster; start one with `merlinfs ray cluster start-local`, or name "
         "one with `merlinfs ray cluster connect ADDRESS` or $RAY_ADDRESS");
    return NULL;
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

static void show_node(const RayNode *node, GString *out)
{
    g_string_append_printf(out, "Node: %s CPU=%g", node->ip, ray_node_amount(node, "CPU"));
    const char *name = NULL;
    Json *amount = NULL;
    json_object_foreach (node->resources, name, amount)
        if (!streq(name, "CPU") && !strstr(name, "memory") && !g_str_has_prefix(name, "node:"))
            g_string_append_printf(out, " %s=%g", name, json_number_value(amount));
    g_string_append_c(out, '\n');
}

/* Asks whether the cluster answers. Appends its version and its nodes to `out`, if that is set. */
static bool probe(const Args *args, const char *address, GString *out, GError **error)
{
    g_autoptr(Ray) ray = cluster_open_at(args, address, error);
    if (!ray)
        return false;
    ray->patience_s = PROBE_PATIENCE_S;
    g_autofree char *version = ray_version(ray, error);
    if (!version)
        return false;
    if (out) {
        g_string_append_printf(out, "Ray: %s\n", version);
        g_autoptr(GPtrArray) nodes = ray_nodes(ray, NULL);
        FOR_EACH (const RayNode, node, nodes)
            show_node(node, out);
    }
    return true;
}

static void check_on_cluster(const Args *args, Json *record, GString *details)
{
    g_autoptr(GError) cause = NULL;
    if (args->ws->mount_point) {
        json_set_text(record, "message", "as recorded; `merlinfs ray cluster status` asks it");
    } else if (!probe(args, json_get_text(record, "address"), details, &cause)) {
        json_set_text(record, "status", cause->code == EACCES ? "unauthorized" : "unreachable");
        json_set_text(record, "message", cause->message);
    }
}

static bool show_status(const Args *args, GString *out, GError **error)
{
    g_autoptr(Json) record = current_record(args, error);
    if (!record)
        return false;
    g_autoptr(GString) details = g_string_new(NULL);
    if (is_active(record))
        check_on_cluster(args, record, details);
    ray_state_show(out, record, FIELDS);
    g_string_append(out, details->str);
    return true;
}

/* A head that is too busy to answer, or has another token, is up too; `doubt` then says so. */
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
    if (!address)
        return false;
    if (ray_show_dry_run(args, out))
        return true;
    g_autoptr(GString) details = g_string_new(NULL);
    if (!probe(args, address, details, error))
        return false;
    g_autoptr(Json) before = read_record(args, NULL);
    if (is_our_head_up(args, before, NULL))
        return fail(error, EBUSY,
                    "the local cluster is up; end it first with `merlinfs ray cluster stop`");
    g_autoptr(Json) record = new_record(address, "user", "active");
    if (!save(args, record, "active", NULL, out, error))
        return false;
    g_string_append(out, details->str);
    return true;
}

static char *head_address(const Args *args)
{
    return g_uri_join(G_URI_FLAGS_NONE, "http", NULL, arg_text(args, "host"),
                      (int)arg_int(args, "dashboard-port"), "", NULL, NULL);
}

static bool start(Step *step, const char *address, GString *out, GError **error)
{
    const Args *args = step->plan->args;
    g_autoptr(Json) record = new_record(address, OURS, "starting");
    json_set_text(record, "namespace", arg_text(args, "namespace"));
    g_autofree char *program = workspace_find_program(args->ws, "ray");
    if (!program) {
        if (!save(args, record, "unavailable", NO_RAY, out, error))
            return false;
        return fail(error, ENOENT, NO_RAY);
    }
    ray_state_stamp(record, "started_at");
    g_autoptr(GError) cause = NULL;
    if (head_start(step, &cause))
        return save(args, record, "active", NULL, out, error);
    if (!save(args, record, "error", cause->message, out, error))
        return false;
    return fail_with(error, &cause);
}

static bool start_unless_up(Step *step, GString *out, GError **error)
{
    const Args *args = step->plan->args;
    g_autofree char *address = head_address(args);
    g_autoptr(Json) record = read_record(args, NULL);
    g_autoptr(GError) doubt = NULL;
    if (!is_our_head_up(args, record, &doubt))
        return start(step, address, out, error);
    if (doubt)
        return fail_with(error, &doubt);
    json_set_text(record, "message", "it is up already");
    ray_state_show(out, record, FIELDS);
    return streq(json_get_text(record, "address"), address) ||
           fail(error, EBUSY, "to change its ports, first run `merlinfs ray cluster stop`");
}

static bool stop_or_forget(Step *step, GString *out, GError **error)
{
    const Args *args = step->plan->args;
    g_autoptr(Json) record = read_record(args, error);
    if (!record)
        return false;
    if (!head_stop(args))
        return fail(error, EBUSY, "some of the cluster's processes would not end; try again");
    bool ours = streq(json_get_text(record, "managed_by"), OURS);
    return save(args, record, "stopped",
                ours ? NULL
                     : "merlinfs did not start it, so it goes on, and is only no longer used",
                out, error);
}

static bool start_step(Step *step, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    bool ok = start_unless_up(step, out, error);
    step_log_text(step, out->str, out->len, NULL);
    return ok;
}

static bool stop_step(Step *step, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    bool ok = stop_or_forget(step, out, error);
    step_log_text(step, out->str, out->len, NULL);
    return ok;
}

/* Only one job at a time starts or stops the head. */
static Step *add_exclusive_step(Plan *plan, const char *stage, StepFunc function)
{
    g_autofree char *directory = head_tag(plan->args);
    plan_hold_directory(plan, NEED_ALL, directory);
    return plan_call(plan, stage, function, NULL);
}

static bool plan_start(Plan *plan, const Args *args, GError **error)
{
    const char *host = arg_text(args, "host");
    if (!ray_is_loopback(host))
        return fail(error, EINVAL,
                    "start-local listens on loopback only; for several machines, run `ray start` "
                    "on each, then `merlinfs ray cluster connect ADDRESS`");
    FOR_EACH_WORD (option, WORDS("port", "dashboard-port"))
        if (arg_int(args, option) < 1 || arg_int(args, option) > G_MAXUINT16)
            return fail_syntax(error, "--%s takes 1 to %d", option, G_MAXUINT16);
    g_autofree char *program = workspace_find_program(plan->ws, "ray");
    Step *step = add_exclusive_step(plan, "start", start_step);
    step->argv = list_of(WORDS(program ? program : "ray", "start", "--head", "--node-ip-address",
                               host, "--port", arg_text(args, "port"), "--dashboard-host", host,
                               "--dashboard-port", arg_text(args, "dashboard-port")));
    return true;
}

static bool plan_stop(Plan *plan, const Args *args, GError **error)
{
    if (plan->mode == PLAN_DRY_RUN)
        plan_note(plan, "would end the processes that start-local started, and no others");
    add_exclusive_step(plan, "stop", stop_step);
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

const Subject ray_cluster_subject = {.operations = operations, .views = views};
