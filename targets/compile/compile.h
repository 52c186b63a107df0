/* Compiling one model for one target, and sweeps over many. */
#pragma once

#include "targets/iree/tool.h"
#include "targets/model/model.h"

/* All of it belongs to the plan. */
typedef struct {
    Model model;
    const char *target;
    const char *hw; /* or NULL */
    const char *directory;
    const char *staged; /* the names of files there, and among the job's artifacts */
    const char *result;
    bool stages_nothing;          /* as `staged` is the source, or is to be reused */
    List *dumps;                  /* likewise, of the other outputs */
    bool with_benchmarks;         /* each dispatch is compiled too */
    const char *phases_directory; /* of --dump-compilation-phases-to, or NULL */
    const Tool *compiler;
    const Tool *importer; /* or NULL */
    List *target_flags;
    List *own_flags; /* those that ask for `dumps` */
    List *flags;     /* all of them */
} Compilation;

extern const Subject compile_subject;

/* The positional `model`, and the options that `compile` and `run` share. */
extern const Option model_options[];
extern const Option compile_options[];

/* If the command is a sweep, gives the plan a child for each combination. */
bool sweep_plan(Plan *plan, const Args *args, const char *target, GError **error);

/* Adds the steps for a command that is no sweep. They hold nothing afterwards. */
const Compilation *compilation_plan(Plan *plan, const Args *args, const char *target,
                                    GError **error);

/* The name of the output directory: TARGET[_HW]_STEM[_SUFFIX][_LABEL]. */
char *compilation_name(const Args *args, const char *target, const char *hw, const Model *model);

/* What sets this apart from other compiles of the model, for results; "default" if nothing. */
char *compilation_variant(const Args *args, const char *hw);
