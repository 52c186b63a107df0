#include "recipes/chipyard/git/pins.h"

static bool read_pin(Chipyard *cy, const char *name, const Yaml *node, GPtrArray *pins,
                     GError **error)
{
    if (!yaml_expect(node, YAML_MAP, name, error))
        return false;
    Pin pin = {name, yaml_text(node, "sha"), yaml_text(node, "branch"), yaml_text(node, "repo")};
    if (pin.sha && (!repo_commit_matches(pin.sha, pin.sha) ||
                    pin.sha[strspn(pin.sha, G_CSET_DIGITS "abcdefABCDEF")]))
        return fail(error, EINVAL, "%s:%d: the sha of %s must be 7 or more hexadecimal digits",
                    node->file, node->line, name);
    if (strstr(name, "..") || *name == '/' || (pin.branch && *pin.branch == '-'))
        return fail(error, EINVAL, "%s: %s must name a submodule of Chipyard and a branch of it",
                    cy->recipe->file, name);
    g_ptr_array_add(pins, g_memdup2(&pin, sizeof pin));
    return check_unquoted("the name of a submodule", name, error);
}

const GPtrArray *pins_read(Chipyard *cy, GError **error)
{
    GPtrArray *pins =
        chipyard_own(cy, g_ptr_array_new_with_free_func(g_free), (GDestroyNotify)g_ptr_array_unref);
    const Yaml *submodules = yaml_get(cy->recipe, "submodules");
    if (!read_pin(cy, TOP, yaml_get(cy->recipe, TOP), pins, error))
        return NULL;
    FOR_EACH (const Yaml, key, submodules ? submodules->keys : NULL)
        if (!read_pin(cy, key->text, yaml_get(submodules, key->text), pins, error))
            return NULL;
    return pins;
}

const char *pin_directory(Chipyard *cy, const Pin *pin)
{
    if (streq(pin->name, TOP))
        return cy->root;
    FOR_EACH_WORD (parent, WORDS("generators/", "sims/", "", "software/", "tools/")) {
        const char *path = chipyard_path(cy, "%s%s", parent, pin->name);
        if (g_file_test(path, G_FILE_TEST_IS_DIR))
            return path;
    }
    return chipyard_path(cy, "%s%s", strchr(pin->name, '/') ? "" : "generators/", pin->name);
}

bool pin_check(Chipyard *cy, const Pin *pin, RepoHead *head, GError **error)
{
    const char *directory = pin_directory(cy, pin), *name = chipyard_short(cy, directory);
    g_autoptr(GError) cause = NULL;
    if (!repo_head(directory, head, &cause))
        return cause->code != ENOENT || directory == cy->root
                   ? fail_with(error, &cause)
                   : fail(error, ENOENT, "%s is %s", name,
                          file_exists(directory) ? "not initialised" : "missing");
    if (directory != cy->root && !repo_is_checked_out(directory))
        return fail(error, ENOENT, "%s is cloned but not checked out", name);
    if (pin->sha && !repo_commit_matches(head->commit, pin->sha))
        return fail(error, ENOENT, "%s is at %.10s, but the recipe pins %.10s", name, head->commit,
                    pin->sha);
    if (!pin->sha && pin->branch && directory == cy->root && !streq(pin->branch, head->branch))
        return fail(error, ENOENT, "%s is not on the branch %s", name, pin->branch);
    return true;
}

static bool check_all(Chipyard *cy, GError **error)
{
    const GPtrArray *pins = pins_read(cy, error);
    FOR_EACH (const Pin, pin, pins)
        if (!pin_check(cy, pin, &(RepoHead){0}, error))
            return false;
    return pins != NULL;
}

bool pins_check(Chipyard *cy, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (check_all(cy, &cause))
        return true;
    return cause->code != ENOENT ? fail_with(error, &cause)
                                 : fail(error, ENOENT, "%s; run `merlinfs chipyard checkout %s`",
                                        cause->message, cy->name);
}

bool pins_require(Plan *plan, Chipyard *cy, GError **error)
{
    GError *cause = NULL;
    return pins_check(cy, &cause) || plan_tolerate(plan, &cause, error);
}

Finding pins_inspect(Chipyard *cy)
{
    GError *cause = NULL;
    if (!check_all(cy, &cause))
        return chipyard_finding(cy, cause->code == ENOENT ? STEP_TO_DO : STEP_FAILED, &cause);
    return (Finding){STEP_DONE, "at the recipe's commits", .time = G_MAXINT64};
}

bool pins_enter(Step *step, Chipyard *cy, int locks, GError **error)
{
    return chipyard_lock(step, cy, locks, error) && pins_check(cy, error);
}

bool pins_enter_lightly(Step *step, Chipyard *cy, int locks, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (!chipyard_lock(step, cy, locks, error))
        return false;
    if (pins_check(cy, &cause))
        return true;
    if (json_get_int(step->plan->job->record, "parent"))
        return fail_with(error, &cause);
    step_log(step, "# warning: %s", cause->message);
    return true;
}
