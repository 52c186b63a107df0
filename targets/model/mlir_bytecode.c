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
    g_set_error_literal(error, FAILURE, EINVAL, shown);
    return NULL;
}

/* Dialects change their encoding between releases, so another one may read the file. */
static char *advise(const Workspace *ws, const Tool *refuser, const char *path)
{
    g_autoptr(List) origins = tool_list_origins(&(Args){.ws = (Workspace *)ws});
    FOR_EACH (const char, origin, origins) {
        if (streq(origin, refuser->origin))
            continue;
        g_autoptr(Tool) other = tool_find(ws, IREE_OPT, origin, false, NULL);
        g_autofree char *text = other ? print(ws, other, path, NULL) : NULL;
        if (text)
            return g_strdup_printf("use --build-dir %s, which can", origin);
    }
    return g_strdup("if the file is whole, use the release that wrote it, or export it as text");
}

Interface *mlir_bytecode_read(const Workspace *ws, const char *path, const char *build_dir,
                              GError **error)
{
    g_autoptr(Tool) printer = find_printer(ws, build_dir, error);
    if (!printer) {
        g_prefix_error(error, "%s is MLIR bytecode, which only IREE can read: ", path);
        return NULL;
    }
    g_autoptr(GError) cause = NULL;
    g_autofree char *text = print(ws, printer, path, &cause);
    if (!text) {
        const char *name = printer->release ? printer->origin : printer->path;
        g_autofree char *advice = advise(ws, printer, path);
        fail(error, EINVAL, "%s cannot read the bytecode %s (%s); %s", name, path, cause->message,
             advice);
        return NULL;
    }
    Interface *interface = mlir_read(path, text, strlen(text), error);
    if (interface)
        interface->format = FORMAT_MLIR_BYTECODE;
    return interface;
}
