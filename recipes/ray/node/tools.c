#include "recipes/ray/node/tools.h"

#include "recipes/ray/protocol/fingerprint.h"
#include "recipes/ray/protocol/node.h"

#define MOST_DIFFERENCES 4 /* in a message */

bool tools_aim_at_cpu(Args *args, const Order *order, GError **error)
{
    Hash own = this_cpu_identity();
    if (!order->cpu_identity || streq(order->cpu_identity, own.hex))
        return true;
    if (!order->cpu_flags->len)
        return fail(
            error, ENOEXEC,
            "this node has another CPU, and the compiler did not say what `host` means on the "
            "submitting machine; name that CPU in the flags, or compile without --on ray");
    FOR_EACH (const char, flag, order->cpu_flags)
        arg_add(args, "iree-compile-arg", flag);
    return true;
}

/* The --build-dir of the order's release; NULL if the sender's IREE is no release. */
static char *stock_origin(const Order *order)
{
    return order->iree_release ? g_strconcat(STOCK_PREFIX, order->iree_release, NULL) : NULL;
}

static const char *main_tool(const Order *order)
{
    return order->fingerprint ? IREE_COMPILE : IREE_BENCHMARK;
}

/* How the tools of the command's --build-dir differ from the sender's. NULL if it has no tools. */
static List *find_differences(const Args *args, const Order *order)
{
    g_autoptr(Tool) tool =
        tool_find(args->ws, main_tool(order), arg_text(args, "build-dir"), false, NULL);
    if (!tool)
        return NULL;
    if (!order->fingerprint)
        return streq(tool->release, order->iree_release) ? list_new()
                                                         : list_of(WORDS("the release differs"));
    g_autoptr(GError) cause = NULL;
    g_autoptr(Plan) plan = NULL;
    const Compilation *compilation = fingerprint_plan_compile(args, order, &plan, &cause);
    if (!compilation)
        return list_of(WORDS(cause->message));
    g_autoptr(Fingerprint) fingerprint = fingerprint_new(args->ws, compilation, order);
    return fingerprint_compare(fingerprint, order);
}

static bool fail_differing(List *differences, const char *origin, GError **error)
{
    if (differences->len > MOST_DIFFERENCES)
        g_ptr_array_set_size(differences, MOST_DIFFERENCES);
    g_autofree char *listed = list_join(differences, "; ");
    return fail(error, ENOEXEC,
                "this node would not read what you have: %s. It needs the same compiler (the build "
                "%s in its $MERLIN_ROOT/build, or use a stock release), the same variables (those "
                "in $MERLINFS_RAY_ENV are sent), and the same file at each absolute path inside a "
                "flag file, model or variable (a path from the workspace's root is sent)",
                listed, origin);
}

/* Takes `differences`. */
static void keep_if_fewer(List **fewest, List *differences)
{
    if (*fewest && (*fewest)->len <= differences->len) {
        g_ptr_array_unref(differences);
        return;
    }
    if (*fewest)
        g_ptr_array_unref(*fewest);
    *fewest = differences;
}

/* Without --build-dir, a run is free to take another release, whose modules its board loads. */
static bool may_leave_choice_to_run(Args *args, const Order *order)
{
    if (!order->is_free_to_choose)
        return false;
    arg_set(args, "build-dir", NULL);
    g_autoptr(List) differences = find_differences(args, order);
    return differences && !differences->len;
}

/* If no build is the same, the error is about the one that comes closest. */
bool tools_choose(Args *args, const Order *order, GError **error)
{
    if (may_leave_choice_to_run(args, order))
        return true;
    g_autofree char *stock = stock_origin(order);
    g_autoptr(List) fewest = NULL;
    FOR_EACH_WORD (origin, WORDS(order->iree_origin, "PATH", stock)) {
        arg_set(args, "build-dir", origin);
        g_autoptr(List) differences = find_differences(args, order);
        if (!differences)
            continue;
        if (!differences->len)
            return true;
        keep_if_fewer(&fewest, g_steal_pointer(&differences));
    }
    if (fewest)
        return fail_differing(fewest, order->iree_origin, error);
    return fail(error, ENOEXEC,
                "this node does not have the job's compiler; copy the build %s into its "
                "$MERLIN_ROOT/build, or use a stock release",
                order->iree_origin);
}

bool tools_can_install(const Workspace *ws, const Order *order)
{
    g_autofree char *stock = stock_origin(order);
    if (!stock)
        return false;
    g_autoptr(Tool) installed = tool_find(ws, main_tool(order), stock, false, NULL);
    return !installed;
}
