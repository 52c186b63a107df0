/* The commands that begin an execution, move it on, and show it. */
#pragma once

#include "core/op/args.h"

bool targetgen_orchestrate(const Args *args, GString *out, GError **error);
bool targetgen_execute(const Args *args, GString *out, GError **error);
bool targetgen_answer(const Args *args, GString *out, GError **error);
bool targetgen_continue(const Args *args, GString *out, GError **error);
bool targetgen_status(const Args *args, GString *out, GError **error);

/* The files of a target in the tree, which can be read before its execution has begun. */
bool targetgen_show_status(const Args *args, GString *out, GError **error);
bool targetgen_show_question(const Args *args, GString *out, GError **error);
