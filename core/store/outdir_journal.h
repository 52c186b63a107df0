/* The journal that outdir.c keeps of a replacement, so that any later job can finish or undo it.
 *
 * It is a series of records: a kind, a text, and a zero byte. Each is appended before what it tells
 * of is done. A signed tree has a journal too, which only lists its files as ours. */
#pragma once

#include "core/base/files.h"

#define OUTDIR_JOURNAL ".written-by-merlinfs"

typedef enum {
    RECORD_MOVED = 'm',      /* the name of a file or directory that is moved away */
    RECORD_WAS_ABSENT = 'a', /* a name at which there was nothing to move */
    RECORD_OURS = 'o'        /* the stamp of a file that may be destroyed */
} RecordKind;

typedef struct {
    List *moved, *absent;
    GHashTable *ours; /* a set of stamps */
} OutdirJournal;

/* A file's inode, size and mtime as text. Its ctime is left out, since a move changes that. */
char *outdir_journal_stamp(const struct stat *file);

/* These append to the journal in `directory`, and make both if they are missing. The second lists
 * every file at or below `paths` as ours. */
bool outdir_journal_add(const char *directory, RecordKind kind, const char *text, GError **error);
bool outdir_journal_add_files(const char *directory, Words paths, GError **error);

/* Empty if the directory has none. */
OutdirJournal *outdir_journal_read(const char *directory);

/* Adds to it the journals of the signed trees at or below `base/name`. */
void outdir_journal_read_signed(OutdirJournal *journal, const char *base, const char *name);

bool outdir_journal_has_file(const OutdirJournal *journal, const struct stat *file);

void outdir_journal_free(OutdirJournal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OutdirJournal, outdir_journal_free)
