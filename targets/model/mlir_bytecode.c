#include "targets/model/mlir_bytecode.h"

#include "core/base/text.h"
#include "targets/iree/tool.h"
#include "targets/model/mlir.h"

#define IREE_OPT "iree-opt"
#define LONGEST_COMPLAINT 300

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
    g_set_error_literal(error, FAILURE, EINVAL, shown);
    return NULL;
}

/* If that succeeds, `*origin` tells which IREE printed it. */
static char *print_with_any(const Workspace *ws, const char *path, char **origin, GError **error)
{
    g_autoptr(Tool) usual = tool_find(ws, IREE_OPT, NULL, false, error);
    if (!usual) {
        g_prefix_error(error, "%s is MLIR bytecode, which only IREE can read: ", path);
        return NULL;
    }
    g_autoptr(GError) cause = NULL;
    char *text = print(ws, usual, path, &cause);
    if (text) {
        *origin = g_strdup(usual->origin);
        return text;
    }
    g_autoptr(List) others = tool_list_origins(&(Args){.ws = (Workspace *)ws});
    FOR_EACH (const char, other, others) {
        g_autoptr(Tool) printer = tool_find(ws, IREE_OPT, other, false, NULL);
        text = printer && !streq(other, usual->origin) ? print(ws, printer, path, NULL) : NULL;
        if (text) {
            *origin = g_strdup(other);
            return text;
        }
    }
    fail(
        error, EINVAL,
        "no IREE that is installed can read the bytecode %s (%s); if the file is whole, export it "
        "as text, or install the release that wrote it with `merlinfs setup iree --iree-version V`",
        path, cause->message);
    return NULL;
}

Interface *mlir_bytecode_read(const Workspace *ws, const char *path, GError **error)
{
    g_autofree char *origin = NULL;
    g_autofree char *text = print_with_any(ws, path, &origin, error);
    Interface *interface = text ? mlir_read(path, text, strlen(text), error) : NULL;
    if (interface)
        interface->format = FORMAT_MLIR_BYTECODE;
    return interface;
}

char *mlir_bytecode_find_reader(const Workspace *ws, const char *path)
{
    char *origin = NULL;
    g_free(print_with_any(ws, path, &origin, NULL));
    return origin;
}
