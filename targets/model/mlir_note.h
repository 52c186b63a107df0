/* The Interface of an MLIR file as a note in the cache, under the hash of the file's content. */
#pragma once

#include "core/hash/hash.h"
#include "targets/model/interface.h"

/* NULL if there is none. */
Interface *mlir_note_recall(const Workspace *ws, const Hash *content);
void mlir_note_keep(const Workspace *ws, const Hash *content, const Interface *interface);
