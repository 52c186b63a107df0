#include "targets/model/interface.h"

#include "core/base/mapping.h"
#include "core/hash/stamp.h"
#include "targets/model/format.h"
#include "targets/model/mlir.h"
#include "targets/model/mlir_bytecode.h"
#include "targets/model/mlir_note.h"
#include "targets/model/onnx.h"
#include "targets/model/vmfb.h"

#define SHORT_TEXT (256 << 10) /* is read again, which takes less than a millisecond */
#define QUICK_SIZE (4 << 20)   /* is read or hashed while a submission waits */

typedef struct {
    const char *path;
    ModelFormat format;
    FileStamp stamp;
    Mapping *map;
    const char *bytes;
    size_t size;
} ModelFile;

static void model_file_close(ModelFile *file)
{
    g_clear_pointer(&file->map, mapping_close);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ModelFile, model_file_close)

static bool model_file_open(ModelFile *file, const char *path, GError **error)
{
    if (!format_find(path, &file->format, error))
        return false;
    stamp_read(path, &file->stamp);
    file->map = mapping_open(path, error);
    if (!file->map)
        return false;
    file->path = path;
    file->size = file->map->size;
    file->bytes = file->map->bytes;
    return true;
}

static Interface *read_anew(const Workspace *ws, const ModelFile *file, GError **error)
{
    if (file->format == FORMAT_ONNX)
        return onnx_read(file->path, file->bytes, file->size, error);
    if (file->format == FORMAT_MODULE)
        return vmfb_read(file->path, file->bytes, file->size, error);
    if (file->format == FORMAT_MLIR_BYTECODE)
        return mlir_bytecode_read(ws, file->path, error);
    return mlir_read(file->path, file->bytes, file->size, error);
}

/* Whether reading it runs no program, and takes no more than `most_text` bytes of MLIR. */
static bool is_cheap(const ModelFile *file, size_t most_text)
{
    if (file->format == FORMAT_MLIR)
        return mlir_is_short(file->bytes, file->size, most_text);
    return file->format != FORMAT_MLIR_BYTECODE;
}

static bool is_unchanged(const ModelFile *file)
{
    FileStamp now;
    return stamp_read(file->path, &now) && stamps_are_equal(&file->stamp, &now);
}

static Interface *read_through_cache(const Workspace *ws, const ModelFile *file, GError **error)
{
    Hash content;
    if (!hash_file(file->path, &content, error))
        return NULL;
    Interface *interface = mlir_note_recall(ws, &content);
    if (interface)
        return interface;
    interface = read_anew(ws, file, error);
    if (interface && is_unchanged(file))
        mlir_note_keep(ws, &content, interface);
    return interface;
}

Interface *interface_read(const Workspace *ws, const char *path, GError **error)
{
    g_auto(ModelFile) file = {0};
    if (!model_file_open(&file, path, error))
        return NULL;
    g_autoptr(GError) cause = NULL;
    g_autoptr(Interface) interface = is_cheap(&file, SHORT_TEXT)
                                         ? read_anew(ws, &file, &cause)
                                         : read_through_cache(ws, &file, &cause);
    if (!mapping_check(file.map, error))
        return NULL;
    if (cause)
        g_propagate_error(error, g_steal_pointer(&cause));
    return g_steal_pointer(&interface);
}

bool interface_is_quick(const Workspace *ws, const char *path)
{
    g_auto(ModelFile) file = {0};
    if (!model_file_open(&file, path, NULL) || is_cheap(&file, SHORT_TEXT))
        return true;
    bool is_small = file.size <= QUICK_SIZE;
    if (is_small && file.format == FORMAT_MLIR)
        return true;
    Hash content;
    if (is_small ? !hash_file(path, &content, NULL) : !hash_recall(path, &content))
        return false;
    g_autoptr(Interface) noted = mlir_note_recall(ws, &content);
    return noted != NULL;
}

Function *interface_find_original(const Interface *source, const Function *compiled)
{
    FOR_EACH (Function, function, source->functions) {
        bool is_named_so = streq(function->name, compiled->name) || source->functions->len == 1;
        if (is_named_so && function->inputs->len == compiled->inputs->len &&
            function->outputs->len == compiled->outputs->len)
            return function;
    }
    return NULL;
}

static bool is_dynamic(const Function *function)
{
    FOR_EACH (const Port, input, function->inputs)
        if (tensor_type_count(&input->type) < 0)
            return true;
    return false;
}

bool interface_has_dynamic_input(const Interface *interface)
{
    if (!interface)
        return false;
    FOR_EACH (const Function, function, interface->functions)
        if (is_dynamic(function))
            return true;
    return false;
}
