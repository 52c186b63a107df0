/* A Linux machine that takes one command at a time, and answers at once: this one, an emulator on
 * it, or a board. A ShellKind says how to reach it, and shell.c executes a batch through that. */
#pragma once

#include "recipes/run/batch.h"

#define SHELL_CAN_ALL (CAN_RUN_LINUX | CAN_TIME | CAN_PIN | CAN_TRACE)

typedef struct Shell Shell;

typedef struct {
    Spawn spawn;      /* without `cwd`, `timeout_s` and `status` */
    const char *name; /* for messages */
    GString *copy;    /* see Run.stdout_copy */
    bool is_timed;
    double elapsed_ns; /* then set by the call, by the machine's own clock */
} Call;

/* Strings that these give belong to the plan. */
typedef struct {
    /* Makes an empty directory there for the calls, and completes the Machine. */
    bool (*enter)(Shell *shell, Step *step, GError **error);

    /* Makes a local file readable there, and gives its path as calls see it. With `as_copy`, it is
     * an executable copy under exactly that name, which they may change. */
    const char *(*put)(Shell *shell, Step *step, const char *path, const char *name, bool as_copy,
                       GError **error);

    /* A command that fails gives an EXIT_STATUS error; any other is the machine's own fault. */
    bool (*call)(Shell *shell, Step *step, Call *call, GError **error);

    /* Gives the paths on this machine of files that a call has written, in the order of `names`. A
     * file that it has not written is missing here too. */
    List *(*fetch)(Shell *shell, Step *step, Words names, GError **error);

    /* Makes artifacts of the files that calls have made or changed. */
    bool (*collect)(Shell *shell, Step *step, GError **error);

    /* For another machine: a port here that leads to that port there during the next call; or 0. */
    int (*forward)(Shell *shell, int port, GError **error);

    /* For another machine: ends what still runs there. May come at any time, and again. */
    void (*leave)(Shell *shell, bool wait);

    const char *why_no_peak; /* for the log, after calls that gave no peak memory */
} ShellKind;

/* The plan owns it. */
struct Shell {
    Machine machine;
    const ShellKind *kind;
    const char *device;    /* held while it works; or NULL */
    int machine_need;      /* how much of this machine that takes, as for NEED_MACHINE; or 0 */
    bool is_emulated;      /* so the size of a process is the emulator's */
    const char *runtime;   /* see runtime_choose(); NULL for the compiler's own tools */
    bool may_lack_runtime; /* nobody named one, so the player will do */
};

/* `can` is some of SHELL_CAN_ALL. */
void shell_init(Plan *plan, Shell *shell, const ShellKind *kind, const char *name, unsigned can);

/* Enters it, and learns its vector length. */
bool shell_enter(Shell *shell, Step *step, GError **error);
void shell_leave(Shell *shell, bool wait);

/* For `collect`: counts one more file, and fails past the limit. */
bool shell_count_output(int *count, GError **error);

/* A socket that listens on a free port of the loopback address; -1 on failure. */
int shell_listen(int *port, GError **error);
