#include "recipes/backends/shell/runtime_probe.h"

#include "recipes/run/runtime.h"
#include "recipes/run/scratch.h"

#include <stddef.h>

#define NO_SUCH_BYTECODE 0
#define NO_SUCH_HAL 9999

/* The fields of BytecodeModuleDef and of ModuleDependencyDef, in bytecode_module_def.fbs. */
enum { MODULE_NAME = 0, MODULE_DEPENDENCIES = 5, MODULE_BYTECODE_VERSION = 13, MODULE_FIELDS };
enum { DEPENDENCY_NAME, DEPENDENCY_VERSION, DEPENDENCY_FIELDS };

typedef struct {
    uint32_t length;
    char text[4];
} ShortName;

/* A FlatBuffer. Each table begins with the distance back to its layout, which says where its fields
 * are, and a reference is the distance forward to what it refers to. */
typedef struct {
    uint32_t size;
    uint32_t root;
    char identifier[4];

    uint16_t module_layout[2]; /* the sizes of the layout and of the table */
    uint16_t module_fields[MODULE_FIELDS];
    uint32_t module;
    uint32_t name;
    uint32_t dependencies;
    uint32_t bytecode_version;

    uint32_t dependency_count;
    uint32_t first_dependency;

    uint16_t dependency_layout[2];
    uint16_t dependency_fields[DEPENDENCY_FIELDS];
    uint32_t dependency;
    uint32_t dependency_name;
    uint32_t dependency_version;

    ShortName hal;
    ShortName own_name;
} EmptyModule;

#define DISTANCE(from, to) (offsetof(EmptyModule, to) - offsetof(EmptyModule, from))

static const EmptyModule empty_module = {
    .size = sizeof(EmptyModule) - sizeof(uint32_t),
    .root = DISTANCE(root, module),
    .identifier = {'I', 'R', 'E', 'E'},
    .module_layout = {DISTANCE(module_layout, module), DISTANCE(module, dependency_count)},
    .module_fields =
        {
            [MODULE_NAME] = DISTANCE(module, name),
            [MODULE_DEPENDENCIES] = DISTANCE(module, dependencies),
            [MODULE_BYTECODE_VERSION] = DISTANCE(module, bytecode_version),
        },
    .module = DISTANCE(module_layout, module),
    .name = DISTANCE(name, own_name),
    .dependencies = DISTANCE(dependencies, dependency_count),
    .dependency_count = 1,
    .first_dependency = DISTANCE(first_dependency, dependency),
    .dependency_layout = {DISTANCE(dependency_layout, dependency), DISTANCE(dependency, hal)},
    .dependency_fields =
        {
            [DEPENDENCY_NAME] = DISTANCE(dependency, dependency_name),
            [DEPENDENCY_VERSION] = DISTANCE(dependency, dependency_version),
        },
    .dependency = DISTANCE(dependency_layout, dependency),
    .dependency_name = DISTANCE(dependency_name, hal),
    .dependency_version = NO_SUCH_HAL,
    .hal = {.length = 3, .text = "hal"},
    .own_name = {.length = 3, .text = "ask"},
};

typedef struct {
    Shell *shell;
    Step *step;
    const RunOptions *options;
    const char *tool; /* its path there */
} Probe;

static const char *put_module(const Probe *probe, uint32_t bytecode, GError **error)
{
    Plan *plan = probe->step->plan;
    EmptyModule module = empty_module;
    module.bytecode_version = bytecode;
    const char *name = plan_string(plan, ".probe-%x.vmfb", bytecode);
    const char *path = scratch_path(plan, name);
    if (!file_remove_tree(path, error) || !directory_make_parent(path, error) ||
        !file_create(path, &module, sizeof module, 0644, error))
        return NULL;
    return probe->shell->kind->put(probe->shell, probe->step, path, name, true, error);
}

/* Gives what the tool said, on either stream, of a module with that version. */
static char *offer_module(const Probe *probe, uint32_t bytecode, GError **error)
{
    Shell *shell = probe->shell;
    const char *module = put_module(probe, bytecode, error);
    if (!module)
        return NULL;
    g_autoptr(List) argv = list_of(probe->options->wrapper);
    list_add_all(argv, shell->machine.wrapper);
    list_add_all(argv, WORDS(probe->tool, "--device=local-sync"));
    list_addf(argv, "--module=%s", module);
    g_autoptr(GString) printed = g_string_new(NULL);
    Call call = {
        .spawn = {.argv = list_words(argv),
                  .env = probe->options->env,
                  .out = printed,
                  .silent = true},
        .name = IREE_BENCHMARK,
    };
    g_autoptr(GError) end = NULL;
    if (!shell->kind->call(shell, probe->step, &call, &end) && end->domain != EXIT_STATUS) {
        g_propagate_error(error, g_steal_pointer(&end));
        return NULL;
    }
    return g_strconcat(printed->str, end ? end->message : "", NULL);
}

/* What follows `before` in `text`; "" if that is not there. */
static const char *text_after(const char *text, const char *before)
{
    const char *found = strstr(text, before);
    return found ? found + strlen(before) : "";
}

static uint32_t read_bytecode_version(const char *refusal)
{
    char *rest = NULL;
    uint32_t major = (uint32_t)strtoul(text_after(refusal, "runtime supports "), &rest, 10);
    return *rest == '.' ? BYTECODE_VERSION(major, (uint16_t)strtoul(rest + 1, NULL, 10)) : 0;
}

static const char *put_tool(Shell *shell, Step *step, GError **error)
{
    const Tool *tool =
        runtime_in(step->plan, shell->runtime, &shell->machine, IREE_BENCHMARK, error);
    if (!tool || runtime_is_on_path(tool))
        return tool ? tool->path : NULL;
    return shell->kind->put(shell, step, tool->path, IREE_BENCHMARK, false, error);
}

/* The run-time looks at the HAL's version only once the bytecode's is right. */
bool runtime_probe(Shell *shell, Step *step, const RunOptions *options, Versions *versions,
                   GError **error)
{
    *versions = (Versions){0};
    Probe probe = {
        .shell = shell,
        .step = step,
        .options = options,
        .tool = put_tool(shell, step, error),
    };
    g_autofree char *first = probe.tool ? offer_module(&probe, NO_SUCH_BYTECODE, error) : NULL;
    if (!first)
        return false;
    uint32_t bytecode = read_bytecode_version(first);
    if (!bytecode)
        return true;
    g_autofree char *second = offer_module(&probe, bytecode, error);
    if (!second)
        return false;
    uint32_t hal = (uint32_t)strtoul(text_after(second, "'hal' version mismatch; have "), NULL, 10);
    if (hal != NO_HAL)
        *versions = (Versions){.bytecode = bytecode, .hal = hal};
    return true;
}

bool runtime_probe_absence(Shell *shell, Step *step, const RunOptions *options, bool *is_absent,
                           GError **error)
{
    *is_absent = false;
    if (!shell->may_lack_runtime || !streq(shell->runtime, RUNTIME_ON_PATH))
        return true;
    Call call = {
        .spawn = {.argv = WORDS("sh", "-c", "command -v " IREE_BENCHMARK),
                  .env = options->env,
                  .silent = true},
        .name = "sh",
    };
    g_autoptr(GError) end = NULL;
    *is_absent = !shell->kind->call(shell, step, &call, &end);
    return !end || end->domain == EXIT_STATUS || fail_with(error, &end);
}
