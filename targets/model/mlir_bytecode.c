#include "targets/model/mlir_bytecode.h"

#include "core/base/text.h"
#include "targets/iree/tool.h"
#include "targets/model/mlir.h"

#define IREE_OPT "iree-opt"
#define LONGEST_COMPLAINT 300

/* The compiler's own knows its dialects best. A build may have left it out, and then any serves. */
static Tool *find_printer(const Workspace *ws, const char *build_dir, GError **error)
{
    Tool *own = build_dir ? tool_find(ws, IREE_OPT, build_dir, false, NULL) : NULL;
    return own ? own : tool_find(ws, IREE_OPT, NULL, false, error);
}

static char *print(const Workspace *ws, const Tool *printer, const char *path, GError **error)
{
    Words argv = WORDS(printer->path, "--mlir-elide-elementsattrs-if-larger=16",
                       "--mlir-elide-resource-strings-if-larger=1", "--allow-unregistered-dialect",
                       "--mlir-print-op-on-diagnostic=false", "--", path);
    g_auto(GStrv) env = workspace_environ(ws);
    g_autofree char *text = NULL;
    g_autofree char *complaint = NULL;
    int status = 0;
    if (!g_spawn_sync(NULL, (char **)argv, env, G_SPAWN_DEFAULT, NULL, NULL, &text, &complaint,
                      &status, error))
        return NULL;
    if (status == 0)
        return g_steal_pointer(&text);
    complaint[strcspn(complaint, "\n")] = '\0';
    const char *cause = strstr(complaint, "error: ");
    g_autofree char *shown =
        text_one_line(cause ? cause + strlen("error: ") : "it crashed", LONGEST_COMPLAINT);
    fail(error, EINVAL,
         "the " IREE_OPT " of %s cannot read the bytecode %s: %s. If the file is whole, name the "
         "release that wrote it with --build-dir, or export the model as text",
         printer->origin, path, shown);
    return NULL;
}

Interface *mlir_bytecode_read(const Workspace *ws, const char *path, const char *build_dir,
                              GError **error)
{
    g_autoptr(Tool) printer = find_printer(ws, build_dir, error);
    if (!printer) {
        g_prefix_error(error, "%s is MLIR bytecode, which only IREE can read: ", path);
        return NULL;
    }
    g_autofree char *text = print(ws, printer, path, error);
    Interface *interface = text ? mlir_read(path, text, strlen(text), error) : NULL;
    if (interface)
        interface->format = FORMAT_MLIR_BYTECODE;
    return interface;
}
