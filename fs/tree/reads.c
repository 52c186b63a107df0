#include "fs/tree/reads.h"

#include "core/job/job.h"

bool work_lookup(Workspace *ws, Message *input, Message *output, GError **error)
{
    g_autoptr(TreeEntry) entry = input_find_entry(ws, input, error);
    if (!entry)
        return false;
    message_set_text(output, "target", entry->target);
    if (!arg_given(entry->args, "job"))
        return true;
    JobId id = entry_job(entry);
    message_set_int(output, "job", id);
    message_set_int(output, "ended", !store_is_active(ws, id));
    if (!(entry->pattern->view.flags & VIEW_WAITS))
        return true;
    g_autoptr(Job) job = job_load(ws, id, NULL);
    if (job)
        message_set_text(output, "submitted", job->record.submitted);
    return true;
}

static char *identity_of(const char *path, const struct stat *info)
{
    return g_strdup_printf("%ju %s", (uintmax_t)info->st_ino, path);
}

static bool describe_real(const TreeEntry *entry, Message *output, GError **error)
{
    g_autofree char *path = entry->pattern->view.file(entry->args);
    if (!path)
        return true;
    struct stat info;
    if (stat(path, &info) != 0) {
        message_set_text(output, "identity", "");
        return errno == ENOENT || fail_errno(error, "cannot read %s", path);
    }
    g_autofree char *identity = identity_of(path, &info);
    message_set_text(output, "identity", identity);
    message_set_int(output, "size", info.st_size);
    message_set_int(output, "time", file_nanoseconds(info.st_mtim));
    return true;
}

static bool describe(const TreeEntry *entry, bool with_content, Message *output, GError **error)
{
    const View *view = &entry->pattern->view;
    if (view->show || view->control) {
        g_autoptr(GString) content = entry_show(entry);
        message_set_int(output, "size", (int64_t)content->len);
        message_set_int(output, "hash", g_string_hash(content) | 1U << 31);
        if (with_content)
            message_set_bytes(output, "content", content->str, content->len);
    }
    if (entry->target)
        message_set_int(output, "size", (int64_t)strlen(entry->target));
    message_set_int(output, "time", entry_time(entry) * 1000);
    if (view->file)
        return describe_real(entry, output, error);
    return true;
}

bool work_stat(Workspace *ws, Message *input, Message *output, GError **error)
{
    g_autoptr(TreeEntry) entry = input_find_entry(ws, input, error);
    return entry && describe(entry, false, output, error);
}

bool work_read_generated(Workspace *ws, Message *input, Message *output, GError **error)
{
    g_autoptr(TreeEntry) entry = input_find_entry(ws, input, error);
    return entry && describe(entry, true, output, error);
}

static bool read_part(const char *path, Message *input, Message *output, GError **error)
{
    const char *expected = message_text(input, "identity");
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno == ENOENT && !expected)
        return true; /* a file that does not exist yet reads as empty */
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return fail_errno(error, "cannot read %s", path);
    g_autofree char *identity = identity_of(path, &info);
    if (expected && !streq(identity, expected))
        return fail(error, ESTALE, "%s was replaced while it was being read", path);
    size_t size = (size_t)message_int(input, "size");
    g_autofree char *bytes = g_malloc(size);
    ssize_t count = pread(fd, bytes, size, message_int(input, "offset"));
    if (count < 0)
        return fail_errno(error, "cannot read %s", path);
    message_set_bytes(output, "content", bytes, (size_t)count);
    message_set_int(output, "size", info.st_size);
    message_set_text(output, "real path", path);
    message_set_text(output, "identity", identity);
    return true;
}

bool work_read_real(Workspace *ws, Message *input, Message *output, GError **error)
{
    const char *real_path = message_text(input, "real path");
    if (real_path)
        return read_part(real_path, input, output, error);
    g_autoptr(TreeEntry) entry = input_find_entry(ws, input, error);
    if (!entry)
        return false;
    g_autofree char *path = entry->pattern->view.file(entry->args);
    return !path || read_part(path, input, output, error);
}
