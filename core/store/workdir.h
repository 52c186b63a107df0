/* The private directory in which a product is made, inside the job's own.
 *
 * A tool may write the paths of its input and of some outputs into another, for error messages.
 * What may be cached is therefore made through a link in the cache, which belongs to no workspace.
 * That link later becomes a directory with those files, and lasts as long as the entry. */
#pragma once

#include "core/store/product.h"

typedef struct {
    const Product *product;
    const Job *job;
    char *real;       /* the directory itself */
    char *path;       /* for the tool: the link, or `real` */
    char *input_name; /* or NULL */
    bool is_in_cache; /* its files have moved there */
} Workdir;

/* Puts the file that the command reads as `input` in it, unless the product says that it stays. */
Workdir *workdir_new(const Job *job, const Product *product, const char *input, bool for_cache,
                     GError **error);

/* The command, with its input and outputs there. */
List *workdir_command(const Workdir *workdir, Words argv);

/* Leaves the files that the product may name in the cache, and notes them in its entry. */
bool workdir_move_to_cache(Workdir *workdir, Json *entry, GError **error);

/* Unless they have moved, those files stay with the job. */
void workdir_free(Workdir *workdir);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workdir, workdir_free)
