/* The module on libarchive: module_load("archive"). */
#pragma once

#include "core/plan/plan.h"

typedef struct {
    /* A deflated zip of these files, each under its base name. */
    bool (*write_flat_zip)(const char *path, Words files, GError **error);

    /* Replaces `path` with a whole .tar.gz that has the `parts` of `base` ("" is all of it) under
     * the directory `top`. Links are followed. Uses every core, and constant memory. */
    bool (*pack)(Step *step, const char *path, const char *top, const char *base, Words parts,
                 GError **error);

    /* Makes `directory` from the one top directory of a tar file. Neither a member nor a link may
     * lead out of it. A damaged or refused archive is EBADMSG. The caller removes what is left. */
    bool (*unpack)(Step *step, const char *path, const char *directory, GError **error);
} ArchiveModule;

extern const ArchiveModule archive_module;
