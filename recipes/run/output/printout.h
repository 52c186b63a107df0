/* The measurements in what one run prints, read line by line on any backend: the rows of Merlin's
 * bare-metal benchmarks and of IREE's, and the totals of Merlin's samples for Linux. */
#pragma once

#include "recipes/results/result.h"

#define MOST_ROWS 100000 /* later ones are dropped */

typedef struct Printout Printout;

/* It writes into `result`. Printouts that share `row_count` share the limit of rows. */
Printout *printout_new(Result *result, size_t *row_count);
void printout_free(Printout *printout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Printout, printout_free)

/* False for a line that does not begin as a row does. */
bool printout_take_row(Printout *printout, const char *line);

/* Reads totals too, so give it only what a program prints, and no boot's messages. */
void printout_take_line(Printout *printout, const char *line);

/* Between the processes of a run. Rows that they repeat become samples of one measurement. */
void printout_end_process(Printout *printout);

/* Whether the rows so far have said nothing of a run. */
bool printout_is_empty(const Printout *printout);

/* Adds to the result what needed all the lines. */
void printout_finish(Printout *printout);
