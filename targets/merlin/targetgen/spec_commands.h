/* The commands that read a spec and show or write what follows from it. */
#pragma once

#include "core/op/args.h"

bool targetgen_validate(const Args *args, GString *out, GError **error);
bool targetgen_explain(const Args *args, GString *out, GError **error);
bool targetgen_plan(const Args *args, GString *out, GError **error);
bool targetgen_generate(const Args *args, GString *out, GError **error);
bool targetgen_stage_mutation(const Args *args, GString *out, GError **error);
