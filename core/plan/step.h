/* What a running step can do. These work only in a job's supervisor, whose environment is the
 * job's and whose directory is the root. Whatever waits must do so through step_poll(), or end when
 * a signal interrupts it and step_check_stop() says so. */
#pragma once

#include "core/plan/plan.h"

#include <poll.h>

#define STEP_LOST EOWNERDEAD /* the errno of a step that has lost its work: the job is `lost` */

/* Fails once the job is cancelled or has timed out. */
bool step_check_stop(GError **error);

/* poll(), failing likewise. A timeout is a success with no `revents`. */
bool step_poll(struct pollfd *fds, int count, int timeout_ms, GError **error);

/* In a job that has been told to stop: calls `last`, which may wait as if it had not been. */
void step_despite_stop(Step *step, StepFunc last);

/* Starts the job's clock again with this limit; 0 stops it. */
void step_set_timeout(double seconds);
bool step_timed_out(void);

/* Shows the job as waiting for something outside, and stops its clock; NULL ends that. */
void step_set_waiting(const char *what);

/* Takes a byte of a file that other workspaces lock too, as fd_lock() does. `what` follows
 * "waiting" in the job's status. */
bool step_lock(int fd, short type, off_t byte, const char *what, GError **error);

/* In a STEP_PREPARES step: comes to hold what the step needs by now, and makes the job `running`.
 */
bool step_begin(Step *step, GError **error);

bool step_log_text(const Step *step, const char *text, size_t size, GError **error);
void step_log(const Step *step, const char *format, ...) G_GNUC_PRINTF(2, 3); /* a line */

void step_set_stage(Step *step, const char *stage);
void step_progress(const Step *step, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A `key value` line of the job's status. The key `summary` also shows in a parent's table. */
void step_fact(const Step *step, const char *key, const char *value);

/* Each of these adds to job.json. */
void step_record_input(const Step *step, const char *path, const char *sha256);
void step_record_tool(const Step *step, const char *name, Json *description); /* takes that */
void step_record_command(const Step *step, Words argv);
void step_record_result(const Step *step, const char *file_name);
void step_record_cache(const Step *step, bool hit, const char *why_missed);

/* Extends the array or object that a higher layer keeps under `key`. Takes `more`. */
void step_record_extension(const Step *step, const char *key, Json *more);

/* Where the step's command names one of its planned paths, such as its `input` or `output`, at this
 * moment. That differs from `planned` only while the command runs in a private directory. */
const char *step_current_path(const Step *step, const char *planned);

typedef struct {
    Words argv;          /* the step's if NULL; a bare name is looked up on the job's PATH */
    const char *cwd;     /* the step's if NULL */
    Words env;           /* on top of the step's; a bare KEY unsets */
    GString *out;        /* takes stdout, up to 64 MiB, instead of the log */
    GString *transcript; /* gets a copy of what goes into the log, up to TRANSCRIPT_LIMIT */
    bool silent;         /* a probe: nothing goes into the log or job.json */
    bool trim_lines;     /* cut long lines in the log too */
    /* With `trim_lines`: a line that this takes reaches neither the log nor an error. */
    bool (*take_line)(Step *step, const char *line);
    int64_t *peak_memory; /* if set, gets the maximum resident size in bytes, or 0 if unknown */
    double timeout_s;
    int *status; /* if set, a non-zero exit is stored here and is no failure */
    /* Called at least every TICK_MS while the program runs. Its failure ends the program. */
    StepFunc tick;
} Spawn;

#define TICK_MS 100
#define TRANSCRIPT_LIMIT (1 << 20)

/* Runs a program to its end, with stdin from /dev/null. The error quotes the lines that explain a
 * failure. `spawn` may be NULL. */
bool step_spawn(Step *step, const Spawn *spawn, GError **error);

/* Calls the step's function, or else runs its command. */
bool step_execute(Step *step, GError **error);

/* Starts a program that works beside the step, with these standard streams (-1 for /dev/null). It
 * is ended with the job's other processes. Gives its id, or 0. */
pid_t step_start(Step *step, Words argv, const int streams[3], GError **error);

/* Output that comes from elsewhere, such as a network, treated as a program's is: logged, given to
 * the step's `on_line`, and remembered for output_explain(). */
typedef struct ProgramOutput ProgramOutput;
ProgramOutput *output_new(Step *step, const Spawn *spawn);
bool output_feed(ProgramOutput *output, const char *bytes, size_t size, GError **error);
bool output_finish(ProgramOutput *output, GError **error); /* takes a last line that has no end */
char *output_explain(const ProgramOutput *output);         /* "" or a newline before each line */
void output_free(ProgramOutput *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProgramOutput, output_free)
