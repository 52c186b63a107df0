/* Which function of a module is called, and with what. */
#pragma once

#include "recipes/run/arguments.h"
#include "recipes/run/run.h"

/* All of it belongs to the plan. */
struct FunctionCall {
    const Interface *interface; /* of the source where there is one; NULL if none can be read */
    const Function *function;   /* with its dimensions' sizes; NULL likewise */
    const char *function_name;  /* or NULL */
    GPtrArray *arguments;       /* of Argument */
    List *dims;                 /* NAME=N for each dynamic dimension of the inputs */
    Given **expected;           /* with --expect: for each output, or NULL where it has none */
};

/* The model that the run's module was made from. A compile leaves its MLIR beside a .vmfb. */
const char *call_source(Plan *plan, const Run *run);

/* Before the compile of an ONNX file, whose dimensions the call fixes. Sets the run's `call`,
 * unless the file cannot be parsed, which the importer may be better at. */
bool call_plan_for_onnx(Plan *plan, Run *run, const char *path, GError **error);

/* The call as the model's source tells it, before any compile. `*call` stays NULL if that cannot be
 * read, or not quickly enough for a submission. */
bool call_read_source(Plan *plan, const Run *run, const FunctionCall **call, GError **error);

/* For a planner. Refuses a missing input, and where the source is quick to read, a wrong call. */
bool call_check(Plan *plan, Run *run, GError **error);

/* Sets the run's `call` from the module and its source, unless it has one. */
bool call_find(Plan *plan, Run *run, GError **error);

/* Checks the call, and adds the step that finds it, makes the inputs artifacts and records the
 * user's files. */
bool call_plan(Plan *plan, Run *run, GError **error);

/* One of the flags that tell IREE's tools the call: `text`, and then the path of `file`. */
typedef struct {
    const char *text;
    const char *file; /* on this machine; or NULL */
} CallFlag;

/* A CallFlag for the parameters, the function, each input, and each of `outputs`, which may be
 * NULL. They belong to the plan. */
const GPtrArray *call_flags(Plan *plan, const Run *run, Words outputs);

/* If a complaint of IREE's tools is about the call and not about the model, a further line with the
 * way out; else "". */
const char *call_advice(const Run *run, const char *complaint, bool has_crashed);

bool call_has_made_up_inputs(const FunctionCall *call);
