#include "targets/compile/speed_flags.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "targets/compile/flag_parser.h"
#include "targets/compile/invoke.h"
#include "targets/model/interface.h"

#include <signal.h>

List *speed_flags(const Target *target, const Tool *compiler, const Interface *interface,
                  Words users_flags)
{
    List *flags = list_new();
    if (tool_is_stock(compiler) && interface && !interface_has_dynamic_input(interface))
        target_add_speed_flags(target, compiler->release, flags);
    g_autoptr(ParsedFlags) parsed = flags_parse(list_words(flags), NULL);
    FOR_EACH (const Flag, flag, parsed ? parsed->flags : NULL)
        if (flags_have(users_flags, flag->name))
            g_ptr_array_set_size(flags, 0);
    return flags;
}

static void remove_from(List *words, const Compilation *compilation)
{
    for (guint i = words->len; i--;)
        if (list_has(compilation->speed_flags, words->pdata[i]))
            g_ptr_array_remove_index(words, i);
}

static bool prepare_second_try(Step *step, const Compilation *compilation, GError **error)
{
    const char *directory = step->relocation->private_directory;
    FOR_EACH (const char, dump, compilation->dumps) {
        g_autofree char *path = path_join(directory, dump);
        if (!file_remove_tree(path, error))
            return false;
    }
    g_autofree char *flags = text_join_words(list_words(compilation->speed_flags));
    g_autofree char *line = g_strconcat(flags, "\n", NULL);
    g_autofree char *path = path_join(directory, WITHOUT_SPEED_FLAGS);
    step_log(step, "# trying again without the target's flags for speed");
    return file_create(path, line, strlen(line), 0666, error);
}

bool speed_flags_compile(Step *step, const Compilation *compilation, GString *transcript,
                         GError **error)
{
    if (!compilation->speed_flags->len)
        return invoke_compiler(step, compilation, transcript, error);
    g_autoptr(GError) cause = NULL;
    Step first = *step;
    first.flags |= STEP_PASSES_STATUS;
    if (invoke_compiler(&first, compilation, transcript, &cause))
        return true;
    /* A lack of memory says nothing about the flags, and the cache would keep what follows. */
    if (g_error_matches(cause, EXIT_STATUS, SIGNALLED + SIGKILL))
        return fail_status(error, EXIT_FAILURE, "%s", cause->message);
    if (!step_check_stop(error) || !prepare_second_try(step, compilation, error))
        return false;

    g_autoptr(List) planned = list_of(step->relocation->planned);
    g_autoptr(List) argv = list_of(list_words(step->argv));
    remove_from(planned, compilation);
    remove_from(argv, compilation);
    Relocation relocation = *step->relocation;
    relocation.planned = list_words(planned);
    Step second = *step;
    second.argv = argv;
    second.relocation = &relocation;
    g_string_truncate(transcript, 0);
    return invoke_compiler(&second, compilation, transcript, error);
}

void speed_flags_settle(Step *step, const Compilation *compilation, Json *files)
{
    if (json_object_del(files, WITHOUT_SPEED_FLAGS) != 0)
        return;
    remove_from(compilation->flags, compilation);
    remove_from(compilation->target_flags, compilation);
    remove_from(step->argv, compilation);
    step_record_command(step, list_words(step->argv));
    g_autofree char *flags = text_join_words(list_words(compilation->speed_flags));
    step_log(step,
             "# the model does not compile with %s, so it has been built without; `tune` may find "
             "other flags for speed",
             flags);
}
