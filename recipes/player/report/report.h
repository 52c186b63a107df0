/* Reading what a player printed; docs/player.md has the lines. Any text may come between them, and
 * before the mark on a line. */
#pragma once

#include "recipes/results/result.h"

typedef struct Report Report;

Report *report_new(void);
void player_report_free(Report *report); /* report_free() is a Ray node's */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, player_report_free)

/* Gives whether the line is a player's. A second report replaces the first. */
bool report_take_line(Report *report, const char *line);

/* Under Linux a player may write what it sends to a file, one piece after the other, in place of
 * `data` lines. Call this after the last line. The hashes still have to prove the outputs. */
void report_take_saved(Report *report, GBytes *file);

bool report_has_begun(const Report *report);
bool report_has_ended(const Report *report); /* the player ran to its end */

/* In users' words: what went wrong and where, what was running when a report broke off, or that it
 * arrived damaged, even if it has ended. NULL if the report does not tell. The caller frees it. */
char *report_fault(const Report *report);

/* What is taking long just now, for a job's progress; or NULL. The caller frees it. */
char *report_busy(const Report *report);

/* Of Tensor; NULL unless each arrived whole, as its hash proves. The caller frees the list. */
GPtrArray *report_outputs(const Report *report);

/* What was sent under that number, likewise; or NULL. The caller releases it. */
GBytes *report_data(const Report *report, uint32_t number);

/* False if no hash with that number arrived. */
bool report_hash(const Report *report, uint32_t number, uint64_t *hash);

/* Sets all that the report tells, but not the verdict. Its model and variant become the reported
 * ones. Only a report that has ended undamaged gives measurements. `accelerator` is set only to
 * yes, since a no matters only on a design that has one. */
void report_describe(const Report *report, Result *result);

/* Only the profile and the memory, from a pass beside the one that gave the result's timings. */
void report_describe_own_pass(const Report *report, Result *result);

/* The count of the start-up, and of the task that took longest in one call, from a profile; 0 if
 * the report does not tell. The tasks of one step count together, so no task took longer. */
uint64_t report_start_up(const Report *report);
uint64_t report_longest_task(const Report *report);
