/* The files that one command changes in a target's directory. They are gathered first, so that bad
 * input writes nothing, and then replaced one by one, each whole or not at all.
 *
 * `.targetgen-written.json` has the SHA-256 of each file as it was written, which shows whether
 * someone has edited it. Unlike the notes of core/store/ownership.h, it stays with a directory that
 * is copied, or that Ray's head goes on with. */
#pragma once

#include "core/base/files.h"
#include "core/base/json.h"
#include "core/store/dirlock.h"

typedef struct {
    char *directory;
    bool dry; /* nothing is locked or written */
    DirLock *lock;
    GPtrArray *changes;
    List *sources; /* see outputs_add_source() */
} Outputs;

Outputs *outputs_new(const char *directory, bool dry);
void outputs_free(Outputs *outputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outputs, outputs_free)

/* Makes the directory and keeps other commands out of it, unless this is a dry run. */
bool outputs_lock(Outputs *outputs, GError **error);
void outputs_unlock(Outputs *outputs);

/* What is written will be no more readable than this file or directory, if there is one. */
void outputs_add_source(const Outputs *outputs, const char *path);

/* Reads a JSON object from the directory. `*found` stays NULL if there is no such file. */
bool outputs_read(const Outputs *outputs, const char *name, Json **found, GError **error);

/* A flag for an execution's state. That cannot be made again, so a power cut must not tear it; and
 * commands carry it on whoever wrote it, so it never counts as edited. */
enum { DURABLE = 1 };

/* A string is the file's bytes, null removes it, and all else is written as JSON. A later change of
 * the same file replaces an earlier one. */
void outputs_add(Outputs *outputs, const Json *content, int flags, const char *name_format, ...)
    G_GNUC_PRINTF(4, 5);

/* Takes a list of {name: content}. */
void outputs_add_all(Outputs *outputs, const Json *list);

/* Of the changes so far, cancels those to files that are not as they were written: `files`, and
 * all below `trees`. Only in a tree does a file that we have no record of count as edited. */
void outputs_leave_edits(Outputs *outputs, Words files, Words trees);

/* {path below the tree: content} of the files that someone has edited or added there. */
Json *outputs_read_edits(const Outputs *outputs, const char *tree, GError **error);

/* Makes the changes in order, leaving alone what is right already. Any other file that is not as
 * it was written moves to `merlinfs-kept/N/`. A dry run lists the changes instead. */
bool outputs_commit(Outputs *outputs, GString *out, GError **error);
