/* Writing a file whole or not at all: into a temporary beside it, which then takes its name.
 * Freeing an AtomicFile that was not committed removes the temporary.
 *
 * g_file_set_contents_full() does not stream, does not hide its temporary from watchers, and loses
 * the errno. */
#pragma once

#include "core/base/files.h"

typedef struct {
    Fd fd; /* the temporary, open for writing */
    char *path;
    char *temporary;
} AtomicFile;

typedef enum {
    ATOMIC_UNSYNCED = 0,
    ATOMIC_SYNC_CONTENT = 1 << 0, /* a power cut leaves the old file or the whole new one */
    ATOMIC_SYNC_NAME = 1 << 1,    /* with that, it leaves the new one once the commit returns */
    ATOMIC_KEEP_EXISTING =
        1 << 2, /* if there is a file already, it stays and the commit succeeds */
} AtomicFlags;

/* The temporary gets a unique, hidden name. The directory must exist. */
AtomicFile *atomic_file_open(const char *path, mode_t mode, GError **error);

/* For the only writer of `temporary`: this replaces whatever a killed one left there. */
AtomicFile *atomic_file_open_via(const char *path, const char *temporary, mode_t mode,
                                 GError **error);

bool atomic_file_write(AtomicFile *file, const void *data, size_t size, GError **error);

/* `flags` are AtomicFlags. */
bool atomic_file_commit(AtomicFile *file, unsigned flags, GError **error);

/* For a file whose name follows from its content, and so was not known when it was opened. */
bool atomic_file_commit_as(AtomicFile *file, const char *path, unsigned flags, GError **error);

void atomic_file_free(AtomicFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AtomicFile, atomic_file_free)

/* All the steps for a content that is in memory. Makes the directory if needed. */
bool atomic_file_put(const char *path, const GString *content, mode_t mode, unsigned flags,
                     GError **error);
