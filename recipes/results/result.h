/* What one run measured, whether it passed, and what produced it. docs/results.md gives the stored
 * format, whose keys have the names of these fields. Only result.c reads or writes that JSON.
 *
 * A Result owns all that it points to. What it lacks is NULL, NO_NUMBER or NAN. */
#pragma once

#include "recipes/results/measurement.h"

typedef enum {
    VERDICT_UNKNOWN,
    VERDICT_PASSED,
    VERDICT_FAILED,
    VERDICT_TIMEOUT,
    VERDICT_KILLED,
    VERDICTS
} Verdict;

extern const char *const verdict_names[VERDICTS];

/* What carried out a model. A result that names neither is not the player's. */
#define RUNTIME_PLAYER "player"
#define RUNTIME_IREE "iree"

/* How the dispatches were measured. */
#define PROFILE_IN_CALL "in-call"   /* inside the calls that the result measured */
#define PROFILE_OWN_PASS "own-pass" /* inside whole calls by the player, beside IREE's timings */
#define PROFILE_SEPARATE "separate" /* each by a benchmark of its own */

typedef struct {
    char *name; /* identifies the machine or the bitstream */
    char *cpu;
    int64_t cores;
    char *bitstream_sha256;
    char *simulator_sha256;
    Json *details; /* an object of whatever else the backend knows */
} Hardware;

/* The backend's settings that change what is measured. */
typedef struct {
    char *runtime;
    char *wrapper;
} BackendSettings;

#define REFERENCE_EMULATOR "emulator" /* which runs the same code, for --only-dispatch */
#define REFERENCE_IREE "iree"         /* the one that shares the compiler with what it checks */

/* The comparison of a model's outputs with a reference. */
typedef struct {
    bool was_made;
    char *reference; /* "expect", "onnxruntime" or "iree" */
    int64_t values;
    int64_t non_finite;
    double largest_error;
    double cosine;
    double tolerance;
    double noise;      /* a share of the values, where the errors were judged as a whole */
    int64_t tolerated; /* the values that differ, where not each had to be close */
    char *difference;  /* NULL if the outputs agree */
} Check;

typedef struct {
    /* What was run. */
    int64_t job;
    char *time;
    char *command;
    char *backend;
    char *target;
    char *hw;
    char *label;
    char *model;
    char *variant;
    List *shapes;        /* of a model's inputs, as 1x128xi64; NULL if they are not known */
    bool made_up_inputs; /* the user gave none */
    char *device;        /* IREE's */
    int64_t threads;     /* the most that this could use, if that was limited */
    char *runtime;
    char *only_dispatch;    /* a glob: only a part of the model ran */
    int64_t processor_word; /* the features that the code was told of */
    YesOrNo vector;         /* some dispatch of a call has such instructions */
    YesOrNo accelerator;
    char *workaround; /* how the code was changed for an old qemu */

    /* How it ended. */
    Verdict verdict;
    bool accepted; /* the backend was told that this kind of failure is harmless */
    Check check;
    char *unchecked; /* why a check that was due could not be made, and the remedy */
    int64_t exit;    /* the status of a failed process that merlinfs started itself */
    char *fault;     /* what the player told of its end, in words */
    char *located;   /* what --locate found */

    /* How it ended, by a simulator's console. */
    int64_t exit_code;
    char *raw_verdict;
    char *assertion;
    YesOrNo guest_reported; /* no: a program under Linux began, and did not report its status */
    int64_t target_cycles;
    char *last_dispatch;
    YesOrNo last_dispatch_returned;

    /* What it measured. */
    Measurements *measurements; /* never NULL */
    Measurements *dispatches;   /* hottest first */
    char *profile;
    int64_t start_up;    /* in the unit of the measurement */
    int64_t memory;      /* exactly what code, weights and buffers need, in bytes */
    int64_t peak_memory; /* in bytes */
    int64_t module_size; /* of the module or the program, in bytes */
    bool traced;
    bool truncated;
    Json *reported; /* the other values that a program printed */
    char *reported_model;
    char *reported_variant;

    /* Where it ran. */
    Hardware hardware;
    double load;
    BackendSettings settings;
    char *node; /* of a Ray cluster */

    /* What produced it. */
    char *source;
    char *model_sha256;
    char *artifact_sha256;
    char *compiler;
    List *flags;
    int64_t compiled_by;
    char *workspace_commit;
    Json *inputs; /* as in the job's record */
    Json *tools;  /* likewise */
    char *imported_from;
    Json *search; /* of `tune`, which chose it */
} Result;

/* One that lacks everything. */
Result *result_new(void);
void result_free(Result *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Result, result_free)

/* Takes any JSON, since users may copy files in. A value of the wrong type counts as absent, and a
 * verdict that is none of ours as a failure. */
Result *result_from_json(const Json *object);
Json *result_to_json(const Result *result);

/* Sets a text field to a copy of `text`, which may be NULL. */
void result_set_text(char **field, const char *text);

/* Likewise, unless the field has a value. */
void result_fill_text(char **field, const char *text);

/* What its outputs were compared with, or NULL if they were not. */
const char *result_reference(const Result *result);

/* Whether that comparison says anything. One that proves nothing has its figures, and `unchecked`.
 */
bool result_was_checked(const Result *result);

bool result_is_players(const Result *result);

/* Whether the load average was above the number of cores, and that matters. */
bool result_was_busy(const Result *result);

/* The hash of one of its `tools`, or NULL. */
const char *result_tool_hash(const Result *result, const char *tool);

Hardware *hardware_new(void);
void hardware_free(Hardware *hardware);
void hardware_copy(Hardware *to, const Hardware *from);
