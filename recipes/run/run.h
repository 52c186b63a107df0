/* A run is one model or program with one set of options. It gives one result. */
#pragma once

#include "recipes/run/backend.h"
#include "recipes/run/options.h"
#include "targets/compile/compile.h"

typedef struct FunctionCall FunctionCall;
typedef struct Play Play;
typedef struct Reference Reference;

/* All of it belongs to the plan. */
struct Run {
    /* What was asked for. */
    const Backend *backend;
    const Args *args;
    RunOptions options;
    const char *target;
    const char *hw;        /* or NULL */
    const char *build_dir; /* --build-dir, or one that suits the backend's run-time; or NULL */
    const char *model;
    const char *source;             /* as the user named it */
    const Compilation *compilation; /* NULL if that is a .vmfb or a program already */
    bool is_program;
    const char *artifact; /* what to run, by its name among the job's artifacts */
    const char *path;     /* where users find it; for messages and dry runs */

    /* For Merlin's `benchmark`. */
    GString *stdout_copy; /* if set, gets what a program prints on a board */
    bool passes_status;   /* the job exits with the program's status */

    /* From pipeline_add(). */
    Machine *machine;
    const char *folder;    /* of its own artifacts: "2/" among several runs, else "" */
    const Tool *benchmark; /* NULL unless a module is timed */
    const Tool *runner;    /* NULL unless one is run once, to be checked or for lack of a clock */
    Reference *reference;  /* NULL unless its outputs are checked */
    const char *unchecked; /* why a check that was due cannot be made, and the remedy; or NULL */
    Play *play;            /* NULL unless the player runs it or profiles it */
    FunctionCall *call;    /* for a module, as soon as its functions can be read */

    /* Once the artifact is made, which the next run's may then replace. */
    const char *file; /* has the artifact's content for the rest of the job */
    const char *artifact_hash;
    const char *compiler; /* its version, if this job compiled the artifact */
    Isa needs;
    GPtrArray *commands; /* see command.h */
};

/* For `args` that are no sweep: adds the steps that compile the artifact or take it as it is.
 * `backend` may be NULL if they have --target. */
Run *run_plan_artifact(Plan *plan, const Backend *backend, const Args *args, GError **error);

/* Likewise, with the compiler or the run-time that `build_dir` names, as --build-dir would. */
Run *run_plan_artifact_with(Plan *plan, const Backend *backend, const Args *args,
                            const char *build_dir, GError **error);

/* A .vmfb with the default options, for a script that runs outside any job. */
Run *run_of_module(Plan *plan, const char *path);

/* Refuses a sweep that would only run one file again and again, and an unknown --target. */
bool run_check_request(const Args *args, GError **error);

/* Whether the command's files are all models, all programs, or of both kinds. */
Use run_use_of_files(const Args *args);

/* --target, else the backend's; or NULL. */
const char *run_target(const Backend *backend, const Args *args);

/* By which the player's micro-kernels choose their code: --processor-word, else the machine's. */
uint64_t run_processor_word(const Run *run);

/* The name of an artifact that is this run's own. It belongs to the plan. */
const char *run_artifact_name(Plan *plan, const Run *run, const char *name);
