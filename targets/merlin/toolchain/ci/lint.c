/* `ci lint`: Python's syntax check and shellcheck, on the checkout's own files. */
#include "targets/merlin/toolchain/ci/ci.h"
#include "targets/merlin/toolchain/prerequisites.h"

static bool is_toolchain(const char *path)
{
    FOR_EACH_ROW (Toolchain, toolchain, toolchains, target)
        if (streq(toolchain->directory, path))
            return true;
    return false;
}

static void add_files(const char *root, const char *entry, const char *suffix, List *found)
{
    g_autoptr(List) files = directory_walk(root, entry);
    FOR_EACH (const char, file, files)
        if (g_str_has_suffix(file, suffix))
            list_addf(found, "%s/%s", root, file);
}

/* An installed toolchain has thousands of files, and none is the checkout's to mend. */
static void find_sources(const char *root, const char *directory, const char *suffix, List *found)
{
    g_autofree char *path = path_join(root, directory);
    g_autoptr(List) names = directory_list(path, "");
    FOR_EACH (const char, name, names) {
        g_autofree char *entry = path_join(directory, name);
        if (!is_toolchain(entry))
            add_files(root, entry, suffix, found);
    }
}

static int compare_bytes(const void *a, const void *b)
{
    return strcmp(*(Words)a, *(Words)b);
}

static bool add_linter(Plan *plan, Words command, Words directories, const char *suffix,
                       GError **error)
{
    g_autoptr(List) files = list_new();
    FOR_EACH_WORD (directory, directories)
        find_sources(plan->ws->root, directory, suffix, files);
    g_ptr_array_sort(files, compare_bytes);
    if (!files->len) {
        plan_note(plan, "there is no %s file to check", suffix);
        return true;
    }
    g_autofree char *program = require_program(plan->ws, command[0], error);
    if (!program)
        return false;
    Step *step = plan_command(plan, command[0], command);
    list_add_all(step->argv, list_words(files));
    return true;
}

bool lint_plan(Plan *plan, const Args *args, GError **error)
{
    g_autoptr(GError) missing = NULL;
    add_linter(plan, WORDS("python3", "-m", "py_compile"), WORDS("tools"), ".py", &missing);
    if (!plan_tolerate(plan, &missing, error))
        return false;
    if (!add_linter(plan, WORDS("shellcheck"), WORDS("scripts", "build_tools"), ".sh", &missing))
        plan_note(plan, "warning: the scripts are not checked: %s", missing->message);
    return true;
}
