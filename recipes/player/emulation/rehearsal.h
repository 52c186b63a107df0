/* Running a schedule in an emulator, to learn what another machine should do with it. */
#pragma once

#include "recipes/player/emulation/emulator.h"
#include "recipes/player/report/report.h"

typedef struct {
    Emulator *emulator;
    const char *path; /* for an ELF that is removed afterwards */
    uint64_t processor_word;
    bool profiles;
    double limit_s; /* 0 for none */
} Rehearsal;

/* The report may break off, as it does at an accelerator's instruction. */
Report *rehearse(Step *step, const Rehearsal *rehearsal, const Schedule *schedule, GError **error);
