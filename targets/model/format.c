#include "targets/model/format.h"

#include "core/base/files.h"
#include "targets/model/vmfb.h"
#include "targets/tensor/files.h"

#define START_BYTES 256
#define BYTECODE_MAGIC "ML\xefR"
#define ONNX_FIRST_BYTE '\b' /* the tag of a ModelProto's first field */

#define ONLY_WEIGHTS                                                                            \
    "has only weights; export the model itself as ONNX, or name MLIR that loads them and give " \
    "this file to `run` with --parameters"

typedef struct {
    Words extensions;
    const char *advice;
    const char *magic; /* or NULL */
    size_t magic_at;
} Foreign;

/* IREE's own iree-import-tflite writes a TOSA that no release after 3.1.0 reads. */
static const Foreign foreign_formats[] = {
    {WORDS(".tflite", ".lite"),
     "is a TensorFlow Lite model; convert it with `python -m tf2onnx.convert --opset 17 --tflite "
     "MODEL.tflite --output MODEL.onnx` or `tosa-converter-for-tflite MODEL.tflite --bytecode -o "
     "MODEL.mlirbc`, both from pip. IREE's iree-import-tflite serves only its releases up to 3.1.0",
     .magic = "TFL3", .magic_at = 4},
    {WORDS(".pt", ".pth", ".pt2"),
     "is a file of PyTorch's; export the model as ONNX with torch.onnx.export(), or as MLIR with "
     "iree-turbine"},
    {WORDS(".keras", ".h5"), "is a Keras model; convert it to ONNX with tf2onnx, from pip"},
    {WORDS(".safetensors"), ONLY_WEIGHTS},
    {WORDS(".gguf"), ONLY_WEIGHTS, .magic = "GGUF"},
    {WORDS(".irpa"), ONLY_WEIGHTS, .magic = "IRPA"},
    {0},
};

static const Foreign *foreign_by_name(const char *path)
{
    FOR_EACH_ROW (Foreign, foreign, foreign_formats, advice)
        FOR_EACH_WORD (extension, foreign->extensions)
            if (path_has_extension(path, extension))
                return foreign;
    return NULL;
}

static const Foreign *foreign_by_content(const GString *start)
{
    FOR_EACH_ROW (Foreign, foreign, foreign_formats, advice) {
        bool may_have_magic = foreign->magic && start->len > foreign->magic_at;
        if (may_have_magic && g_str_has_prefix(start->str + foreign->magic_at, foreign->magic))
            return foreign;
    }
    return NULL;
}

bool format_is_foreign_name(const char *path)
{
    return foreign_by_name(path) != NULL;
}

/* `start` may be NULL. */
static bool check_not_foreign(const char *path, const GString *start, GError **error)
{
    const Foreign *foreign = start ? foreign_by_content(start) : NULL;
    if (!foreign)
        foreign = foreign_by_name(path);
    return !foreign || fail(error, EINVAL, "%s %s", path, foreign->advice);
}

bool format_check_not_foreign(const char *path, GError **error)
{
    g_autoptr(GString) start = file_read_start(path, START_BYTES, NULL);
    return check_not_foreign(path, start, error);
}

static ModelFormat format_of(const char *path, const GString *start)
{
    if (g_str_has_prefix(start->str, BYTECODE_MAGIC) && !path_has_extension(path, ".onnx"))
        return FORMAT_MLIR_BYTECODE;
    if (path_has_extension(path, ".vmfb"))
        return FORMAT_MODULE;
    return path_has_extension(path, ".onnx") ? FORMAT_ONNX : FORMAT_MLIR;
}

static bool check_is_text(const char *path, const GString *start, GError **error)
{
    bool has_nul = strlen(start->str) < start->len;
    if (!has_nul && start->str[0] != ONNX_FIRST_BYTE)
        return true;
    if (vmfb_begins(start->str, start->len))
        return fail(error, EINVAL, "%s is a compiled module, not MLIR; name it .vmfb", path);
    return fail(error, EINVAL,
                "%s is binary or UTF-16, not MLIR; save it as UTF-8, or name it .onnx if that "
                "is what it is",
                path);
}

bool format_find(const char *path, ModelFormat *format, GError **error)
{
    g_autoptr(GString) start = file_read_start(path, START_BYTES, error);
    if (!start)
        return false;
    bool is_whole_file = start->len < START_BYTES;
    if (is_whole_file && strspn(start->str, " \t\r\n") == start->len)
        return fail(error, EINVAL, "%s is empty; export the model again", path);
    if (g_str_has_prefix(start->str, GIT_LFS_POINTER))
        return fail(error, EINVAL,
                    "%s is only a Git LFS pointer; fetch the model with `git lfs pull`", path);
    if (!check_not_foreign(path, start, error))
        return false;
    *format = format_of(path, start);
    return *format != FORMAT_MLIR || check_is_text(path, start, error);
}
