/* Running a model through the player: as the run itself, or as a pass that profiles it beside
 * IREE's timings. docs/player.md says how the two run-times differ. */
#pragma once

#include "recipes/player/emulation/excerpt.h"
#include "recipes/run/command.h"

/* All of it belongs to the plan. */
struct Play {
    bool is_own_pass;
    const char *path;      /* of the ELF, which is there after play_pack() */
    Schedule *schedule;    /* once the call is prepared */
    uint64_t longest_task; /* in instructions, if an emulator has counted them */
    Packed packed;

    const Report *rehearsal; /* for --locate */
    const Excerpt *excerpt;  /* for --only-dispatch */
};

/* Sets the run's `play`, and adds the steps up to the packing. The call is planned before. */
bool play_plan(Plan *plan, Run *run, GError **error);

/* Likewise for --dispatches beside IREE's run-time. If the module turns out not to suit the player,
 * the job begins again, and play_was_ruled_out() is then true. */
void play_plan_own_pass(Plan *plan, Run *run);
bool play_was_ruled_out(const Plan *plan);

/* Whether the player gives the run's result. */
bool play_is_whole_run(const Run *run);

bool play_sends_outputs(const Run *run);

/* For a machine with Linux. */
Command *play_command(Plan *plan, const Run *run);

/* Once the machine is known. */
bool play_pack(Step *step, const Run *run, GError **error);

/* The bare-metal program of a run: the packed model, or the user's own. */
const char *play_program(const Run *run);
