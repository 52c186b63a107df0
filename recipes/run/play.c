#include "recipes/run/play.h"

#include "recipes/player/emulation/locate.h"
#include "recipes/run/play_schedule.h"
#include "recipes/run/publish.h"
#include "recipes/run/reference.h"
#include "recipes/run/rehearsals.h"
#include "recipes/run/scratch.h"
#include "recipes/run/variant.h"

#define RULED_OUT_KEY "not_for_player"
#define OUTPUTS_FILE "outputs.bin"

static void add_play(Plan *plan, Run *run)
{
    const char *name = run_artifact_name(plan, run, "player.elf");
    run->play = plan_new0(plan, Play);
    run->play->path = scratch_path(plan, name);
}

static bool make_schedule(Step *step, GError **error)
{
    Run *run = step->data;
    Schedule *schedule = play_schedule_make(step->plan, run, error);
    if (!schedule)
        return false;
    run->play->schedule = plan_own(step->plan, schedule, schedule_free);
    if (schedule->keeps_state && !run->options.only_dispatch && (run->machine->can & CAN_RUN_LINUX))
        step_log(step, "# the model keeps state between calls, so the player times only one");
    if (run->options.locates)
        locate_add_hashes(schedule);
    return true;
}

static bool check_options(const Run *run, GError **error)
{
    const Args *args = run->args;
    if (arg_given(args, "device") && streq(run->options.device, DEVICE_TASK))
        return fail_syntax(error, "the player has one thread; leave out --device, or give "
                                  "--runtime DIRECTORY for IREE's run-time");
    return !run->options.only_dispatch ||
           run_options_refuse(
               args,
               WORDS("locate", "repetitions", "expect", "reference", "tolerance", "save-outputs"),
               "is for a whole call; leave it out, or --only-dispatch", error);
}

bool play_plan(Plan *plan, Run *run, GError **error)
{
    if (!check_options(run, error))
        return false;
    add_play(plan, run);
    Step *step = plan_call(plan, "pack", make_schedule, run);
    step->flags = STEP_PREPARES;
    bool has_whole_outputs = run->backend && !run->options.only_dispatch;
    if (has_whole_outputs && !reference_plan(plan, run, error))
        return false;
    rehearsals_plan(plan, run);
    return true;
}

/* NULL if the module suits the player. A fault of the module or the call is IREE's to report. */
static const char *make_schedule_for_profile(Plan *plan, Run *run)
{
    g_autoptr(GError) cause = NULL;
    Schedule *schedule = play_schedule_make(plan, run, &cause);
    if (!schedule)
        return plan_string(plan, "%s", cause->message);
    run->play->schedule = plan_own(plan, schedule, schedule_free);
    if (schedule->keeps_state)
        return "the model keeps state between calls";
    const char *arch = schedule->isa.arch;
    return !arch || pack_has_player(arch) ? NULL
                                          : plan_string(plan, "it is not built for %s", arch);
}

static bool try_schedule(Step *step, GError **error)
{
    Run *run = step->data;
    const char *obstacle = make_schedule_for_profile(step->plan, run);
    if (!obstacle)
        return true;
    if (!run->compilation)
        return fail(error, ENOTSUP,
                    "--dispatches needs the model's source, since the player cannot profile this "
                    "module: %s",
                    obstacle);
    step_log(step, "# each dispatch is timed by itself, since the player cannot profile this: %s",
             obstacle);
    step_record_extension(step, RULED_OUT_KEY, json_from_words(WORDS(obstacle)));
    plan_begin_again(step->plan);
    return true;
}

void play_plan_own_pass(Plan *plan, Run *run)
{
    add_play(plan, run);
    run->play->is_own_pass = true;
    Step *step = plan_call(plan, "pack", try_schedule, run);
    step->flags = STEP_PREPARES;
}

bool play_was_ruled_out(const Plan *plan)
{
    return plan->job && record_extension(&plan->job->record, RULED_OUT_KEY);
}

bool play_is_whole_run(const Run *run)
{
    return run->play && !run->play->is_own_pass;
}

bool play_sends_outputs(const Run *run)
{
    if (run->play->is_own_pass || run->options.only_dispatch)
        return false;
    if (!run->backend)
        return !streq(arg_text(run->args, "outputs"), "false");
    return run->reference || run->options.saves_outputs || !(run->machine->can & CAN_TIME);
}

Command *play_command(Plan *plan, const Run *run)
{
    Command *command = command_new(plan, run, PURPOSE_PLAY, "the player");
    command->is_captured = true;
    const char *name =
        plan_string(plan, "player%.*s.elf", (int)strcspn(run->folder, "/"), run->folder);
    command_add_file(command, "", run_file_new(plan, ROLE_TOOL, run->play->path, name));
    if (play_sends_outputs(run)) {
        List *written = plan_list(plan);
        list_add(written, OUTPUTS_FILE);
        command->written = list_words(written);
        command_add(command, command->written);
    }
    return command;
}

/* One call on bare metal gives the same count as any other, and may take hours. */
static void choose_samples(const Run *run, Packing *packing)
{
    bool is_single = run->play->schedule->keeps_state || run->options.locates;
    bool repeats = packing->platform == PLATFORM_LINUX && !is_single;
    bool is_asked = arg_given(run->args, "repetitions");
    packing->samples = repeats || is_asked ? run->options.repetitions : 1;
    packing->sample_s = repeats ? run->options.min_time_s : 0;
}

static Packing describe_packing(Plan *plan, const Run *run)
{
    const RunOptions *options = &run->options;
    const Machine *machine = run->machine;
    Packing packing = machine->packing;
    const List *shapes = plan_own(plan, arguments_shapes(run->call->arguments), g_ptr_array_unref);
    packing.model = run_model_name(plan, run);
    packing.variant = plan_own(plan, variant_of_call(plan, run), g_free);
    packing.function = run->call->function_name;
    packing.only_dispatch = options->only_dispatch;
    packing.shapes = list_words(shapes);
    packing.machine = machine->name;
    packing.arch = machine->isa.arch ? machine->isa.arch : "riscv64";
    packing.sends_outputs = play_sends_outputs(run);
    packing.profiles = options->times_dispatches || options->only_dispatch;
    packing.announces = options->locates;
    packing.longest_task = run->play->longest_task;
    packing.processor_word = run_processor_word(run);
    choose_samples(run, &packing);
    return packing;
}

bool play_pack(Step *step, const Run *run, GError **error)
{
    Play *play = run->play;
    Packing packing = describe_packing(step->plan, run);
    if (!file_remove_tree(play->path, error) || !directory_make_parent(play->path, error))
        return false;
    g_autoptr(GError) cause = NULL;
    if (pack_write(play->schedule, &packing, play->path, &play->packed, &cause))
        return true;
    const char *way_out = run->machine->more_memory;
    if (cause->code == ENOMEM && way_out)
        return fail(error, ENOMEM, "%s; %s", cause->message, way_out);
    return fail_with(error, &cause);
}

const char *play_program(const Run *run)
{
    return run->play ? run->play->path : run->file;
}
