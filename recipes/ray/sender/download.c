#include "recipes/ray/sender/download.h"

#include "core/http/http.h"
#include "core/ray/cipher.h"
#include "core/store/objects.h"

static bool fetch(const ReportSource *source, const char *name, const char *to, GError **error)
{
    g_autofree char *sealed = path_join(source->directory, "sealed");
    bool ok = directory_make(source->directory, error) &&
              ray_node_download(source->ray, source->node, name, sealed, error) &&
              cipher_unseal(source->secret, name, sealed, to, error);
    unlink(sealed);
    return ok;
}

Json *download_part(const ReportSource *source, const char *name, GError **error)
{
    g_autofree char *path = path_join(source->directory, "part");
    if (!fetch(source, name, path, error))
        return NULL;
    g_autoptr(GString) text = file_read(path, HTTP_BODY_LIMIT, error);
    unlink(path);
    if (!text)
        return NULL;
    ray_hide_token(source->ray, text);
    Json *events = json_loadb(text->str, text->len, 0, NULL);
    if (!events)
        fail(error, EBADMSG, "%s from Ray is not JSON", name);
    return events;
}

static bool is_gone(const ReportSource *source, const char *name)
{
    g_autoptr(List) names = ray_node_files(source->ray, source->node, name, NULL);
    return names && !list_has(names, name);
}

/* The variants of a sweep have files in common, and an import may have been done here before. */
static bool have_file(const ReportSource *source, const Workspace *ws, const Hash *hash)
{
    g_autofree char *path = path_join(source->directory, hash->hex);
    g_autofree char *objects = objects_directory(ws);
    return file_exists(path) || objects_share(objects, source->directory, hash, NULL);
}

static bool download_output(const ReportSource *source, const TaskOutput *output,
                            const Workspace *ws, const char *received, GError **error)
{
    Hash hash = hash_from_hex(output->hash);
    g_autofree char *path = path_join(source->directory, hash.hex);
    g_autoptr(GError) cause = NULL;
    if (!have_file(source, ws, &hash) && !fetch(source, output->beside, path, &cause))
        return is_gone(source, output->beside) || fail_with(error, &cause);
    /* The job may have been removed meanwhile. If not, it will say that the file is missing. */
    g_autofree char *to = path_join(received, hash.hex);
    if (mkdir(received, 0700) == 0 || errno == EEXIST) {
        G_GNUC_UNUSED int linked = link(path, to);
    }
    return true;
}

bool download_outputs(const ReportSource *source, const TaskEnd *end, const Workspace *ws,
                      JobId job, GError **error)
{
    g_autofree char *received = store_job_path(ws, job, RECEIVED);
    FOR_EACH (const TaskOutput, output, end->outputs) {
        if (!output->beside || !output->hash || !hash_is_valid(output->hash))
            continue;
        if (!download_output(source, output, ws, received, error))
            return false;
    }
    return true;
}
