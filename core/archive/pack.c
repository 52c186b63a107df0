/* Writing a .tar.gz file. */
#include "core/archive/module.h"
#include "core/base/atomic_file.h"
#include "core/base/walk.h"

#define PROGRESS_BYTES (16 << 20)

typedef struct {
    Step *step;
    const char *path;
    const TarContent *content;
    Archive *writer;
    int64_t bytes; /* read so far */
    GError **error;
} Packing;

static bool add_header(Packing *packing, const WalkEntry *entry, const struct stat *info,
                       GError **error)
{
    g_autofree char *name = path_join(packing->content->top, entry->name);
    g_autoptr(Entry) header = archive_entry_new();
    archive_entry_copy_stat(header, info);
    archive_entry_copy_pathname(header, name);
    return archive_write_header(packing->writer, header) >= ARCHIVE_WARN ||
           fail_packing(packing->writer, packing->path, error);
}

static void count_bytes(Packing *packing, int64_t count)
{
    packing->bytes += count;
    if (packing->bytes % PROGRESS_BYTES < count)
        step_progress(packing->step, "%d MiB packed", (int)(packing->bytes >> 20));
}

static bool add_file(Packing *packing, const WalkEntry *file, GError **error)
{
    g_auto(Fd) fd = open(file->path, O_RDONLY | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return fail_errno(error, "cannot read %s", file->path);
    if (!add_header(packing, file, &info, error))
        return false;
    char chunk[65536];
    for (;;) {
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (count <= 0)
            return count == 0 || fail_errno(error, "cannot read %s", file->path);
        if (archive_write_data(packing->writer, chunk, (size_t)count) != count)
            return fail_packing(packing->writer, packing->path, error);
        count_bytes(packing, count);
        if (!step_check_stop(error))
            return false;
    }
}

static bool add_entry(Packing *packing, const WalkEntry *entry, GError **error)
{
    switch (entry->kind) {
    case WALK_FILE:
        return add_file(packing, entry, error);
    case WALK_DIRECTORY:
        return add_header(packing, entry, &entry->info, error);
    case WALK_LOOP:
        return fail(error, ELOOP, "cannot pack %s: it links to a directory above it", entry->path);
    case WALK_OTHER:
        return fail(error, EINVAL, "cannot pack %s: it is neither a file nor a directory",
                    entry->path);
    default:
        errno = entry->cause;
        return fail_errno(error, "cannot pack %s, or what it links to", entry->path);
    }
}

static WalkAction visit(const WalkEntry *entry, void *data)
{
    Packing *packing = data;
    return add_entry(packing, entry, packing->error) ? WALK_CONTINUE : WALK_STOP;
}

/* GNU's format keeps names as bytes, whatever the locale. With no time in gzip's header, the same
 * files give the same archive. */
static bool begin(Archive *writer, int fd)
{
    return archive_write_set_format_gnutar(writer) == ARCHIVE_OK &&
           archive_write_add_filter_gzip(writer) == ARCHIVE_OK &&
           archive_write_set_options(writer, "gzip:!timestamp") == ARCHIVE_OK &&
           archive_write_open_fd(writer, fd) == ARCHIVE_OK;
}

static bool write_tar(Step *step, const AtomicFile *file, const TarContent *content, GError **error)
{
    g_autoptr(Archive) writer = archive_write_new();
    if (!begin(writer, file->fd))
        return fail_packing(writer, file->path, error);
    Packing packing = {
        .step = step, .path = file->path, .content = content, .writer = writer, .error = error};
    Walk walk = {.visit = visit, .data = &packing, .links = FOLLOW_ALL_LINKS};
    FOR_EACH_WORD (part, content->parts) {
        if (!walk_tree(content->base, part, &walk)) {
            archive_write_fail(writer); /* or closing would pad the file that was being added */
            return false;
        }
    }
    return archive_write_close(writer) == ARCHIVE_OK || fail_packing(writer, file->path, error);
}

bool pack_tar(Step *step, const char *path, const TarContent *content, GError **error)
{
    if (!directory_make_parent(path, error))
        return false;
    g_autofree char *temporary = g_strconcat(path, ".part", NULL);
    g_autoptr(AtomicFile) file = atomic_file_open_via(path, temporary, 0666, error);
    return file && write_tar(step, file, content, error) &&
           atomic_file_commit(file, ATOMIC_SYNC_CONTENT, error);
}
