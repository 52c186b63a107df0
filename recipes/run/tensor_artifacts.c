#include "recipes/run/tensor_artifacts.h"

#include "core/store/objects.h"
#include "recipes/run/scratch.h"
#include "targets/tensor/files.h"

#define MOST_VALUES_AS_TEXT 100000

static bool write_file(const Tensor *tensor, const char *path, bool as_npy, GError **error)
{
    if (!file_remove_tree(path, error) || !directory_make_parent(path, error))
        return false;
    if (as_npy)
        return tensor_write_npy(tensor, path, error);
    size_t size = 0;
    const void *bytes = g_bytes_get_data(tensor->bytes, &size);
    return file_create(path, bytes, size, 0644, error);
}

const char *tensor_artifact_add(Step *step, const Tensor *tensor, const char *name, GError **error)
{
    const char *path = scratch_path(step->plan, "tensor");
    if (!write_file(tensor, path, g_str_has_suffix(name, ".npy"), error) ||
        !artifact_add_file(step, name, path, true, NULL, error))
        return NULL;
    return plan_own(step->plan, artifact_path(step->plan->job, name), g_free);
}

bool tensor_artifacts_add(Step *step, const GPtrArray *tensors, const char *folder, GError **error)
{
    FOR_EACH (const Tensor, tensor, tensors) {
        const char *name = plan_string(step->plan, "%s/%u.npy", folder, tensor_index);
        if (!tensor_artifact_add(step, tensor, name, error))
            return false;
    }
    return true;
}

bool tensor_artifacts_add_text(Step *step, const GPtrArray *tensors, const char *function,
                               const char *name, GError **error)
{
    GString *text = scratch_text(step->plan);
    g_string_printf(text, "EXEC @%s\n", function);
    FOR_EACH (const Tensor, tensor, tensors) {
        g_string_append_printf(text, "result[%u]: hal.buffer_view\n", tensor_index);
        tensor_append_text(text, tensor, MOST_VALUES_AS_TEXT);
        g_string_append_c(text, '\n');
    }
    return artifact_add_text(step, name, text->str, error);
}
