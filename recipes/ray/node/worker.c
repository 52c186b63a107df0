#include "recipes/ray/node/worker.h"

#include "core/hash/remembered.h"
#include "core/store/hash_memory.h"
#include "recipes/ray/node/task.h"

#include <sys/resource.h>

#define ORDERS_LIMIT (256 << 20)

typedef struct {
    const char *batch;
    const char *directory; /* the batch's, which is private */
    ScratchWorkspace scratch;
    Report *report;
} Worker;

static OrderList *read_orders(const Worker *worker, const char *hash, GError **error)
{
    g_autofree char *path = path_join(worker->directory, ".orders");
    if (!pieces_assemble(worker->scratch.pieces, hash, path, 0600, error))
        return NULL;
    g_autoptr(GString) text = file_read(path, ORDERS_LIMIT, error);
    return text ? order_list_parse(text, error) : NULL;
}

/* The CPU set and the limits stay the node's, since the sender's are those of another machine. */
static void act_as_sender(const Sender *sender)
{
    const char *name = NULL;
    Json *value = NULL;
    json_object_foreach (sender->variables, name, value)
        g_setenv(name, json_string_value(value), TRUE);
    umask(sender->umask);
    if (sender->niceness > getpriority(PRIO_PROCESS, 0))
        setpriority(PRIO_PROCESS, 0, sender->niceness);
}

/* Under --no-cache no earlier hash is trusted. New ones are still remembered for this batch, so
 * that a compiler is not read again for each variant. */
static void remember_hashes(const Worker *worker, const GPtrArray *orders)
{
    FOR_EACH (const Order, order, orders) {
        if (order->no_cache) {
            g_autofree char *path = path_join(worker->directory, "hashes");
            hash_remember_in(path);
            return;
        }
    }
    hash_memory_open(worker->scratch.ws);
}

static bool do_orders(const Worker *worker, const GPtrArray *orders, GError **error)
{
    g_autoptr(GError) setup_failure = NULL;
    FOR_EACH (const Order, order, orders) {
        if (local_job_got_sigterm())
            break;
        NodeTask task = {.scratch = &worker->scratch,
                         .report = worker->report,
                         .order = order,
                         .position = order_index};
        node_task_do(&task, &setup_failure);
        if (!report_flush(worker->report, error))
            return false;
    }
    return report_close(worker->report, error);
}

static bool do_batch(Worker *worker, const char *orders_hash, GError **error)
{
    if (g_mkdir_with_parents(worker->directory, 0700) != 0)
        return fail_errno(error, "cannot create %s", worker->directory);
    g_autoptr(OrderList) list = read_orders(worker, orders_hash, error);
    if (!list)
        return false;
    act_as_sender(&list->sender);
    worker->report = report_open(worker->batch, list->sender.public_key, error);
    if (!worker->report)
        return false;
    g_unsetenv("RAY_AUTH_TOKEN"); /* which the jobs must not get */
    if (!scratch_workspace_open(&worker->scratch, worker->directory, list->orders, error))
        return false;
    remember_hashes(worker, list->orders);
    return do_orders(worker, list->orders, error);
}

static bool work(const Args *args, GString *out, GError **error)
{
    if (!streq(arg_text(args, "version"), MERLINFS_VERSION))
        return fail(error, ENOTSUP, "this node has merlinfs " MERLINFS_VERSION "; install %s on it",
                    arg_text(args, "version"));
    g_autoptr(Pieces) pieces = pieces_open(error);
    if (!pieces)
        return false;
    local_job_catch_sigterm();
    const char *batch = arg_text(args, "batch");
    g_autofree char *cache = workspace_cache_dir(args->ws);
    g_autofree char *all_batches = path_join(cache, "ray");
    g_autofree char *directory = workspace_resolve(args->ws, all_batches, batch, error);
    if (!directory)
        return false;
    remove_abandoned(all_batches, "");
    Worker worker = {.batch = batch, .directory = directory, .scratch.pieces = pieces};
    bool ok = do_batch(&worker, arg_text(args, "orders"), error);
    file_remove_tree(directory, NULL);
    scratch_workspace_clear(&worker.scratch);
    g_clear_pointer(&worker.report, report_free);
    return ok;
}

static bool discard(const Args *args, GString *out, GError **error)
{
    return report_discard(arg_text(args, "batch"), error);
}

static const Option discard_options[] = {
    {"batch", OPTION_NAME, POSITIONAL | REQUIRED, "BATCH", "the Ray job that left them"},
    {0},
};

static const Option options[] = {
    {"version", OPTION_NAME, POSITIONAL | REQUIRED, "VERSION", "of the merlinfs that sent it"},
    {"batch", OPTION_NAME, POSITIONAL | REQUIRED, "BATCH", "its Ray job"},
    {"orders", OPTION_NAME, POSITIONAL | REQUIRED, "HASH", "of its list of commands"},
    {0},
};

static const Operation operations[] = {
    {"ray work",
     "What --on ray runs on a node; not for use by hand",
     NULL,
     OP_TERMINAL,
     {options},
     .answer = work},
    {"ray discard",
     "What --on ray runs on a node to remove the outputs it has fetched; not for use by hand",
     NULL,
     OP_TERMINAL,
     {discard_options},
     .answer = discard},
    {0},
};

const Subject ray_worker_subject = {.operations = operations};
