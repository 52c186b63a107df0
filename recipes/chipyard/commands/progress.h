/* The steps of a recipe, and how far each has got: by what is on the disk, so that work done by
 * hand counts, and by its newest job. */
#pragma once

#include "recipes/chipyard/chipyard.h"

typedef struct {
    const char *name; /* the subcommand of `chipyard` */
    Words follows;    /* the steps whose new output makes this one necessary again */
    bool is_for_fpga;
    Finding output;  /* what the disk says */
    Finding overall; /* the same, unless its job is unfinished or has failed since */
    JobId job;       /* the oldest unfinished one, else the newest; 0 if it has none */
    bool has_unfinished_job;
} RecipeStep;

/* The RecipeSteps in order, which belong to the Chipyard. That must have a recipe, but need not be
 * located. `scan` also finds new edits in work trees, which takes long. */
GPtrArray *progress_read(Chipyard *cy, bool scan);

/* The words of the command that does the step. */
List *progress_command(const Chipyard *cy, const RecipeStep *step);
