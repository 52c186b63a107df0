/* This machine as a site. */
#include "core/base/machine.h"
#include "core/ssh/ssh.h"
#include "core/store/objects.h"
#include "recipes/run/site.h"

#include <sys/utsname.h>

typedef struct {
    Site site;
    const char *directory;
    Json *copies; /* the hash of each, by name */
} Local;

static bool enter(Site *site, Step *step, GError **error)
{
    Local *local = (Local *)site;
    g_autofree char *cpu = machine_cpu_name();
    double load = 0;
    getloadavg(&load, 1);
    g_autoptr(Json) facts =
        json_pack("{s{so so si} sf}", "hardware", "name", json_text(g_get_host_name()), "cpu",
                  json_text(cpu), "cores", machine_cores(), "load", load);
    json_object_update_missing(site->facts, facts);
    local->directory = site_scratch(step->plan, "work");
    return file_remove_tree(local->directory, error) && directory_make(local->directory, error);
}

static const char *place(Site *site, Step *step, const char *path, const char *name, bool private,
                         GError **error)
{
    Local *local = (Local *)site;
    if (!private)
        return plan_string(step->plan, "%s", path);
    g_autofree char *copy = path_join(local->directory, name);
    Hash hash;
    if (!hash_file(path, &hash, error) || !directory_make_parent(copy, error) ||
        !file_copy(path, copy, 0755, error))
        return NULL;
    json_set_text(local->copies, name, hash.hex);
    return plan_string(step->plan, "./%s", name);
}

static bool call(Site *site, Step *step, Call *call, GError **error)
{
    g_autoptr(List) env = list_of(WORDS(SSH_PASSPHRASE_VARIABLE));
    list_add_all(env, call->spawn.env);
    Spawn spawn = call->spawn;
    spawn.cwd = ((Local *)site)->directory;
    spawn.env = list_words(env);
    step->flags |= STEP_PASSES_STATUS;
    int64_t began = g_get_monotonic_time();
    bool ok = step_spawn(step, &spawn, error);
    call->elapsed_ns = (double)(g_get_monotonic_time() - began) * 1000;
    step->flags &= ~STEP_PASSES_STATUS;
    return ok;
}

static int reach(Site *site, int port, GError **error)
{
    return port;
}

static bool collect(Site *site, Step *step, GError **error)
{
    const Local *local = (Local *)site;
    g_autoptr(List) names = directory_walk(local->directory, "");
    int count = 0;
    FOR_EACH (const char, name, names) {
        g_autofree char *path = path_join(local->directory, name);
        const char *placed = json_get_text(local->copies, name);
        Hash hash;
        if (g_file_test(path, G_FILE_TEST_IS_SYMLINK) ||
            !g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
            (placed && hash_file(path, &hash, NULL) && streq(hash.hex, placed)))
            continue;
        if (!site_count_output(&count, error) ||
            !artifact_add_file(step, name, path, false, NULL, error))
            return false;
    }
    return true;
}

static void leave(Site *site, Step *step, bool wait)
{
}

Site *site_local(Plan *plan, const char *name)
{
    static const SiteKind kind = {enter, place, call, reach, collect, leave};
    struct utsname system = {0};
    uname(&system);
    Local *local = plan_new0(plan, Local);
    local->copies = site_object(plan);
    local->site = (Site){&kind, name, .isa = {plan_string(plan, "%s", system.machine)},
                         .cpus = (int)sysconf(_SC_NPROCESSORS_CONF), .facts = site_object(plan)};
    return &local->site;
}
