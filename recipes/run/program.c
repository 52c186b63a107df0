#include "recipes/run/program.h"

#include "recipes/run/data_files.h"
#include "recipes/run/runtime.h"

static bool check_files(const Run *run, GError **error)
{
    g_autoptr(List) names = list_of(WORDS(run->artifact));
    FOR_EACH_WORD (path, run->options.files) {
        g_autofree char *name = g_path_get_basename(path);
        if (!file_exists(path))
            return fail(error, ENOENT, "the --file %s does not exist", path);
        if (list_has(names, name))
            return fail(error, EINVAL,
                        "two files would both be %s in the program's directory; rename one", name);
        list_add(names, name);
    }
    return true;
}

bool program_plan(Plan *plan, Run *run, GError **error)
{
    if (!check_files(run, error))
        return false;
    if (!run->options.is_traced)
        return true;
    if (run->options.repetitions > 1)
        return fail_syntax(error, "--tracy traces one process; leave out --repetitions");
    return runtime_check_traced(plan, run->source, error);
}

static Command *program_command(Plan *plan, const Run *run, const char *path)
{
    Command *command = command_new(plan, run, PURPOSE_PROGRAM, run->artifact);
    command->is_traced = run->options.is_traced;
    command_add_file(command, "", run_file_new(plan, ROLE_PROGRAM, path, run->artifact));
    command_add(command, run->options.arguments);
    return command;
}

static void add_data(Plan *plan, Command *command, FileRole role, const char *base,
                     const List *names)
{
    FOR_EACH (const char, name, names) {
        g_autofree char *path = path_join(base, name);
        g_ptr_array_add(command->files, run_file_new(plan, role, path, name));
    }
}

bool program_list_commands(Step *step, Run *run, GError **error)
{
    Plan *plan = step->plan;
    Command *command = program_command(plan, run, run->file);
    FOR_EACH_WORD (path, run->options.files) {
        g_autoptr(DataFiles) data = data_files_gather(plan->ws, path, error);
        if (!data)
            return false;
        add_data(plan, command, ROLE_DATA, data->base, data->files);
        add_data(plan, command, ROLE_DIRECTORY, data->base, data->empty_directories);
    }
    run->commands = plan_own(plan, g_ptr_array_new(), g_ptr_array_unref);
    for (int i = 0; i < run->options.repetitions; i++)
        g_ptr_array_add(run->commands, command);
    return true;
}

const Command *program_preview(Plan *plan, const Run *run)
{
    return program_command(plan, run, run->source);
}
