/* The module on libarchive: module_load("archive"). */
#pragma once

#include "core/base/base.h"

typedef struct {
    /* A deflated zip of these files, each under its base name. */
    bool (*write_flat_zip)(const char *path, Words files, GError **error);
} ArchiveModule;

extern const ArchiveModule archive_module;
