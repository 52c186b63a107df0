/* Importing an ONNX model. The importer gets Merlin's arguments, which convert the model to opset
 * 17, unless the model needs others. If it cannot take the model as it is, it gets a copy that
 * onnx_models.py has prepared. */
#pragma once

#include "targets/compile/compile.h"
#include "targets/model/interface.h"

#define IMPORT_OPSET 17 /* to which an older model is converted */

struct Import {
    List *dims;               /* NAME=N, sorted */
    List *sizes;              /* the same as INPUT.AXIS=N, with inputs by position */
    bool converts;            /* the importer is asked to */
    bool may_fail_to_convert; /* and then it is asked again without that */
    bool is_large;            /* too large to be one protobuf message */
    bool changes_model;       /* the copy differs in more than where its weights are */
    const char *python;       /* which prepares the copy; NULL if none is needed */
};

/* Decides that, and notes in the plan what is not as Merlin has it. `interface` is NULL if it is
 * not known; otherwise it gets the sizes of `dims`. The result belongs to the plan. */
const Import *import_plan(Plan *plan, const Compilation *compilation, Interface *interface,
                          Words dims, GError **error);

/* The importer's command. It names the model's source, even if a copy will stand in for that. */
List *import_command(const Compilation *compilation, const char *output);

/* Adds what was decided to the import's key. */
void import_describe(Inputs *inputs, const Import *import);

/* Executes a step that has that command, as the `make` of a Product. */
bool import_execute(Step *step, const Compilation *compilation, GString *transcript,
                    GError **error);
