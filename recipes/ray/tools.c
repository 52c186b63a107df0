#include "recipes/ray/tools.h"

#include "core/base/machine.h"
#include "core/store/cache.h"
#include "targets/iree/identity.h"

#define PROBE_LIMIT_S 60
#define MOST_DIFFERENCES 4

/* The importer's launcher names the directory that pip put it in, and does none of its work. */
static Json *parts_of(const Workspace *ws, const Tool *compiler, const Tool *importer,
                      bool links_with_system)
{
    g_autoptr(Inputs) inputs = inputs_new();
    identity_add_compiler(inputs, ws, compiler, links_with_system);
    if (importer)
        identity_add_importer(inputs, ws, importer);
    if (importer && importer->packages)
        json_object_del(inputs->parts, "the importer's " IREE_IMPORT_ONNX);
    return json_incref(inputs->parts);
}

static Json *describe_origin(const Tool *tool)
{
    return json_pack("{so so}", "origin", json_text(tool->origin), "release",
                     json_text(tool->release));
}

Json *tools_describe(const Workspace *ws, const Compilation *compilation, bool links_with_system)
{
    Json *tools = describe_origin(compilation->compiler);
    json_object_update_new(tools, json_pack("{sb sb so}", "system_linker", links_with_system,
                                            "importer", compilation->importer != NULL, "parts",
                                            parts_of(ws, compilation->compiler,
                                                     compilation->importer, links_with_system)));
    return tools;
}

Json *tools_describe_runtime(const Args *args)
{
    g_autoptr(Tool) tool =
        g_str_has_suffix(arg_text(args, "model"), ".vmfb")
            ? tool_find(args->ws, IREE_BENCHMARK, arg_text(args, "build-dir"), false, NULL)
            : NULL;
    return tool && tool->release ? describe_origin(tool) : NULL;
}

Hash tools_cpu_identity(void)
{
    static Hash identity;
    if (!*identity.hex) {
        g_autofree char *cpu = machine_cpu_identity();
        identity = hash_text(cpu);
    }
    return identity;
}

static void add_answer(List *flags, const char *printed, const char *key, const char *flag)
{
    const char *value = strstr(printed, key) ? strstr(printed, key) + strlen(key) : NULL;
    if (value)
        list_addf(flags, "--%s=%.*s", flag, (int)strcspn(value, "\""), value);
}

/* An empty module comes back with its device resolved. Gives a flag on each line. */
static char *ask_compiler(Step *step, Words argv)
{
    g_autoptr(GString) printed = g_string_new(NULL);
    g_autoptr(List) flags = list_new();
    int status = 0;
    Spawn probe = {argv, .out = printed, .silent = true, .timeout_s = PROBE_LIMIT_S,
                   .status = &status};
    if (!step_spawn(step, &probe, NULL))
        return NULL;
    add_answer(flags, printed->str, "{cpu = \"", "iree-llvmcpu-target-cpu");
    add_answer(flags, printed->str, " cpu_features = \"", "iree-llvmcpu-target-cpu-features");
    return list_join(flags, "\n");
}

Json *tools_describe_cpu(Step *step, const Compilation *compilation, const Json *tools)
{
    g_autoptr(List) argv =
        list_of(WORDS(compilation->compiler->path, "/dev/null", "--compile-to=preprocessing"));
    FOR_EACH (const char, flag, compilation->flags)
        if (flag[0] == '@' || g_str_has_prefix(flag, "--iree-llvmcpu-target-") ||
            g_str_has_prefix(flag, "--iree-hal-target-") ||
            g_str_has_prefix(flag, "--iree-hal-local-target-"))
            list_add(argv, flag);
    Hash identity = tools_cpu_identity();
    g_autoptr(Json) question =
        json_pack("[s o O]", identity.hex, json_from_words(list_words(argv)), tools);
    g_autoptr(GString) text = g_string_new("the CPU according to ");
    json_append(text, question, JSON_COMPACT);
    Hash key = hash_text(text->str);
    g_autofree char *answer = cache_recall_note(step->plan->ws, &key);
    if (!answer && (answer = ask_compiler(step, list_words(argv))))
        cache_keep_note(step->plan->ws, &key, answer);
    g_auto(GStrv) flags = g_strsplit(answer ? answer : "", "\n", -1);
    return json_pack("{ss so}", "identity", identity.hex, "flags", json_from_words((Words)flags));
}

bool tools_aim_at_cpu(Args *args, const Json *cpu, GError **error)
{
    Hash own = tools_cpu_identity();
    if (!cpu || streq(json_get_text(cpu, "identity"), own.hex))
        return true;
    g_autoptr(List) flags = json_to_list(json_object_get(cpu, "flags"));
    FOR_EACH (const char, flag, flags)
        arg_add(args, "iree-compile-arg", flag);
    return flags->len ||
           fail(error, ENOEXEC,
                "this node has another CPU, and the compiler did not say what `host` means on the "
                "submitting machine; name that CPU in the flags, or compile without --on ray");
}

static char *stock_origin(const Json *tools)
{
    const char *release = json_get_text(tools, "release");
    return release ? g_strconcat(STOCK_PREFIX, release, NULL) : NULL;
}

static const char *main_tool(const Json *tools)
{
    return json_object_get(tools, "parts") ? IREE_COMPILE : IREE_BENCHMARK;
}

static char *list_differences(Json *wanted, Json *found)
{
    g_autoptr(Json) both = json_copy(wanted);
    g_autoptr(List) names = list_new();
    const char *name = NULL;
    Json *unused = NULL;
    json_object_update(both, found);
    json_object_foreach (both, name, unused)
        if (!json_equal(json_object_get(wanted, name), json_object_get(found, name)) &&
            names->len < MOST_DIFFERENCES)
            list_add(names, name);
    return list_join(names, ", ");
}

/* "" if there are none. */
static char *differences_of(const Workspace *ws, const Tool *tool, const Json *tools)
{
    if (!json_object_get(tools, "parts"))
        return g_strdup(streq(tool->release, json_get_text(tools, "release")) ? "" : "its release");
    bool imports = json_is_true(json_object_get(tools, "importer"));
    g_autoptr(Tool) importer = imports ? tool_find_beside(ws, IREE_IMPORT_ONNX, tool, NULL) : NULL;
    if (imports && !importer)
        importer = tool_find(ws, IREE_IMPORT_ONNX, NULL, false, NULL);
    g_autoptr(Json) parts =
        parts_of(ws, tool, importer, json_is_true(json_object_get(tools, "system_linker")));
    return list_differences(json_object_get(tools, "parts"), parts);
}

char *tools_find(const Workspace *ws, const Json *tools, GError **error)
{
    g_autofree char *stock = stock_origin(tools);
    g_autofree char *nearest = NULL;
    FOR_EACH_WORD (origin, WORDS(json_get_text(tools, "origin"), "PATH", stock)) {
        g_autoptr(Tool) tool = tool_find(ws, main_tool(tools), origin, false, NULL);
        g_autofree char *differences = tool ? differences_of(ws, tool, tools) : NULL;
        if (differences && !*differences)
            return g_strdup(origin);
        if (differences && !nearest)
            nearest = g_strdup_printf("its compiler from %s differs in %s", origin, differences);
    }
    fail(error, ENOEXEC,
         "this node does not have the job's compiler: %s; copy the build %s into its "
         "$MERLIN_ROOT/build, or use a stock release%s",
         nearest ? nearest : "it has none by that name", json_get_text(tools, "origin"),
         nearest && strchr(nearest, '$') ? "; variables are sent if $MERLINFS_RAY_ENV names them"
                                         : "");
    return NULL;
}

bool tools_can_install(const Workspace *ws, const Json *tools)
{
    g_autofree char *stock = stock_origin(tools);
    g_autoptr(Tool) installed = stock ? tool_find(ws, main_tool(tools), stock, false, NULL) : NULL;
    return stock && !installed;
}
