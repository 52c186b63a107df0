#include "fs/watch/job_watches.h"

#include "fs/watch/disk.h"

static GHashTable *job_by_watch;
static GHashTable *watch_by_job;

static void make_tables(void)
{
    if (job_by_watch)
        return;
    job_by_watch = g_hash_table_new(NULL, NULL);
    watch_by_job = g_hash_table_new(NULL, NULL);
}

static int watch_of(JobId job)
{
    make_tables();
    return GPOINTER_TO_INT(g_hash_table_lookup(watch_by_job, GSIZE_TO_POINTER(job)));
}

void job_watch_remove(JobId job)
{
    int watch = watch_of(job);
    if (!watch)
        return;
    inotify_rm_watch(disk_inotify.deferred, watch);
    g_hash_table_remove(job_by_watch, GINT_TO_POINTER(watch));
    g_hash_table_remove(watch_by_job, GSIZE_TO_POINTER(job));
}

void job_watch_set(JobId job, int watch)
{
    if (watch_of(job) != watch)
        job_watch_remove(job);
    if (watch < 1)
        return;
    g_hash_table_insert(job_by_watch, GINT_TO_POINTER(watch), GSIZE_TO_POINTER(job));
    g_hash_table_insert(watch_by_job, GSIZE_TO_POINTER(job), GINT_TO_POINTER(watch));
}

JobId job_watch_find(int watch)
{
    make_tables();
    return (JobId)GPOINTER_TO_SIZE(g_hash_table_lookup(job_by_watch, GINT_TO_POINTER(watch)));
}
