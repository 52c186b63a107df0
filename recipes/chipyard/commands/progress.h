/* The steps of a recipe, and how far each has got: by what is on the disk, so that work done by
 * hand counts, and by its newest job. */
#pragma once

#include "recipes/chipyard/chipyard.h"

typedef struct {
    const char *name; /* the subcommand */
    Words follows;    /* the steps whose new output makes this one necessary again */
    bool is_for_fpga;
    Finding output; /* what the disk says */
    Finding shown;  /* and with its job */
    JobId job;      /* the newest, or 0 */
} Milestone;

/* Of Milestone, in order; it belongs to the Chipyard, which has a recipe and need not be located.
 * `scan` also finds new edits in work trees, which takes long. */
GPtrArray *progress_read(Chipyard *cy, bool scan);
