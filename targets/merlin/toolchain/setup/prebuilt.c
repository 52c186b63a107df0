/* `setup prebuilt`: a published build is downloaded and unpacked beside its tree, and only then
 * replaces that tree. */
#include "core/archive/archive.h"
#include "core/base/text.h"
#include "core/http/download.h"
#include "core/http/http.h"
#include "core/plan/step.h"
#include "core/store/outdir.h"
#include "core/store/ownership.h"
#include "targets/merlin/toolchain/build/last_build.h"
#include "targets/merlin/toolchain/github.h"
#include "targets/merlin/toolchain/setup/setup.h"

#define DOWNLOADS "build/downloads/prebuilts"
#define STAGING ".merlinfs-unpacking"

typedef struct {
    const char *name;
    const char *tree;  /* in build/ */
    const char *below; /* the directory of that tree which the archive holds */
} Artifact;

static const Artifact artifacts[] = {
    {"host-linux-x86_64", "host-merlin-perf", "install"},
    {"host-macos", "host-merlin-perf", "install"},
    {"runtime-spacemit", "spacemit-merlin-perf", ""},
    {"runtime-saturnopu", "firesim-merlin-perf", ""},
};

typedef struct {
    const Artifact *artifact;
    const char *url, *cached;
    bool is_latest;     /* then the URL names another archive after each release */
    const char *builds; /* ROOT/build, which holds the next two */
    const char *tree, *staging;
} Prebuilt;

static bool check_free(const Args *args, const Prebuilt *prebuilt, GError **error)
{
    if (arg_flag(args, "prebuilt-force") || !file_exists(prebuilt->tree))
        return true;
    return fail(error, EEXIST, "build/%s exists; --prebuilt-force replaces all of it",
                prebuilt->artifact->tree);
}

static bool takes_cached(const Args *args, const Prebuilt *prebuilt)
{
    if (arg_flag(args, "offline"))
        return true;
    return !prebuilt->is_latest && !arg_flag(args, "prebuilt-force") &&
           file_exists(prebuilt->cached);
}

static bool discard_staging(Step *step, GError **error)
{
    const Prebuilt *prebuilt = step->data;
    return file_remove_tree(prebuilt->staging, error);
}

static bool abandon(Step *step, GError **error)
{
    const Prebuilt *prebuilt = step->data;
    if (outdir_is_taken(prebuilt->builds) && !discard_staging(step, error))
        return false;
    return outdir_settle(step->plan->job, false, error);
}

static bool unpack(Step *step, const char *archive, GError **error)
{
    const Prebuilt *prebuilt = step->data;
    g_autofree char *directory = path_join(prebuilt->staging, prebuilt->artifact->below);
    step_set_stage(step, "unpack");
    return discard_staging(step, error) && tar_unpack(step, archive, directory, error);
}

/* People save an archive of their own as the cached one, for --offline, so one that we did not
 * write is kept. */
static bool replace_cached(Step *step, const char *fresh, GError **error)
{
    const Prebuilt *prebuilt = step->data;
    g_autofree char *directory = g_path_get_dirname(prebuilt->cached);
    OutputFile file = {
        .ws = step->plan->ws, .directory = directory, .name = strrchr(prebuilt->cached, '/') + 1};
    Outdir outdir = {.path = directory, .job = step->plan->job, .keep_in = prebuilt->builds};
    Hash new, old;
    struct stat info;
    if (!outdir_roll_back(&outdir, error) || !hash_file(fresh, &new, error))
        return false;
    bool has_old = lstat(prebuilt->cached, &info) == 0 && hash_file(prebuilt->cached, &old, NULL);
    bool may_go = has_old && (streq(old.hex, new.hex) || ownership_of(&file, &old) == OWNER_US);
    if (may_go && !outdir_vouch(&outdir, &info, error))
        return false;
    return ownership_note_written(&file, fresh, &new, NULL, error) &&
           outdir_move_away(&outdir, file.name, error) &&
           outdir_put(&outdir, fresh, file.name, error) && outdir_commit(&outdir, error);
}

/* A download replaces the cached archive only once it has proved good. */
static bool download_and_unpack(Step *step, GError **error)
{
    const Prebuilt *prebuilt = step->data;
    g_autofree char *fresh = g_strconcat(prebuilt->cached, ".new", NULL);
    g_autoptr(GError) cause = NULL;
    step_set_stage(step, "download");
    step_log(step, "# downloading %s", prebuilt->url);
    if (!http_download(step, prebuilt->url, fresh, &cause)) {
        const char *advice = cause->code == ENOENT
                                 ? "check --prebuilt-repo, --prebuilt-tag and --prebuilt-artifact"
                                 : "check the network and https_proxy, then run this again";
        return fail(error, cause->code, "%s; %s", cause->message, advice);
    }
    bool ok = unpack(step, fresh, error) && replace_cached(step, fresh, error);
    unlink(fresh);
    return ok;
}

static bool obtain(Step *step, GError **error)
{
    const Prebuilt *prebuilt = step->data;
    const Args *args = step->plan->args;
    if (!outdir_take(step->plan->job, prebuilt->builds, error) ||
        !check_free(args, prebuilt, error))
        return false;
    if (arg_flag(args, "offline")) {
        g_autofree char *saved = text_time(file_time(prebuilt->cached));
        step_log(step, "# using %s, saved at %s", prebuilt->cached, saved);
        return unpack(step, prebuilt->cached, error);
    }
    if (takes_cached(args, prebuilt)) {
        g_autoptr(GError) cause = NULL;
        step_log(step, "# using %s; --prebuilt-force downloads it anew", prebuilt->cached);
        if (unpack(step, prebuilt->cached, &cause))
            return true;
        bool is_damaged = cause->code == EBADMSG;
        if (!is_damaged)
            return fail_with(error, &cause);
        step_log(step, "# %s", cause->message);
    }
    return download_and_unpack(step, error);
}

static bool replace_tree(Job *job, const Prebuilt *prebuilt, GError **error)
{
    const char *name = prebuilt->artifact->tree;
    Outdir builds = {.path = prebuilt->builds, .job = job};
    return outdir_sign(prebuilt->staging, error) && outdir_move_away(&builds, name, error) &&
           outdir_put(&builds, prebuilt->staging, name, error) &&
           outdir_commit_durably(&builds, error) && outdir_settle(job, true, error);
}

static bool install(Step *step, GError **error)
{
    const Prebuilt *prebuilt = step->data;
    const Args *args = step->plan->args;
    Job *job = step->plan->job;
    if (!outdir_take(job, prebuilt->builds, error) || !check_free(args, prebuilt, error) ||
        !replace_tree(job, prebuilt, error))
        return false;
    step_log(step, "# installed build/%s", prebuilt->artifact->tree);
    g_autoptr(Json) facts = json_object();
    json_set_text(facts, "prebuilt", arg_flag(args, "offline") ? prebuilt->cached : prebuilt->url);
    return last_build_write(job, prebuilt->artifact->tree, NULL, facts, error);
}

/* Merlin caches only the default, directly in DOWNLOADS; the others go below it. */
static const char *cached_path(Plan *plan, const char *repository, const char *tag,
                               const char *asset)
{
    if (streq(tag, PREBUILT_LATEST) && streq(repository, PREBUILT_REPOSITORY))
        return plan_string(plan, "%s/" DOWNLOADS "/%s", plan->ws->root, asset);
    g_autofree char *escaped = g_uri_escape_string(repository, NULL, FALSE);
    return plan_string(plan, "%s/" DOWNLOADS "/%s/%s/%s", plan->ws->root, escaped, tag, asset);
}

/* Finds the archive's URL, and its path in the cache. */
static bool locate(Plan *plan, Prebuilt *prebuilt, GError **error)
{
    g_autofree char *repository = g_strdup(arg_text(plan->args, "prebuilt-repo"));
    if (g_str_has_suffix(repository, "/"))
        *strrchr(repository, '/') = '\0';
    bool is_url = g_regex_match_simple("^https?://[^\\s?#]+$", repository, 0, 0);
    if (!is_url && !github_is_repository_name(repository))
        return fail_syntax(error, "--prebuilt-repo takes OWNER/NAME, or an http or https URL");
    g_autofree char *tag = g_uri_escape_string(arg_text(plan->args, "prebuilt-tag"), NULL, FALSE);
    if (!*tag || *tag == '.')
        return fail_syntax(error, "--prebuilt-tag takes the tag of a release, or " PREBUILT_LATEST);
    const char *asset = plan_string(plan, "merlin-%s.tar.gz", prebuilt->artifact->name);
    const char *releases = plan_string(plan, "%s%s/releases", is_url ? "" : GITHUB, repository);
    prebuilt->is_latest = streq(tag, PREBUILT_LATEST);
    if (prebuilt->is_latest)
        prebuilt->url = plan_string(plan, "%s/latest/download/%s", releases, asset);
    else
        prebuilt->url = plan_string(plan, "%s/download/%s/%s", releases, tag, asset);
    prebuilt->cached = cached_path(plan, repository, tag, asset);
    return true;
}

bool setup_plan_prebuilt(Plan *plan, const Args *args, GError **error)
{
    const Artifact *artifact = artifacts;
    while (!streq(artifact->name, arg_text(args, "prebuilt-artifact")))
        artifact++;
    const char *builds = plan_string(plan, "%s/build", plan->ws->root);
    Prebuilt *prebuilt = plan_new0(plan, Prebuilt);
    *prebuilt = (Prebuilt){.artifact = artifact,
                           .builds = builds,
                           .tree = plan_string(plan, "%s/%s", builds, artifact->tree),
                           .staging = plan_string(plan, "%s/" STAGING, builds)};
    if (!locate(plan, prebuilt, error) || !check_free(args, prebuilt, error))
        return false;
    g_autoptr(GError) missing = NULL;
    if (arg_flag(args, "offline") && !file_exists(prebuilt->cached))
        fail(&missing, ENOENT, "%s is not there; leave out --offline, or save %s as that file",
             prebuilt->cached, prebuilt->url);
    if (plan->mode == PLAN_DRY_RUN)
        plan_note(plan, "%s would be unpacked as build/%s/%s",
                  takes_cached(args, prebuilt) ? prebuilt->cached : prebuilt->url, artifact->tree,
                  artifact->below);
    plan_hold_directory(plan, NEED_ALL, DOWNLOADS);
    plan_hold_directory(plan, NEED_ALL, prebuilt->tree);
    Step *unpacking = plan_call(plan, "unpack", obtain, prebuilt);
    unpacking->cleanup = abandon;
    plan_call(plan, "install", install, prebuilt);
    return plan_tolerate(plan, &missing, error);
}
