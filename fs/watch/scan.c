#include "fs/watch/scan.h"

#include "core/job/job.h"
#include "fs/watch/disk.h"
#include "fs/watch/snapshot.h"

static void watch_sources(const TreeEntry *directory, const Pattern *pattern, Message *output)
{
    const Collection *collection = pattern->collection;
    List *(*list_sources)(const Args *) = collection ? collection->sources : pattern->view.sources;
    if (!list_sources)
        return;
    g_autoptr(List) sources = list_sources(directory->args);
    FOR_EACH (const char, source, sources) {
        if (collection && collection->mirrors) {
            int watch = inotify_add_watch(disk_inotify.immediate, source, NAME_EVENTS);
            message_set_int(output, "mirror watch", watch);
        } else {
            disk_watch_nearest(directory->args->ws, disk_inotify.deferred, source,
                               NAME_EVENTS | IN_CLOSE_WRITE);
        }
    }
}

static void watch_job(Workspace *ws, JobId job, Message *output)
{
    message_set_int(output, "job", job);
    if (!job_is_unfinished(ws, job))
        return;
    g_autofree char *directory = store_job_path(ws, job, NULL);
    int watch = inotify_add_watch(disk_inotify.deferred, directory, IN_MODIFY | IN_DELETE);
    message_set_int(output, "unfinished", true);
    message_set_int(output, "job watch", watch);
}

bool work_scan(Workspace *ws, Message *input, Message *output, GError **error)
{
    g_autoptr(TreeEntry) directory = input_find_entry(ws, input, error);
    if (!directory)
        return false;
    JobId job = entry_job(directory);
    if (job)
        watch_job(ws, job, output);
    if (message_int(input, "sources")) {
        watch_sources(directory, directory->pattern, output);
        FOR_EACH (const Pattern, child, directory->pattern->children)
            watch_sources(directory, child, output);
    }
    g_variant_dict_insert_value(output, "snapshot", snapshot_take(directory));
    return true;
}
