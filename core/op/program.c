#include "core/op/program.h"

static const Subject *const no_subjects[] = {NULL};
static const Program no_program = {.subjects = no_subjects};

const Program *this_program = &no_program;
