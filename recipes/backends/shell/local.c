#include "recipes/backends/shell/local.h"

#include "core/base/system.h"
#include "core/ssh/ssh.h"
#include "core/store/objects.h"
#include "recipes/run/scratch.h"

typedef struct {
    Shell shell;
    const char *directory;
    Json *copies; /* the hash of each, by name */
} Local;

static bool enter(Shell *shell, Step *step, GError **error)
{
    Local *local = (Local *)shell;
    Hardware *hardware = shell->machine.hardware;
    if (!hardware->name) {
        hardware->name = g_strdup(g_get_host_name());
        hardware->cpu = system_cpu_name();
        hardware->cores = system_cores();
    }
    getloadavg(&shell->machine.load, 1);
    local->directory = scratch_path(step->plan, "work");
    return file_remove_tree(local->directory, error) && directory_make(local->directory, error);
}

static const char *put(Shell *shell, Step *step, const char *path, const char *name, bool as_copy,
                       GError **error)
{
    Local *local = (Local *)shell;
    if (!as_copy)
        return plan_string(step->plan, "%s", path);
    g_autofree char *copy = path_join(local->directory, name);
    Hash hash;
    if (!hash_file(path, &hash, error) || !directory_make_parent(copy, error) ||
        !file_copy(path, copy, 0755, error))
        return NULL;
    json_set_text(local->copies, name, hash.hex);
    return plan_string(step->plan, "./%s", name);
}

static bool call(Shell *shell, Step *step, Call *call, GError **error)
{
    g_autoptr(List) env = list_of(WORDS(SSH_PASSPHRASE_VARIABLE)); /* a bare name unsets it */
    list_add_all(env, call->spawn.env);
    Spawn spawn = call->spawn;
    spawn.cwd = ((Local *)shell)->directory;
    spawn.env = list_words(env);
    step->flags |= STEP_PASSES_STATUS;
    int64_t began = g_get_monotonic_time();
    bool has_succeeded = step_spawn(step, &spawn, error);
    call->elapsed_ns = (double)(g_get_monotonic_time() - began) * 1000;
    step->flags &= ~STEP_PASSES_STATUS;
    return has_succeeded;
}

static List *fetch(Shell *shell, Step *step, Words names, GError **error)
{
    List *paths = plan_list(step->plan);
    FOR_EACH_WORD (name, names)
        list_addf(paths, "%s/%s", ((Local *)shell)->directory, name);
    return paths;
}

static bool is_output(const Local *local, const char *name, const char *path)
{
    if (g_file_test(path, G_FILE_TEST_IS_SYMLINK) || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return false;
    const char *as_copied = json_get_text(local->copies, name);
    Hash hash;
    return !as_copied || !hash_file(path, &hash, NULL) || !streq(hash.hex, as_copied);
}

static bool collect(Shell *shell, Step *step, GError **error)
{
    const Local *local = (Local *)shell;
    g_autoptr(List) names = directory_walk(local->directory, "");
    int count = 0;
    FOR_EACH (const char, name, names) {
        g_autofree char *path = path_join(local->directory, name);
        if (!is_output(local, name, path))
            continue;
        if (!shell_count_output(&count, error) ||
            !artifact_add_file(step, name, path, false, NULL, error))
            return false;
    }
    return true;
}

Shell *local_shell_new(Plan *plan, const char *name, unsigned can)
{
    static const ShellKind kind = {
        .enter = enter,
        .put = put,
        .call = call,
        .fetch = fetch,
        .collect = collect,
        .why_no_peak = "merlinfs held larger tensors, which Linux counts too; give them as .npy "
                       "files of the model's own types",
    };
    Local *local = plan_new0(plan, Local);
    local->copies = plan_own(plan, json_object(), json_decref);
    shell_init(plan, &local->shell, &kind, name, can);
    Machine *machine = &local->shell.machine;
    machine->isa.arch = plan_own(plan, system_arch(), g_free);
    machine->knows_isa = !streq(machine->isa.arch, "riscv64");
    machine->cpus = (int)sysconf(_SC_NPROCESSORS_CONF);
    return &local->shell;
}
