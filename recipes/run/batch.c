#include "recipes/run/batch.h"

#include "core/hash/hash.h"
#include "recipes/run/module.h"
#include "recipes/run/play.h"
#include "recipes/run/program.h"
#include "recipes/run/runtime.h"

Batch *batch_new(Plan *plan, const Backend *backend, Machine *machine)
{
    Batch *batch = plan_new0(plan, Batch);
    *batch = (Batch){
        .backend = backend,
        .machine = machine,
        .runs = plan_own(plan, g_ptr_array_new(), g_ptr_array_unref),
        .outcomes = plan_own(plan, outcomes_new(), g_ptr_array_unref),
    };
    return batch;
}

static bool check_cpus(const Run *run, GError **error)
{
    const Machine *machine = run->machine;
    FOR_EACH_WORD (id, run->options.cpu_ids)
        if (machine->cpus && g_ascii_strtoll(id, NULL, 10) >= machine->cpus)
            return fail(error, EINVAL, "%s has no CPU %s; --cpus takes 0 to %d there",
                        machine->name, id, machine->cpus - 1);
    return true;
}

static bool record_inputs(Step *step, const Command *command, GError **error)
{
    FOR_EACH (const RunFile, file, command->files) {
        if (file->role != ROLE_DATA)
            continue;
        Hash hash;
        if (!hash_file(file->path, &hash, error))
            return false;
        step_record_input(step, file->path, hash.hex);
    }
    return true;
}

static bool check_run(Step *step, const Run *run, GError **error)
{
    Machine *machine = run->machine;
    if (!check_cpus(run, error) || !machine_check_code(machine, run->path, run->needs, error))
        return false;
    if (run->play && !play_pack(step, run, error))
        return false;
    if (run->runner && !runtime_adopt(step, machine, run->runner, error))
        return false;
    if (run->benchmark && !runtime_adopt(step, machine, run->benchmark, error))
        return false;
    const Command *previous = NULL;
    FOR_EACH (const Command, command, run->commands) {
        bool is_repetition = command == previous;
        if (!is_repetition && !record_inputs(step, command, error))
            return false;
        previous = command;
    }
    return true;
}

bool batch_check(Step *step, Batch *batch, GError **error)
{
    FOR_EACH (const Run, run, batch->runs)
        if (!check_run(step, run, error))
            return false;
    return true;
}

static const Command *preview_command(Plan *plan, Run *run, GError **error)
{
    if (run->is_program)
        return program_preview(plan, run);
    return play_is_whole_run(run) ? play_command(plan, run) : module_preview(plan, run, error);
}

List *batch_preview(Plan *plan, Run *run, GError **error)
{
    const Command *command = preview_command(plan, run, error);
    if (!command)
        return NULL;
    g_autoptr(List) words = command_words(command);
    List *argv = list_new();
    if (*command->env)
        list_add(argv, "env");
    list_add_all(argv, command->env);
    list_add_all(argv, list_words(words));
    return argv;
}
