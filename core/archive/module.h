/* What the files of the module "archive" share. */
#pragma once

#include "core/archive/archive.h"
#include "core/plan/step.h"

#include <archive.h>
#include <archive_entry.h>

typedef struct archive Archive;
typedef struct archive_entry Entry;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Entry, archive_entry_free)

bool fail_packing(Archive *writer, const char *path, GError **error);

bool write_zip(const Zip *zip, GError **error);
GPtrArray *read_zip(GBytes *zip, size_t most, GError **error);
bool pack_tar(Step *step, const char *path, const TarContent *content, GError **error);
bool unpack_tar(Step *step, const char *path, const char *directory, GError **error);
