#include "recipes/ray/sender/event_file.h"

#include <stdio.h>

#define EVENT_FILE "ray-events"
#define NAP_MS 50
#define NAPS_PER_LOOK_AT_PARENT 20

typedef FILE Stream;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stream, fclose)

void event_file_append(const Workspace *ws, RayTask *task, const TaskEvent *event)
{
    g_autoptr(GString) text = g_string_new(NULL);
    int flags = O_WRONLY | O_APPEND | O_CLOEXEC;
    if (!task->has_event_file) {
        g_string_printf(text, "{\"digest\":\"%s\"}\n", task->digest.hex);
        flags |= O_CREAT;
    }
    task->has_event_file = true;
    g_autoptr(Json) json = task_event_to_json(event);
    json_append(text, json, JSON_COMPACT);

    g_autofree char *path = store_job_path(ws, task->job, EVENT_FILE);
    g_auto(Fd) fd = open(path, flags, 0600);
    if (fd < 0 || !fd_write(fd, text->str, text->len))
        unlink(path);
}

static Stream *open_stream(const Job *job)
{
    g_autofree char *path = job_path(job, EVENT_FILE);
    return fopen(path, "re");
}

/* NULL at the end of what has been written whole. */
static Json *read_line(Stream *stream)
{
    g_autofree char *line = NULL;
    size_t size = 0;
    off_t start = ftello(stream);
    ssize_t length = getline(&line, &size, stream);
    if (length > 0 && line[length - 1] == '\n')
        return json_loadb(line, (size_t)length, 0, NULL);
    (void)fseeko(stream, start, SEEK_SET);
    return NULL;
}

bool event_file_is_for(const Job *job, const RayTask *task)
{
    if (job->record.attempt)
        return false;
    g_autoptr(Stream) stream = open_stream(job);
    if (!stream)
        return false;
    g_autoptr(Json) first = read_line(stream);
    return streq(json_get_text(first, "digest"), task->digest.hex);
}

bool fail_parent_died(GError **error)
{
    return fail(error, STEP_LOST, "the parent that was following it on Ray has died; retry that");
}

static bool fail_removed(GError **error)
{
    return fail(error, STEP_LOST,
                "its news from Ray could not be stored, as on a full disk; retry it");
}

static bool check_more_can_come(const Job *job, GError **error)
{
    g_autoptr(Job) parent = job_load(job->ws, job->record.parent, NULL);
    if (!parent || job_has_ended(parent))
        return fail_parent_died(error);
    g_autofree char *path = job_path(job, EVENT_FILE);
    return file_exists(path) || fail_removed(error);
}

/* Passes on the events that are there now, and gives whether the end was among them. */
static bool pass_on_new_events(Stream *stream, RayTask *task, const TaskListener *listener)
{
    for (;;) {
        g_autoptr(Json) line = read_line(stream);
        if (!line)
            return false;
        g_auto(TaskEvent) event = task_event_from_json(line);
        if (event.kind != TASK_EVENT_UNKNOWN)
            listener->on_event(task, &event, listener->data);
        if (event.kind == TASK_EVENT_END)
            return true;
    }
}

bool event_file_follow(const Job *job, RayTask *task, const TaskListener *listener, GError **error)
{
    g_autoptr(Stream) stream = open_stream(job);
    if (!stream)
        return fail_removed(error);
    for (int naps = 1; !pass_on_new_events(stream, task, listener); naps++) {
        if (naps % NAPS_PER_LOOK_AT_PARENT == 0 && !check_more_can_come(job, error))
            return false;
        if (!step_poll(NULL, 0, NAP_MS, error))
            return false;
    }
    return true;
}

void event_file_remove(const Job *job)
{
    g_autofree char *path = job_path(job, EVENT_FILE);
    unlink(path);
}
