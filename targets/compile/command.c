#include "targets/compile/command.h"

#include "targets/model/model.h"

enum { AT_COMPILER, AT_INPUT, AT_DASH_O, AT_OUTPUT, AT_FLAGS };

Step *command_add_step(Plan *plan, const char *stage, const Tool *compiler, const char *input,
                       const char *output, Words flags)
{
    const char *start[] = {[AT_COMPILER] = compiler->path,
                           [AT_INPUT] = input,
                           [AT_DASH_O] = "-o",
                           [AT_OUTPUT] = output,
                           [AT_FLAGS] = NULL};
    Step *step = plan_command(plan, stage, start);
    list_add_all(step->argv, flags);
    step_name_files(step, input, output);
    step->flags = STEP_PREPARES;
    return step;
}

Words command_flags(const Step *step)
{
    return list_words(step->argv) + AT_FLAGS;
}

List *command_with_flags(const Step *step, Words flags)
{
    List *command = list_of(list_words(step->argv));
    g_ptr_array_set_size(command, AT_FLAGS);
    list_add_all(command, flags);
    return command;
}

static bool wrote_module(const JobRecord *record, const List *command, const char *hash)
{
    if (command->len < AT_FLAGS)
        return false;
    Words words = list_words(command);
    if (!streq(words[AT_COMPILER], record_tool_path(record, IREE_COMPILE)))
        return false;
    g_autofree char *name = g_path_get_basename(words[AT_OUTPUT]);
    return streq(record_output_hash(record, name), hash);
}

/* The compiler reads a staged copy of the model, which keeps the model's stem. */
static char *find_source(const JobRecord *record, const char *staged)
{
    g_autofree char *wanted = model_stem(staged);
    g_autoptr(List) paths = record_input_paths(record);
    for (guint i = paths->len; i--;) {
        const char *path = paths->pdata[i];
        g_autofree char *stem = model_stem(path);
        if (streq(stem, wanted) && model_is_source_name(path))
            return g_strdup(path);
    }
    return NULL;
}

static CompiledModule *read_command(const JobRecord *record, Words command)
{
    char *source = find_source(record, command[AT_INPUT]);
    if (!source)
        return NULL;
    const char *version = record_tool_version(record, IREE_COMPILE);
    CompiledModule *module = g_new(CompiledModule, 1);
    *module = (CompiledModule){
        .flags = list_of(command + AT_FLAGS),
        .source = source,
        .source_hash = g_strdup(record_input_hash(record, source)),
        .compiler = g_strdup(version ? version : command[AT_COMPILER]),
    };
    return module;
}

/* A job may compile several modules of one name, and its artifact is then the last of them. */
CompiledModule *compiled_module_of(const Job *job, const char *hash)
{
    if (!hash)
        return NULL;
    const JobRecord *record = &job->record;
    g_autoptr(GPtrArray) commands = record_commands(record);
    for (guint i = commands->len; i--;) {
        const List *command = commands->pdata[i];
        if (!wrote_module(record, command, hash))
            continue;
        CompiledModule *module = read_command(record, list_words(command));
        if (module)
            return module;
    }
    return NULL;
}

void compiled_module_free(CompiledModule *module)
{
    g_ptr_array_unref(module->flags);
    g_free(module->source);
    g_free(module->source_hash);
    g_free(module->compiler);
    g_free(module);
}
