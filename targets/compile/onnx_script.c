#include "targets/compile/onnx_script.h"

#include "core/base/embedded.h"
#include "targets/iree/packages.h"
#include "targets/iree/tool.h"

#define SCRIPT_NAME "onnx_models.py"
#define SCRIPT_SOURCE "targets/compile/" SCRIPT_NAME

/* NULL if it is not installed. ONNX Runtime's build for GPUs serves too, under another name. */
static char *package_version(const char *python, const char *package)
{
    g_autofree char *environment = g_canonicalize_filename("../..", python);
    g_autofree char *for_gpu = g_strconcat(package, "_gpu", NULL);
    g_autoptr(List) directories = packages_directories(environment);
    FOR_EACH (const char, packages, directories) {
        FOR_EACH_WORD (distribution, WORDS(package, for_gpu)) {
            char *version = packages_version(packages, distribution);
            if (version)
                return version;
        }
    }
    return NULL;
}

/* Takes `python`. */
static char *if_it_has(char *python, const char *package)
{
    g_autofree char *version = package_version(python, package);
    if (version && file_is_program(python))
        return python;
    g_free(python);
    return NULL;
}

char *onnx_script_python_beside(const char *program, const char *package)
{
    return if_it_has(g_canonicalize_filename("../python", program), package);
}

char *onnx_script_find_python(const Args *args, const char *package)
{
    g_autofree char *data = workspace_data_dir(args->ws);
    g_autoptr(List) origins = tool_list_origins(args);
    FOR_EACH (const char, origin, origins) {
        if (!g_str_has_prefix(origin, STOCK_PREFIX))
            continue;
        char *python = if_it_has(path_join(data, origin, "bin/python"), package);
        if (python)
            return python;
    }
    return if_it_has(path_join(args->ws->root, ".venv/bin/python"), package);
}

void onnx_script_describe(Inputs *inputs, const char *part, const char *python, const char *package)
{
    Hash script = hash_text(embedded_text(SCRIPT_SOURCE));
    g_autofree char *version = package_version(python, package);
    g_autofree char *both = g_strjoin(" ", script.hex, version, NULL);
    inputs_add_text(inputs, part, both);
}

/* In isolated mode, neither PYTHONPATH nor the user's own packages change what is imported. */
List *onnx_script_command(const char *python, const char *directory)
{
    g_autofree char *script = path_join(directory, SCRIPT_NAME);
    return list_of(WORDS(python, "-I", script));
}

bool onnx_script_lacked_memory(const GString *transcript)
{
    return strstr(transcript->str, "MemoryError") || strstr(transcript->str, "bad_alloc");
}

bool onnx_script_write(const char *directory, GError **error)
{
    g_autofree char *script = path_join(directory, SCRIPT_NAME);
    const char *text = embedded_text(SCRIPT_SOURCE);
    return file_remove_tree(script, error) && file_create(script, text, strlen(text), 0600, error);
}
