/* A path of the tree that exists right now, with the values that it gives. Holds no cache. */
#pragma once

#include "core/job/store.h"
#include "core/op/args.h"
#include "fs/tree/shape.h"

/* The name under which a view finds the path of its directory among its Args. */
#define SPOT_DIRECTORY "(directory)"

typedef struct {
    char *path; /* "" for the top */
    const Shape *shape;
    const Shape *directory;     /* the shape itself, or that of the directory it is in */
    const Collection *timed_by; /* the nearest on the way that knows times */
    Args *args;
    char *target; /* of a link */
} Spot;

Spot *spot_find(Workspace *ws, const char *path); /* NULL if there is no such path */
Spot *spot_child(const Spot *directory, const char *name);
void spot_free(Spot *spot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spot, spot_free)

/* The names that one child of a directory's shape puts into its listing. */
List *spot_names(const Spot *directory, const Shape *child);

/* A generated file's content. A failure becomes `error` lines, so that walkers can go on. */
GString *spot_show(const Spot *spot);

/* The job that its directory is about: that job, or a place's newest. 0 if there is none. */
JobId spot_job(const Spot *spot);

/* When what it stands for last changed, in microseconds; 0 if nothing on the disk says. */
int64_t spot_time(const Spot *spot);

/* A MountedPathFunc, whose data is the workspace. */
char *spot_real_path(void *ws, const char *path);
