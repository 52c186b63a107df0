/* How one simulation ended. It has passed only if it says so and nothing speaks against it: VCS
 * exits 0 after a failed assertion, and so does any simulator after an error in DRAMSim2. The order
 * of the lines does not matter, since stdout and stderr reach us by different ways. */
#pragma once

#include "recipes/results/result.h"

#define STATUS_KILLED 137 /* by SIGKILL, as a shell gives it */

/* What a line can say. A later kind tells more, and so overrules an earlier one. */
typedef enum {
    SAID_NOTHING,
    SAID_FINISHED, /* the test driver's $finish, which is all that a pass prints without a trace */
    SAID_PASSED,
    SAID_STOPPED, /* any other $finish or $stop */
    SAID_ERROR,
    SAID_FAILED, /* the program's exit code */
    SAID_FAILED_AT_END,
    SAID_ASSERTION,
    SAID_TIMEOUT,
} Said;

/* All zeros to begin with. */
typedef struct {
    Said said;
    char line[256];    /* the first that said it */
    int64_t exit_code; /* the program's, if it failed */
    int64_t cycles;
    int status; /* of the simulator's process */
} Ending;

void ending_read_line(Ending *ending, const char *line);

Verdict ending_verdict(const Ending *ending);

/* Completes the result of one of the simulation's programs. One that reported its own status keeps
 * it, except that a bad ending counts against the last. One that began and never reported has not
 * passed, even if the machine then stopped well. */
void ending_describe(const Ending *ending, bool is_last, Result *result);
