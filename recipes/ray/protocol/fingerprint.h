/* A compile's fingerprint is what it reads, as the code that makes its cache keys tells it, but in
 * terms that hold on any machine. The sender puts its fingerprint into the order, and a node
 * compiles only while its own is the same. */
#pragma once

#include "core/store/inputs.h"
#include "recipes/ray/protocol/order.h"
#include "targets/compile/compile.h"

typedef struct {
    Json *parts;    /* by name, a list of values: one, unless several files stand for that name */
    Inputs *inputs; /* as the keys have them */
    bool for_this_cpu;
    Hash import_key; /* if it imports; `parts` has only what all installs of a release share */
} Fingerprint;

/* Of `order`, this needs `root`, `state` and `runs_there`. */
Fingerprint *fingerprint_new(const Workspace *ws, const Compilation *compilation,
                             const Order *order);

/* On a node: the compile of a `compile` or `run` that names its target. It belongs to `*plan`,
 * which is the caller's to free and is not to be executed. */
const Compilation *fingerprint_plan_compile(const Args *args, const Order *order, Plan **plan,
                                            GError **error);

void fingerprint_free(Fingerprint *fingerprint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fingerprint, fingerprint_free)

/* What is not as the order has it, a phrase for each. */
List *fingerprint_compare(const Fingerprint *fingerprint, const Order *order);

/* Whether nothing has changed between the two, not even to change back. */
bool fingerprint_is_unchanged(const Fingerprint *before, const Fingerprint *after);

/* Likewise, between that one and now. */
bool fingerprint_still_holds(const Fingerprint *fingerprint, const Workspace *ws,
                             const Compilation *compilation);
