#include "core/op/program.h"

static const Subject *const no_subjects[] = {NULL};
static const Program no_program = {.subjects = no_subjects};

const Program *this_program = &no_program;

static bool subject_declares(const Subject *subject, const char *name)
{
    FOR_EACH_ROW (Operation, op, subject->operations, name)
        if (operation_own_option(op, name))
            return true;
    FOR_EACH_ROW (Collection, collection, subject->collections, name)
        if (streq(collection->name, name))
            return true;
    return false;
}

bool program_declares(const char *name)
{
    FOR_EACH_SUBJECT (subject)
        if (subject_declares(subject, name))
            return true;
    return false;
}
