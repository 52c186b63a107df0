/* An entry is a file or directory of the tree that exists right now: a path that matches a pattern,
 * and the values that it gives to the pattern's `{name}`s. Nothing is cached, and all of this reads
 * the disk, so it is for workers. */
#pragma once

#include "core/job/store.h"
#include "core/op/args.h"
#include "fs/tree/pattern.h"

/* The name under which a view finds the path of its directory among its Args. */
#define ENTRY_DIRECTORY "(directory)"

typedef struct {
    char *path; /* "" for the top */
    const Pattern *pattern;
    const Pattern *directory;   /* the pattern itself, or that of the directory it is in */
    const Collection *timed_by; /* the last one in the path that knows when its members changed */
    Args *args;
    char *target; /* of a link */
} TreeEntry;

/* Each gives NULL if there is no such entry. */
TreeEntry *entry_find(Workspace *ws, const char *path);
TreeEntry *entry_child(const TreeEntry *directory, const char *name);

void entry_free(TreeEntry *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TreeEntry, entry_free)

/* The names that one child of a directory's pattern puts into its listing. */
List *entry_names(const TreeEntry *directory, const Pattern *child);

/* A generated file's content. A failure becomes `error` lines, so that `grep -r` can go on. */
GString *entry_show(const TreeEntry *entry);

/* The job that its directory is about: that job, or a place's newest. 0 if there is none. */
JobId entry_job(const TreeEntry *entry);

/* When what it stands for last changed, in microseconds; 0 if nothing on the disk says. */
int64_t entry_time(const TreeEntry *entry);

/* A MountedPathFunc, whose data is the workspace. */
char *entry_real_path(void *ws, const char *path);
