#include "recipes/chipyard/git/pins.h"

static bool is_commit_hash(const char *sha)
{
    bool is_long_enough = repo_commit_matches(sha, sha);
    return is_long_enough && strspn(sha, G_CSET_DIGITS "abcdefABCDEF") == strlen(sha);
}

static bool read_pin(Chipyard *cy, const char *name, const Yaml *node, GPtrArray *pins,
                     GError **error)
{
    if (!yaml_expect(node, YAML_MAP, name, error))
        return false;
    Pin pin = {
        .name = name,
        .sha = yaml_text(node, "sha"),
        .branch = yaml_text(node, "branch"),
        .repo = yaml_text(node, "repo"),
    };
    if (pin.sha && !is_commit_hash(pin.sha))
        return fail(error, EINVAL, "%s:%d: the sha of %s must be 7 or more hexadecimal digits",
                    node->file, node->line, name);
    bool leaves_checkout = strstr(name, "..") || *name == '/';
    bool branch_is_option = pin.branch && *pin.branch == '-';
    if (leaves_checkout || branch_is_option)
        return fail(error, EINVAL, "%s: %s must name a submodule of Chipyard and a branch of it",
                    cy->recipe->file, name);
    g_ptr_array_add(pins, g_memdup2(&pin, sizeof pin));
    return chipyard_check_unquoted("the name of a submodule", name, error);
}

const GPtrArray *pins_read(Chipyard *cy, GError **error)
{
    GPtrArray *pins = chipyard_own(cy, g_ptr_array_new_with_free_func(g_free), g_ptr_array_unref);
    if (!read_pin(cy, ROOT_NAME, yaml_get(cy->recipe, ROOT_NAME), pins, error))
        return NULL;
    const Yaml *submodules = yaml_get(cy->recipe, "submodules");
    if (!submodules)
        return pins;
    FOR_EACH (const Yaml, key, submodules->keys)
        if (!read_pin(cy, key->text, yaml_get(submodules, key->text), pins, error))
            return NULL;
    return pins;
}

const char *pin_directory(Chipyard *cy, const Pin *pin)
{
    if (streq(pin->name, ROOT_NAME))
        return cy->root;
    FOR_EACH_WORD (parent, WORDS("generators/", "sims/", "", "software/", "tools/")) {
        const char *path = chipyard_path(cy, "%s%s", parent, pin->name);
        if (g_file_test(path, G_FILE_TEST_IS_DIR))
            return path;
    }
    return chipyard_path(cy, "%s%s", strchr(pin->name, '/') ? "" : "generators/", pin->name);
}

static bool read_submodule_head(Chipyard *cy, const char *directory, RepoHead *head, GError **error)
{
    const char *name = chipyard_short_path(cy, directory);
    g_autoptr(GError) cause = NULL;
    if (repo_head(directory, head, &cause))
        return repo_is_checked_out(directory) ||
               fail(error, ENOENT, "%s is cloned but not checked out", name);
    if (cause->code != ENOENT)
        return fail_with(error, &cause);
    return fail(error, ENOENT, "%s is %s", name,
                file_exists(directory) ? "not initialised" : "missing");
}

bool pin_check(Chipyard *cy, const Pin *pin, RepoHead *head, GError **error)
{
    const char *directory = pin_directory(cy, pin);
    const char *name = chipyard_short_path(cy, directory);
    bool is_root = directory == cy->root;
    bool has_head = is_root ? repo_head(directory, head, error)
                            : read_submodule_head(cy, directory, head, error);
    if (!has_head)
        return false;
    if (pin->sha)
        return repo_commit_matches(head->commit, pin->sha) ||
               fail(error, ENOENT, "%s is at %.10s, but the recipe pins %.10s", name, head->commit,
                    pin->sha);
    if (is_root && pin->branch && !streq(pin->branch, head->branch))
        return fail(error, ENOENT, "%s is not on the branch %s", name, pin->branch);
    return true;
}

static bool check_every_pin(Chipyard *cy, GError **error)
{
    const GPtrArray *pins = pins_read(cy, error);
    if (!pins)
        return false;
    FOR_EACH (const Pin, pin, pins) {
        RepoHead head;
        if (!pin_check(cy, pin, &head, error))
            return false;
    }
    return true;
}

bool pins_check(Chipyard *cy, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (check_every_pin(cy, &cause))
        return true;
    if (cause->code != ENOENT)
        return fail_with(error, &cause);
    return fail(error, ENOENT, "%s; run `merlinfs chipyard checkout %s`", cause->message, cy->name);
}

bool pins_require(Plan *plan, Chipyard *cy, GError **error)
{
    GError *cause = NULL;
    return pins_check(cy, &cause) || plan_tolerate(plan, &cause, error);
}

Finding pins_inspect(Chipyard *cy)
{
    GError *cause = NULL;
    if (!check_every_pin(cy, &cause))
        return chipyard_finding(cy, cause->code == ENOENT ? STANDING_TO_DO : STANDING_FAILED,
                                &cause);
    /* The time is the latest possible, so that no failed `checkout` counts once the pins match. */
    return (Finding){
        .standing = STANDING_DONE, .detail = "at the recipe's commits", .time = G_MAXINT64};
}

bool pins_lock_and_check(Step *step, Chipyard *cy, int locks, GError **error)
{
    return chipyard_lock(step, cy, locks, error) && pins_check(cy, error);
}

bool pins_lock_and_warn(Step *step, Chipyard *cy, int locks, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (!chipyard_lock(step, cy, locks, error))
        return false;
    if (pins_check(cy, &cause))
        return true;
    bool is_child = step->plan->job->record.parent != 0;
    if (is_child)
        return fail_with(error, &cause);
    step_log(step, "# warning: %s", cause->message);
    return true;
}
