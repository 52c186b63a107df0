#include "targets/merlin/toolchain/setup/setup.h"

#include "core/http/http.h"
#include "core/plan/step.h"
#include "targets/merlin/toolchain/toolchain.h"

static const struct {
    const char *name;
    PlanFunc plan;
} parts_of_all[] = {{"env", plan_env}, {"toolchain", plan_toolchains}};

/* Runs the steps that the part adds, and takes them out of the plan again. */
static bool run_part(Plan *plan, PlanFunc add_steps, GError **error)
{
    guint first = plan->next_place;
    bool ok = add_steps(plan, plan->args, error);
    for (guint i = first; ok && i < plan->next_place; i++) {
        Step *step = plan->steps->pdata[i];
        step_set_stage(step, step->stage);
        ok = step->run ? step->run(step, error) : step_spawn(step, NULL, error);
    }
    g_ptr_array_remove_range(plan->steps, first, plan->next_place - first);
    plan->next_place = first;
    return ok;
}

/* One part's failure does not stop the next. Their statuses are combined as Merlin's are. */
static bool run_all(Step *step, GError **error)
{
    g_autoptr(List) failures = list_new();
    int status = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(parts_of_all); i++) {
        g_autoptr(GError) cause = NULL;
        if (run_part(step->plan, parts_of_all[i].plan, &cause))
            continue;
        if (!step_check_stop(error))
            return false;
        step_log(step, "# setup %s failed: %s", parts_of_all[i].name, cause->message);
        list_addf(failures, "%s: %s", parts_of_all[i].name, cause->message);
        status |= error_to_exit_status(cause);
    }
    g_autofree char *why = list_join(failures, "\n");
    return !status || fail_status(error, status, "%s", why);
}

static bool plan_all(Plan *plan, const Args *args, GError **error)
{
    if (plan->mode == PLAN_DRY_RUN)
        return plan_env(plan, args, error) && plan_toolchains(plan, args, error);
    toolchains_hold(plan);
    plan_call(plan, "set up", run_all, NULL);
    return true;
}

static char *refuse_login(const Args *args, const char *url, GError **error)
{
    g_autofree char *anonymous = http_shown_url(url);
    if (streq(anonymous, url))
        return g_steal_pointer(&anonymous);
    fail_syntax(error, "a login in a URL would be stored and shown with the job; put it in "
                       "~/.netrc, as `machine HOST login NAME password SECRET`");
    return NULL;
}

/* Merlin takes every option with every component. */
static const Option options[] = {
    {"offline", OPTION_FLAG, .help = "use only what is on this machine"},

    {"env-name", .value = "NAME", .help = "env: the conda environment", .fallback = "merlin-dev"},
    {"env-file", OPTION_INPUT, .value = "FILE", .help = "env: its file, if not env_linux.yml"},
    {"skip-conda", OPTION_FLAG, .help = "env: leave conda's packages as they are"},
    {"skip-pip", OPTION_FLAG, .help = "env: leave the Python packages as they are"},
    {"python-deps", .help = "env: what installs those; auto tries uv, then pip",
     .choices = WORDS("auto", "uv", "pip"), .fallback = "auto"},
    {"conda-no-plugins", OPTION_SWITCH,
     .help = "env: run conda without plugins; by default only after a failure"},

    {"submodules-profile", .help = "submodules: which ones",
     .choices = WORDS("core", "npu", "smolvla", "full"), .fallback = "core"},
    {"submodule-path", OPTION_TEXT, REPEATED, "PATH", "submodules: a further one"},
    {"submodule-paths-recursive", OPTION_SWITCH, .help = "submodules: and those inside it"},
    {"submodule-depth", OPTION_INT, .value = "N",
     .help = "submodules: commits to fetch; 0 is all. Unless given, IREE's go back to its upstream "
             "base",
     .fallback = "1"},
    {"submodule-jobs", OPTION_INT, .value = "N", .help = "submodules: fetches at once",
     .fallback = "8"},
    {"submodule-sync", OPTION_FLAG, .help = "submodules: first take their URLs from .gitmodules"},

    {"toolchain-target", .help = "toolchain: which one",
     .choices = WORDS("spacemit", "firesim", "all"), .fallback = "spacemit"},
    {"with-qemu", OPTION_FLAG, .help = "toolchain: with firesim's, install QEMU too"},
    {"toolchain-force", OPTION_FLAG, .help = "toolchain: replace one that is installed"},

    {"prebuilt-artifact", .help = "prebuilt: which one",
     .choices = WORDS("host-linux-x86_64", "host-macos", "runtime-spacemit", "runtime-saturnopu"),
     .fallback = "host-linux-x86_64"},
    {"prebuilt-tag", .value = "TAG", .help = "prebuilt: the release", .fallback = PREBUILT_LATEST},
    {"prebuilt-repo", .value = "OWNER/NAME|URL", .help = "prebuilt: on GitHub, or a mirror of it",
     .fallback = PREBUILT_REPOSITORY, .make_real = refuse_login},
    {"prebuilt-force", OPTION_FLAG, .help = "prebuilt: download it anew, and replace its tree"},
    {0},
};

#define TRIGGER (OP_TOUCH | OP_ONCE)

static const Operation operations[] = {
    {"setup all",
     "Set up the environment, then the toolchain; not the submodules",
     "setup/all",
     TRIGGER | OP_DEFAULT,
     {options},
     plan_all},
    {"setup env",
     "Update Merlin's conda environment and its Python packages",
     "setup/env",
     TRIGGER,
     {options},
     plan_env},
    {"setup toolchain",
     "Install a RISC-V cross compiler",
     "setup/toolchain",
     TRIGGER,
     {options},
     plan_toolchains},
    {"setup submodules",
     "Check out IREE and the other submodules",
     "setup/submodules",
     TRIGGER,
     {options},
     plan_submodules},
    {"setup prebuilt",
     "Install a published build of Merlin",
     "setup/prebuilt",
     TRIGGER,
     {options},
     plan_prebuilt},
    {"setup status", "Say what each workflow needs, what is missing, and how to get it",
     "setup/status", .answer = doctor_show},
    {0},
};

const Subject setup_subject = {operations};
