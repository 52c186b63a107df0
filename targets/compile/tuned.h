/* --tuned: choosing the winner that a command means. */
#pragma once

#include "targets/compile/compile.h"
#include "targets/compile/winner.h"

typedef struct {
    const char *backend;  /* whose own winner goes first; or NULL */
    const char *function; /* or NULL for any */
    Words dims;           /* NAME=N; a winner may have more, if only one set of sizes is left */
} WinnerWish;

/* For the request's model, target and hw: the backend's own winner, else hardware's, else an
 * emulator's, and among equals the newest. Fails with ENOENT if there is none or its compiler is
 * missing. The plan owns it, and gets a note that names it. */
const Winner *tuned_find(Plan *plan, const CompileRequest *request, const WinnerWish *wish,
                         GError **error);

/* Sets the `winner` of a `compile` command, and for ONNX the `dims` that it was found for. */
bool tuned_apply_to_compile(Plan *plan, CompileRequest *request, GError **error);

extern const Subject tuned_subject;
