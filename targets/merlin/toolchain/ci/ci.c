#include "targets/merlin/toolchain/ci/ci.h"

#include "core/plan/plan.h"
#include "targets/merlin/toolchain/patches/patches.h"
#include "targets/merlin/toolchain/supplies.h"
#include "targets/merlin/toolchain/toolchain.h"

static bool is_toolchain(const char *path)
{
    FOR_EACH_ROW (Toolchain, toolchain, toolchains, target)
        if (streq(toolchain->directory, path))
            return true;
    return false;
}

/* An installed toolchain has thousands of files, and none is the checkout's to mend. */
static void find_sources(const char *root, const char *directory, const char *suffix, List *found)
{
    g_autofree char *path = path_join(root, directory);
    g_autoptr(List) names = directory_list(path, "");
    FOR_EACH (const char, name, names) {
        g_autofree char *entry = path_join(directory, name);
        g_autoptr(List) files = is_toolchain(entry) ? NULL : directory_walk(root, entry);
        FOR_EACH (const char, file, files)
            if (g_str_has_suffix(file, suffix))
                list_addf(found, "%s/%s", root, file);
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
    g_autofree char *program = supply_program(plan->ws, command[0], error);
    if (program)
        list_add_all(plan_command(plan, command[0], command)->argv, list_words(files));
    return program != NULL;
}

static bool plan_lint(Plan *plan, const Args *args, GError **error)
{
    g_autoptr(GError) lack = NULL;
    add_linter(plan, WORDS("python3", "-m", "py_compile"), WORDS("tools"), ".py", &lack);
    if (!plan_tolerate(plan, &lack, error))
        return false;
    if (!add_linter(plan, WORDS("shellcheck"), WORDS("scripts", "build_tools"), ".sh", &lack))
        plan_note(plan, "warning: the scripts are not checked: %s", lack->message);
    return true;
}

static const Option release_options[] = {
    {"tracking-file", OPTION_INPUT, .value = "FILE",
     .help = "instead of upstream_tracking.yaml in .github/ or config/"},
    {"offline", OPTION_FLAG, .help = "do not ask for the latest release"},
    {"json", OPTION_FLAG, .help = "answer in one line of JSON"},
    {0},
};

static const Operation operations[] = {
    {"ci lint", "Check the checkout's Python syntax and its shell scripts", "ci/lint", OP_TOUCH,
     .plan = plan_lint},
    {"ci cli-docs-drift", "Name what " CLI_REFERENCE " has and merlinfs lacks", "ci/cli-docs-drift",
     OP_TOUCH, .answer = reference_compare},
    {"ci patch-gate", "Fail unless `patches verify` passes", "ci/patch-gate", OP_TOUCH,
     .answer = patches_verify},
    {"ci release-status",
     "Compare the IREE release that Merlin tracks with the latest",
     "ci/release-status",
     OP_TOUCH,
     {release_options},
     .answer = release_show},
    {0},
};

static const View views[] = {{"ci", "The checks of Merlin's own repository"}, {0}};

const Subject ci_subject = {operations, views};
