#include "targets/model/interface.h"

#include "targets/model/mlir.h"
#include "targets/model/model.h"
#include "targets/model/onnx.h"

#define QUICK_TEXT (4 << 20)

Interface *interface_read(const Workspace *ws, const char *path, GError **error)
{
    (void)ws;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    if (!file)
        return NULL;
    size_t size = g_mapped_file_get_length(file);
    const char *bytes = size ? g_mapped_file_get_contents(file) : "";
    g_autofree char *lower = g_ascii_strdown(path, -1);
    if (g_str_has_suffix(lower, ".onnx"))
        return onnx_read(path, bytes, size, error);
    return mlir_read(path, bytes, size, error);
}

bool interface_is_quick(const Workspace *ws, const char *path)
{
    (void)ws;
    g_autofree char *lower = g_ascii_strdown(path, -1);
    return g_str_has_suffix(lower, ".onnx") || file_size_or_zero(path) <= QUICK_TEXT;
}
