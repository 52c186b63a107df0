#include "recipes/run/command.h"

typedef struct {
    const char *text;
    const RunFile *file; /* whose path follows the text; or NULL */
} Word;

RunFile *run_file_new(Plan *plan, FileRole role, const char *path, const char *name)
{
    RunFile *file = plan_new0(plan, RunFile);
    *file = (RunFile){
        .role = role,
        .path = plan_string(plan, "%s", path),
        .name = plan_string(plan, "%s", name),
    };
    return file;
}

bool run_file_is_copy(const RunFile *file)
{
    return file->role == ROLE_PROGRAM || file->role == ROLE_DATA || file->role == ROLE_DIRECTORY;
}

/* The timing goes first, so that a check does not change the figure. Tracy's records would. */
static bool gives_peak_memory(const Run *run, Purpose purpose)
{
    bool is_traced = run->options.is_traced;
    if (purpose == PURPOSE_OUTPUTS)
        return !run->benchmark || is_traced;
    return (purpose == PURPOSE_PROGRAM || purpose == PURPOSE_TIMING) && !is_traced;
}

Command *command_new(Plan *plan, const Run *run, Purpose purpose, const char *name)
{
    Command *command = plan_new0(plan, Command);
    *command = (Command){
        .purpose = purpose,
        .name = name,
        .env = run->options.env,
        .gives_peak_memory = gives_peak_memory(run, purpose),
        .files = plan_own(plan, g_ptr_array_new(), g_ptr_array_unref),
        .words = plan_own(plan, g_array_new(FALSE, FALSE, sizeof(Word)), g_array_unref),
    };
    if (run->options.cpus)
        command_add(command, WORDS("taskset", "-c", run->options.cpus));
    command_add(command, run->options.wrapper);
    command_add(command, run->machine->wrapper);
    return command;
}

void command_add(Command *command, Words words)
{
    FOR_EACH_WORD (text, words) {
        Word word = {.text = text};
        g_array_append_val(command->words, word);
    }
}

void command_add_file(Command *command, const char *prefix, RunFile *file)
{
    Word word = {.text = prefix, .file = file};
    g_array_append_val(command->words, word);
    g_ptr_array_add(command->files, file);
}

static const char *path_for_command(const RunFile *file)
{
    if (!file)
        return "";
    return file->there ? file->there : file->path;
}

List *command_words(const Command *command)
{
    List *argv = list_new();
    for (guint i = 0; i < command->words->len; i++) {
        const Word *word = &g_array_index(command->words, Word, i);
        list_addf(argv, "%s%s", word->text, path_for_command(word->file));
    }
    return argv;
}
