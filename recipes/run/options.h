/* The options of `run` that all backends share, and which of them a run may have. */
#pragma once

#include "core/plan/plan.h"
#include "recipes/results/result.h"

#define DEVICE_TASK "local-task"
#define DEVICE_SYNC "local-sync"

extern const Option input_options[]; /* what it runs */
extern const Option call_options[];  /* what it shares with `pack` */
extern const Option run_options[];   /* the rest */

/* All of it belongs to the plan. A list is empty if its option is not given. */
typedef struct {
    /* For a model. */
    const char *function; /* or NULL */
    Words inputs;
    Words dims;
    Words parameters;
    const char *device;
    double min_time_s;
    int threads; /* the most workers of local-task; 0 for IREE's own choice */
    YesOrNo check;
    Words expected;
    const char *reference; /* or NULL */
    double tolerance;      /* NAN if it is not given */
    bool saves_outputs;
    bool times_dispatches;
    const char *only_dispatch; /* or NULL */
    bool locates;
    uint64_t processor_word;

    /* For a program. */
    Words arguments;
    Words files;

    int repetitions;
    Words env;
    const char *cpus; /* as typed; or NULL */
    Words cpu_ids;
    Words wrapper;
    bool is_traced;
} RunOptions;

bool run_options_read(Plan *plan, const Args *args, bool is_program, RunOptions *options,
                      GError **error);

/* Those of a model for which nothing is given. */
RunOptions run_options_default(void);

typedef enum { FOR_BOTH, FOR_MODELS, FOR_PROGRAMS } Use;

/* Refuses an option that needs an ability that is not in `can` (machine.h), or that is of no use to
 * what the command runs. */
bool run_options_check(const Args *args, unsigned can, Use use, GError **error);

/* Fails if one of these options is on. `why` follows its name. */
bool run_options_refuse(const Args *args, Words options, const char *why, GError **error);
