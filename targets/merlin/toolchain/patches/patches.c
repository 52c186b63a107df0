#include "targets/merlin/toolchain/patches/patches.h"

#include "core/base/text.h"
#include "core/git/history.h"
#include "core/git/repo.h"
#include "core/plan/step.h"
#include "core/store/outfile.h"
#include "core/store/privacy.h"
#include "targets/merlin/toolchain/patches/manifest.h"
#include "targets/merlin/toolchain/prerequisites.h"

#define EXPORTS "build_tools/patches/upstream"
#define CHANGES_SHOWN 10
#define COUNT "%" G_GINT64_FORMAT

static bool check_comparable(const Manifest *manifest, const Divergence *divergence, GError **error)
{
    if (divergence->state == HISTORY_TOO_SHALLOW)
        return fail(error, ENODATA,
                    "the history of " IREE_SOURCE " is too shallow to tell how it stands to the "
                    "base %.10s; run `git -C " IREE_SOURCE " fetch --unshallow`",
                    manifest->base);
    if (divergence->state == HISTORY_LACKS_BASE)
        return fail(error, ENODATA,
                    "the base %s is not among the commits of " IREE_SOURCE "; correct " BASE_KEY
                    " in " MANIFEST ", or fetch that commit and rebase onto it",
                    manifest->base);
    return true;
}

static bool compare_with_base(const Workspace *ws, const Manifest *manifest, const char *tip,
                              Divergence *divergence, GError **error)
{
    return history_compare(ws, manifest->source, manifest->base, tip, divergence, error) &&
           check_comparable(manifest, divergence, error);
}

static void show_base(const Manifest *manifest, const Divergence *divergence, GString *out,
                      List *problems)
{
    text_pair(out, "base", manifest->base);
    g_autoptr(GError) cause = NULL;
    if (!check_comparable(manifest, divergence, &cause)) {
        text_pair(out, "on_base", divergence->state == HISTORY_TOO_SHALLOW ? "unknown" : "no");
        list_add(problems, cause->message);
        return;
    }
    text_pair(out, "on_base", divergence->only_in_base ? "no" : "yes");
    text_pairf(out, "commits", COUNT, divergence->only_in_tip);
    if (divergence->only_in_base)
        list_addf(problems,
                  "HEAD does not descend from the base; run `git -C " IREE_SOURCE " rebase %s`",
                  manifest->base);
}

/* `status` is git's, with a line for each change. */
static void show_changes(char *status, GString *out, List *problems)
{
    text_pair(out, "work_tree", *status ? "dirty" : "clean");
    guint count = 0;
    for (; status && *status; count++) {
        const char *line = strsep(&status, "\n");
        if (count < CHANGES_SHOWN)
            text_pair(out, "change", line);
    }
    if (count)
        list_addf(problems, IREE_SOURCE " has %u uncommitted change%s; commit or stash", count,
                  count == 1 ? "" : "s");
}

bool patches_verify(const Args *args, GString *out, GError **error)
{
    const Workspace *ws = args->ws;
    g_autoptr(Manifest) manifest = manifest_load(ws, error);
    if (!manifest)
        return false;
    const char *source = manifest->source;
    g_autoptr(Query) scan = query_start(ws, source, WORDS("status", "--porcelain"));
    RepoHead head;
    Divergence divergence;
    if (!repo_head(source, &head, error) ||
        !history_compare(ws, source, manifest->base, head.commit, &divergence, error))
        return false;
    g_autofree char *status = query_finish(scan, 0, error);
    if (!status)
        return false;
    g_autoptr(List) problems = list_new();
    text_pairf(out, "head", "%.12s", head.commit);
    show_base(manifest, &divergence, out, problems);
    show_changes(status, out, problems);
    text_pair(out, "verdict", problems->len ? "failed" : "passed");
    g_autofree char *why = list_join(problems, "\n");
    return !problems->len || fail(error, EINVAL, "%s", why);
}

static bool show_log(const Args *args, GString *out, GError **error)
{
    g_autoptr(Manifest) manifest = manifest_load(args->ws, error);
    if (!manifest)
        return false;
    g_autofree char *range = g_strconcat(manifest->base, "..HEAD", NULL);
    g_autoptr(GError) cause = NULL;
    g_autofree char *log =
        query_ask(args->ws, manifest->source,
                  WORDS("rev-list", "--oneline", "--reverse", range, "--"), &cause);
    /* A missing base explains git's failure best, and a shallow clone may give a wrong list. */
    bool is_in_doubt = !log || history_is_shallow(manifest->source);
    Divergence divergence;
    if (is_in_doubt && !compare_with_base(args->ws, manifest, "HEAD", &divergence, error))
        return false;
    if (!log)
        return fail_with(error, &cause);
    if (*log)
        g_string_append_printf(out, "%s\n", log);
    return true;
}

static void log_way_to_catch_up(Step *step, const Manifest *manifest, const char *tip)
{
    g_autofree char *branch = text_quote(manifest->branch);
    step_log(step,
             "\nTo catch up:\n"
             "  git -C " IREE_SOURCE " rebase %s    # and resolve any conflicts\n"
             "  git -C " IREE_SOURCE " push --force-with-lease origin HEAD:%s\n"
             "  git add " IREE_SOURCE "\n"
             "  # set " BASE_KEY "=\"%s\" in " MANIFEST "\n"
             "  merlinfs patches verify",
             tip, branch, tip);
}

static bool report_drift(Step *step, GError **error)
{
    const Workspace *ws = step->plan->ws;
    const Manifest *manifest = step->data;
    g_autofree char *tip = query_ask(ws, manifest->source, WORDS("rev-parse", "FETCH_HEAD"), error);
    Divergence divergence;
    if (!tip || !compare_with_base(ws, manifest, tip, &divergence, error))
        return false;
    const char *behind = plan_string(step->plan, COUNT, divergence.only_in_tip);
    step_fact(step, "behind", behind);
    step_log(step, "base %s\nupstream %s\nbehind %s", manifest->base, tip, behind);
    if (divergence.only_in_base)
        step_log(step, "# warning: the base has " COUNT " commits that upstream's main lacks",
                 divergence.only_in_base);
    if (divergence.only_in_tip)
        log_way_to_catch_up(step, manifest, tip);
    else
        step_log(step, "# up to date with upstream's main");
    return true;
}

/* Rebasing a HEAD whose parents are cut off would squash all of IREE into one commit. */
static bool reach_base(Step *step, GError **error)
{
    const Manifest *manifest = step->data;
    return history_deepen(step, manifest->source, manifest->base, error);
}

static Manifest *manifest_for_plan(Plan *plan, GError **error)
{
    plan_hold_directory(plan, NEED_SHARED, IREE_SOURCE);
    return plan_own(plan, manifest_load(plan->ws, error), manifest_free);
}

/* With a depth, the fetch would cut the count short and make a whole clone shallow. */
static bool plan_drift(Plan *plan, const Args *args, GError **error)
{
    Manifest *manifest = manifest_for_plan(plan, error);
    if (!manifest)
        return false;
    plan_hold(plan, NEED_ALL, "the fetch into " IREE_SOURCE);
    plan_call(plan, "deepen", reach_base, manifest);
    Step *fetch = plan_command(plan, "fetch",
                               WORDS("git", "-C", manifest->source, "fetch", "--no-tags",
                                     "--no-recurse-submodules", manifest->upstream, "main"));
    fetch->env = query_confinement(manifest->source);
    plan_call(plan, "count", report_drift, manifest);
    return true;
}

/* The patch is no more readable than the repository. */
static bool put_patch(Step *step, const char *made, const char *path, GError **error)
{
    const Manifest *manifest = step->data;
    g_autofree char *repository = repo_git_directory(manifest->source);
    g_autofree char *head = path_join(repository, "HEAD");
    g_autofree char *draft = outfile_draft(path, error);
    if (!draft)
        return false;
    Readers readers = privacy_readers(WORDS(head), path);
    g_autoptr(GString) notes = g_string_new(NULL);
    return privacy_copy(made, draft, 0666, readers, error) &&
           outfile_put(step->plan->ws, draft, path, notes, error) &&
           step_log_text(step, notes->str, notes->len, error);
}

static bool export_commit(Step *step, GError **error)
{
    const Manifest *manifest = step->data;
    g_autofree char *scratch = job_path(step->plan->job, "scratch");
    g_autofree char *made = history_export(step, manifest->source,
                                           arg_text(step->plan->args, "commit"), scratch, error);
    if (!made)
        return false;
    g_autofree char *path = path_join(step->plan->ws->root, EXPORTS, strrchr(made, '/'));
    if (!put_patch(step, made, path, error) || !file_remove_tree(scratch, error))
        return false;
    step_fact(step, "output", path);
    step_log(step, "%s", path);
    return true;
}

static bool plan_export(Plan *plan, const Args *args, GError **error)
{
    const char *commit = arg_text(args, "commit");
    bool is_option_or_range = *commit == '-' || *commit == '^' || strstr(commit, "..");
    if (!*commit || is_option_or_range)
        return fail_syntax(error, "name one commit, such as a hash from `merlinfs patches log`");
    Manifest *manifest = manifest_for_plan(plan, error);
    if (!manifest)
        return false;
    if (plan->mode == PLAN_DRY_RUN)
        plan_note(plan, "%s would be written as a patch into " EXPORTS, commit);
    plan_call(plan, "export", export_commit, manifest);
    return true;
}

static const Option export_options[] = {
    {"commit", OPTION_TEXT, POSITIONAL | REQUIRED, "COMMIT", "a commit of " IREE_SOURCE}, {0}};

static const Operation operations[] = {
    {"patches verify", "Check that IREE is clean, and rebased onto the pinned upstream commit",
     "patches/verify", OP_SLOW, .answer = patches_verify},
    {"patches log", "List Merlin's commits on top of that, oldest first", "patches/log", OP_SLOW,
     .answer = show_log},
    {"patches drift", "Fetch upstream's main; say how far behind it we are, and how to catch up",
     "patches/drift", OP_TOUCH | OP_ONCE, .plan = plan_drift},
    {"patches export-upstream",
     "Write a commit as a patch into " EXPORTS,
     "patches/export-upstream",
     OP_WRITE,
     {export_options},
     plan_export},
    {0},
};

static const View views[] = {{"patches", "Merlin's changes to IREE"}, {0}};

const Subject patches_subject = {.operations = operations, .views = views};
