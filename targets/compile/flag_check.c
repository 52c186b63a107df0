#include "targets/compile/flag_check.h"

#include "targets/compile/flag_files.h"
#include "targets/compile/flag_kinds.h"
#include "targets/model/model.h"
#include "targets/model/side_files.h"

/* These devices are fine to write to, though not to read from. */
static const char *const sinks[] = {"/dev/null", "/dev/stdout", "/dev/stderr", NULL};

/* Also adds the objects that these files name to `objects`. */
static bool check_mlir_files(const Workspace *ws, const List *files, List *objects, GError **error)
{
    FOR_EACH (const char, file, files) {
        if (!model_check_not_special(file, error))
            return false;
        g_autoptr(List) named = model_side_files(ws, file, false, NULL);
        list_add_all(objects, list_words(named));
    }
    return true;
}

static bool check_flag(const Workspace *ws, FlagFiles *search, const Flag *flag, List *objects,
                       GError **error)
{
    if (*flag->value && flag_ignores_missing_file(flag) && !file_exists(flag->value))
        return fail(error, ENOENT,
                    "--%s names %s, which does not exist; a relative path starts at %s", flag->name,
                    flag->value, ws->root);
    g_autoptr(List) paths = flag_files_named(search, flag);
    FOR_EACH (const char, path, paths) {
        if (!flag_reads_files(flag) && g_strv_contains(sinks, path))
            continue;
        if (!model_check_not_special(path, error))
            return false;
        g_autoptr(List) files = flag_files_new_mlir(search, flag, path);
        if (!check_mlir_files(ws, files, objects, error))
            return false;
    }
    return true;
}

/* The compiler looks for each object in the root and in each directory of its search path. */
static bool check_objects(const Workspace *ws, const ParsedFlags *parsed, const List *objects,
                          GError **error)
{
    g_autoptr(List) directories = list_of(WORDS(ws->root));
    FOR_EACH (const Flag, flag, parsed->flags)
        if (flag_is_search_path(flag) && file_exists(flag->value))
            list_add(directories, flag->value);
    list_sort(directories);
    FOR_EACH (const char, directory, directories)
        if (!model_check_side_files(objects, directory, error))
            return false;
    return true;
}

bool flags_check(const Workspace *ws, Words flags, const List *objects, GError **error)
{
    g_autoptr(ParsedFlags) parsed = flags_parse(flags, error);
    if (!parsed)
        return false;
    g_autoptr(FlagFiles) search = flag_files_new();
    g_autoptr(List) all_objects = list_of(list_words(objects));
    FOR_EACH (const Flag, flag, parsed->flags)
        if (!check_flag(ws, search, flag, all_objects, error))
            return false;
    list_sort(all_objects);
    return check_objects(ws, parsed, all_objects, error);
}

bool flags_check_early(const Workspace *ws, Words flags, GError **error)
{
    g_auto(Fd) here = open(".", O_PATH | O_CLOEXEC);
    if (here < 0 || chdir(ws->root) != 0)
        return true; /* The step checks them too. */
    g_autoptr(GError) cause = NULL;
    bool passes = flags_check(ws, flags, NULL, &cause) || cause->code == ENOENT;
    if (fchdir(here) != 0)
        return fail_errno(error, "cannot return to the current directory");
    return passes || fail_with(error, &cause);
}
