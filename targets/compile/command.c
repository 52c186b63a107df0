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
    step->flags = STEP_PREPARES;
    return step;
}

Words command_flags(const Step *step)
{
    return list_words(step->argv) + AT_FLAGS;
}

static const Json *compiler_of(const Job *job)
{
    return json_object_get(json_object_get(job->record, "tools"), IREE_COMPILE);
}

static bool wrote_module(const Job *job, const List *command, const char *hash)
{
    if (command->len < AT_FLAGS)
        return false;
    Words words = list_words(command);
    if (!streq(words[AT_COMPILER], json_get_text(compiler_of(job), "path")))
        return false;
    g_autofree char *name = g_path_get_basename(words[AT_OUTPUT]);
    return streq(json_get_text(json_object_get(job->record, "outputs"), name), hash);
}

/* The compiler reads a staged copy of the model, which keeps the model's stem. */
static const char *source_of(Json *inputs, const char *staged)
{
    g_autofree char *wanted = model_stem(staged);
    const char *source = NULL;
    const char *path = NULL;
    Json *hash = NULL;
    json_object_foreach (inputs, path, hash) {
        g_autofree char *stem = model_stem(path);
        if (streq(stem, wanted) && model_is_source_name(path))
            source = path;
    }
    return source;
}

static CompiledModule *read_command(const Job *job, Words command)
{
    Json *inputs = json_object_get(job->record, "inputs");
    const char *source = source_of(inputs, command[AT_INPUT]);
    if (!source)
        return NULL;
    const Json *compiler = compiler_of(job);
    const char *version = json_get_text(compiler, "version");
    CompiledModule *module = g_new(CompiledModule, 1);
    *module = (CompiledModule){
        .flags = list_of(command + AT_FLAGS),
        .source = g_strdup(source),
        .source_hash = g_strdup(json_get_text(inputs, source)),
        .compiler = g_strdup(version ? version : json_get_text(compiler, "path")),
    };
    return module;
}

/* A job may compile several modules of one name, and its artifact is then the last of them. */
CompiledModule *compiled_module_of(const Job *job, const char *hash)
{
    if (!hash)
        return NULL;
    const Json *commands = json_object_get(job->record, "commands");
    for (size_t left = json_array_size(commands); left > 0; left--) {
        g_autoptr(List) command = json_to_list(json_array_get(commands, left - 1));
        if (!wrote_module(job, command, hash))
            continue;
        CompiledModule *module = read_command(job, list_words(command));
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
