#include "targets/tensor/files.h"

#include "core/base/files.h"
#include "targets/tensor/formats.h"

#include <sys/mman.h>

static bool is_named_for_numpy(const char *path)
{
    return path_has_extension(path, ".npy") || path_has_extension(path, ".npz");
}

bool tensor_is_file_name(const char *path)
{
    return is_named_for_numpy(path) || path_has_extension(path, ".pb");
}

bool bytes_begin_with(GBytes *bytes, const char *start)
{
    size_t size = 0;
    const void *data = g_bytes_get_data(bytes, &size);
    return size >= strlen(start) && memcmp(data, start, strlen(start)) == 0;
}

GBytes *tensor_file_map(const char *path, bool wants_values, GError **error)
{
    g_auto(Fd) fd = file_open_to_read(path);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0) {
        error_set_errno(error, "cannot read %s", path);
        return NULL;
    }
    if (!S_ISREG(info.st_mode)) {
        g_set_error(error, FAILURE, EINVAL, "cannot read %s: it is not a regular file", path);
        return NULL;
    }
    /* Unlike the heap, a file in memory does not count into the peak of a child process. */
    g_auto(Fd) copy = wants_values ? memfd_create("tensor", MFD_CLOEXEC) : -1;
    if (wants_values && (copy < 0 || !fd_copy(fd, copy))) {
        error_set_errno(error, "cannot read %s", path);
        return NULL;
    }
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(wants_values ? copy : fd, FALSE, error);
    if (!file)
        g_prefix_error(error, "cannot read %s: ", path);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

static bool read_content(const char *path, GBytes *file, bool wants_values, GPtrArray *tensors,
                         GError **error)
{
    if (!g_bytes_get_size(file))
        return fail(error, EBADMSG, "it is empty");
    if (bytes_begin_with(file, NPY_MAGIC))
        return npy_read(file, wants_values, tensors, error);
    if (bytes_begin_with(file, "PK"))
        return npz_read(file, wants_values, tensors, error);
    if (bytes_begin_with(file, GIT_LFS_POINTER))
        return fail(error, EBADMSG, "it is only a pointer of Git LFS; run `git lfs pull`");

    g_autoptr(GError) cause = NULL;
    if (onnx_tensor_read(file, wants_values, tensors, &cause))
        return true;
    if (is_named_for_numpy(path))
        return fail(error, EBADMSG, "it is not in NumPy's format; write it with numpy.save");
    return fail_with(error, &cause);
}

static GPtrArray *read_file(const char *path, bool wants_values, GError **error)
{
    g_autoptr(GBytes) file = tensor_file_map(path, wants_values, error);
    if (!file)
        return NULL;
    g_autoptr(GPtrArray) tensors = tensors_new();
    if (read_content(path, file, wants_values, tensors, error))
        return g_steal_pointer(&tensors);
    g_prefix_error(error, "cannot read %s: ", path);
    return NULL;
}

GPtrArray *tensors_read(const char *path, GError **error)
{
    return read_file(path, true, error);
}

GPtrArray *tensors_read_types(const char *path, GError **error)
{
    return read_file(path, false, error);
}
