/* What the program hands to core/, which knows neither its commands nor what they work on. */
#pragma once

#include "core/op/operation.h"

typedef struct {
    const Subject *const *subjects; /* NULL-terminated, in the order of --help */

    const char *root_variable; /* the environment variable that names the workspace */
    Words root_signs;          /* paths, of which any one marks a directory as a workspace */
    Words names;               /* a command line that is written to the tree may begin with one */

    /* Whether a command can take --on, and the plan of any command that was given it. */
    bool (*can_move)(const Operation *op);
    PlanFunc plan_elsewhere;
} Program;

/* main() sets this before anything else. Until then it is a program without commands. */
extern const Program *this_program;

/* Whether any command has an option of that name, or a collection has it. */
bool program_declares(const char *name);

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared, not evaluated. */
#define FOR_EACH_SUBJECT(subject)                                               \
    for (const Subject *subject, *const *subject##_at = this_program->subjects; \
         (subject = *subject##_at); subject##_at++)

#define FOR_EACH_OPERATION(op)      \
    FOR_EACH_SUBJECT (op##_subject) \
        FOR_EACH_ROW (Operation, op, op##_subject->operations, name)
/* NOLINTEND(bugprone-macro-parentheses) */
