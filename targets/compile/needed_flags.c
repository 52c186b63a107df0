#include "targets/compile/needed_flags.h"

#include "targets/compile/flag_parser.h"

#define DEMOTE_F64 "iree-input-demote-f64-to-f32"
#define KEEP_F64_FLAG "--" DEMOTE_F64 "=false"

/* IREE turns f64 into f32, and then misreads the bytes of such an input. Inside a model that costs
 * only precision, while keeping f64 there fails to link if it needs tanh or the like. */
Words needed_flags(const Interface *interface)
{
    static const char *const for_f64[] = {KEEP_F64_FLAG, NULL};
    return interface && interface->has_f64 ? for_f64 : NULL;
}

void needed_flags_add(Plan *plan, Compilation *compilation, const Interface *interface,
                      Words users_flags)
{
    Words needed = needed_flags(interface);
    if (!needed || flags_have(list_words(compilation->flags), DEMOTE_F64) ||
        flags_have(users_flags, DEMOTE_F64))
        return;
    plan_note(plan, "the model takes or gives f64, so the compiler gets " KEEP_F64_FLAG);
    list_add_all(compilation->needed_flags, needed);
    list_add_all(compilation->flags, needed);
}
