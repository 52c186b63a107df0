#include "targets/compile/dumps.h"

static const struct {
    const char *kind, *directory;
} executable_dumps[] = {{"sources", SOURCES},
                        {"files", "files"},
                        {"binaries", "binaries"},
                        {"configurations", CONFIGURATIONS},
                        {"benchmarks", BENCHMARKS}};

static void add_own_flag(Compilation *compilation, const char *flag)
{
    list_add(compilation->flags, flag);
    list_add(compilation->own_flags, flag);
}

void dumps_add_executables(Compilation *compilation)
{
    for (size_t i = 0; i < G_N_ELEMENTS(executable_dumps); i++) {
        const char *name = executable_dumps[i].directory;
        g_autofree char *flag =
            g_strdup_printf("--iree-hal-dump-executable-%s-to=%s/%s/", executable_dumps[i].kind,
                            compilation->directory, name);
        add_own_flag(compilation, flag);
        list_add(compilation->dumps, name);
    }
}

void dumps_add_phases(Compilation *compilation)
{
    g_autofree char *flag = g_strdup_printf(PHASES_FLAG "%s/" PHASES "/", compilation->directory);
    add_own_flag(compilation, flag);
    list_add(compilation->dumps, PHASES);
}

void dumps_add_graph(Compilation *compilation)
{
    g_autofree char *name = g_strconcat(compilation->model.stem, "_dispatch_graph.dot", NULL);
    g_autofree char *flag = g_strdup_printf("--iree-flow-dump-dispatch-graph-output-file=%s/%s",
                                            compilation->directory, name);
    add_own_flag(compilation, "--iree-flow-dump-dispatch-graph");
    add_own_flag(compilation, flag);
    list_add(compilation->dumps, name);
}
