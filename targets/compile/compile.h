/* Compiling one model for one target, and sweeps over many. */
#pragma once

#include "targets/iree/tool.h"
#include "targets/model/model.h"
#include "targets/target.h"

#define DIM_WITH_REUSE \
    "--dim acts before the import, which --reuse-imported-mlir skips; leave out one of them"

typedef struct Import Import;
typedef struct Winner Winner;

/* What a caller wants compiled. */
typedef struct {
    const Args *args; /* of a command that declares `model` and compile_options */
    const char *target;
    const char *last_phase; /* to stop at, which gives MLIR; NULL for a whole compile */
    bool times_dispatches;  /* each dispatch is compiled too, and with the user's flags */
    const char *build_dir;  /* the compiler, as --build-dir names it; NULL for the usual one */
    Words dims;             /* NAME=N for each dimension to fix in an ONNX model; or NULL */
    const Winner *winner;   /* whose compiler and flags it takes; or NULL */
} CompileRequest;

/* All that was decided about one compile. The steps read this and none of the compile's options.
 * All of it belongs to the plan. */
typedef struct {
    Model model;
    const char *target;
    const char *hw;       /* or NULL */
    const Winner *winner; /* or NULL */
    bool is_trial;        /* it leaves only artifacts */
    const Tool *compiler;
    const Tool *importer; /* or NULL */
    const Import *import; /* with an importer */

    const char *directory;        /* the output directory */
    bool user_chose_directory;    /* with --output-dir */
    const char *phases_directory; /* of --dump-compilation-phases-to, or NULL */
    const char *link_name;        /* in `compile/TARGET/out/` */

    /* These are names in the output directory, and among the job's artifacts. */
    const char *staged; /* the MLIR that the compiler reads */
    const char *result;
    List *dumps;

    bool may_reuse_staged; /* --reuse-imported-mlir */
    bool stages_nothing;   /* `staged` is the source itself, or is there and will be reused */

    List *flags;        /* all of them, in order */
    List *target_flags; /* those from the target's file and --tracy */
    List
        *needed_flags; /* those added for the model's sake; a check of a submission may lack them */
    List *speed_flags; /* those among `target_flags` that speed_flags.h is about */
    List *own_flags;   /* those that ask for `dumps` */

    bool with_benchmarks; /* each dispatch is compiled too, with `target_flags` */
    List *dispatch_flags; /* the user's flags, if the dispatches get them as well; or NULL */
} Compilation;

extern const Subject compile_subject;

/* The positional `model`, and the options that `compile` and `run` share. */
extern const Option model_options[];
extern const Option compile_options[];

/* compilation_plan() for a `compile` command that is no sweep. */
const Compilation *compile_command_plan(Plan *plan, GError **error);

/* If the command is a sweep, gives the plan a child for each combination. */
bool sweep_plan(Plan *plan, const Args *args, const char *target, GError **error);

/* Adds the steps for a request that is no sweep. They hold nothing afterwards. */
const Compilation *compilation_plan(Plan *plan, const CompileRequest *request, GError **error);

/* The ONNX file that compilation_plan() would import, or NULL. It belongs to the plan. */
const char *compile_request_onnx(Plan *plan, const CompileRequest *request);

/* Fails if --output-dir, which --output abbreviates, seems to be meant as a file. */
bool compile_check_output_dir(const Args *args, GError **error);

/* The path of `name` in the output directory. It belongs to the plan. */
const char *compilation_path(Plan *plan, const Compilation *compilation, const char *name);

/* The file that the compile starts from: the model's source, or the staged MLIR that it reuses. */
char *compilation_first_input(const Compilation *compilation);

/* The name of the output directory: TARGET[_HW]_STEM[_SUFFIX][_LABEL]. */
char *compilation_name(const Args *args, const char *target, const char *hw, const Model *model);

/* What sets this apart from other compiles of the model, for results; "default" if nothing. */
char *compilation_variant(const Args *args, const char *hw);
