/* How one run ended on a machine, before anything is checked or judged. */
#pragma once

#include "recipes/player/report/report.h"

#define IREE_REFUSED "INVALID_ARGUMENT; "

typedef struct {
    Result *result; /* the machine's verdict, and the measurements that the run printed */
    /* Of GString: the stdout of each captured command, in order, up to the first that failed. */
    GPtrArray *outputs;
    /* Of GBytes: the `written` files of the commands, in order, as far as they arrived whole. */
    GPtrArray *files;
    Report *report;  /* what a player printed, if any did */
    char *complaint; /* the machine's words on a failure; NULL if the result says it all */
    char *refusal;   /* the first line on a console with IREE_REFUSED or a wrong version; or NULL */
} Outcome;

Outcome *outcome_new(void);
void outcome_free(Outcome *outcome);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outcome, outcome_free)

/* A list that owns its Outcomes. */
GPtrArray *outcomes_new(void);

/* Gives the report what a player has printed. */
void outcome_take_printed(Outcome *outcome, const GString *printed);

/* If a player has reported, completes the result. It has not passed unless that ran to its end. */
void outcome_take_report(Outcome *outcome);

/* The result keeps the largest. 0 stands for a size that is not known. */
void outcome_note_peak_memory(Outcome *outcome, int64_t bytes);

/* The signal that an exit status stands for, as shells report it; or 0. */
int shell_signal_of(int status);

/* The signal that ended the run's process under Linux; or 0. */
int outcome_signal(const Outcome *outcome);

/* Whether that is a fault which its data may have caused, such as an index out of range. */
bool outcome_has_crashed(const Outcome *outcome);

/* Adds the cause and the way out to the complaint, if the signal was SIGILL. */
void outcome_explain_illegal_instruction(Outcome *outcome, bool is_program);

/* Whether the run printed timings and then failed only by one of these exit codes: "1,5" or NULL.
 */
bool outcome_is_accepted(const Outcome *outcome, const char *accepted_codes);
