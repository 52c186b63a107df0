#include "targets/compile/onnx_script.h"

#include "core/base/embedded.h"
#include "targets/iree/tool.h"

#define SCRIPT_NAME "onnx_models.py"
#define SCRIPT_SOURCE "targets/compile/" SCRIPT_NAME

/* An installer's record is PACKAGE-VERSION.dist-info, or PACKAGE_gpu-VERSION.dist-info for that
 * build of it. */
static char *version_in(const char *packages, const char *package)
{
    g_autoptr(List) records = directory_list(packages, ".dist-info");
    FOR_EACH (const char, record, records) {
        if (!g_str_has_prefix(record, package))
            continue;
        const char *rest = record + strlen(package);
        FOR_EACH_WORD (build, WORDS("-", "_gpu-"))
            if (g_str_has_prefix(rest, build))
                return g_strdup(rest + strlen(build));
    }
    return NULL;
}

char *onnx_script_package_version(const char *python, const char *package)
{
    g_autofree char *lib = g_canonicalize_filename("../../lib", python);
    g_autoptr(List) names = directory_list(lib, "");
    FOR_EACH (const char, name, names) {
        g_autofree char *packages = path_join(lib, name, "site-packages");
        char *version = version_in(packages, package);
        if (version)
            return version;
    }
    return NULL;
}

static char *python_with(const char *parent, const char *environment, const char *package)
{
    g_autofree char *python = path_join(parent, environment, "bin/python");
    g_autofree char *version = onnx_script_package_version(python, package);
    return version && file_is_program(python) ? g_steal_pointer(&python) : NULL;
}

char *onnx_script_find_python(const Args *args, const char *package)
{
    g_autofree char *data = workspace_data_dir(args->ws);
    g_autoptr(List) origins = tool_list_origins(args);
    FOR_EACH (const char, origin, origins) {
        if (!g_str_has_prefix(origin, STOCK_PREFIX))
            continue;
        char *python = python_with(data, origin, package);
        if (python)
            return python;
    }
    return python_with(args->ws->root, ".venv", package);
}

void onnx_script_describe(Inputs *inputs, const char *python, const char *package)
{
    Hash script = hash_text(embedded_text(SCRIPT_SOURCE));
    inputs_add_text(inputs, "merlinfs's script for ONNX", script.hex);
    g_autofree char *part = g_strconcat("the version of ", package, NULL);
    g_autofree char *version = onnx_script_package_version(python, package);
    inputs_add_text(inputs, part, version);
}

/* In isolated mode, neither PYTHONPATH nor the user's own packages change what is imported. */
List *onnx_script_command(const char *python, const char *directory)
{
    g_autofree char *script = path_join(directory, SCRIPT_NAME);
    return list_of(WORDS(python, "-I", script));
}

bool onnx_script_write(const char *directory, GError **error)
{
    g_autofree char *script = path_join(directory, SCRIPT_NAME);
    const char *text = embedded_text(SCRIPT_SOURCE);
    return file_remove_tree(script, error) && file_create(script, text, strlen(text), 0600, error);
}
