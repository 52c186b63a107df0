#include "core/plan/step.h"
#include "targets/merlin/toolchain/setup/setup.h"
#include "targets/merlin/toolchain/supplies.h"

#define NO_PLUGINS "CONDA_NO_PLUGINS=true"

/* The step's `data` is a Spawn to try if its own command fails. */
static bool run_or_fall_back(Step *step, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (step_spawn(step, NULL, &cause))
        return true;
    if (!step->data || !step_check_stop(NULL))
        return fail_with(error, &cause);
    step_log(step, "# that failed; trying %s",
             ((const Spawn *)step->data)->env ? "with " NO_PLUGINS : "pip");
    return step_spawn(step, step->data, error);
}

static Step *add_conda(Plan *plan, const char *stage, Words argv, const Spawn *fallback)
{
    Step *step = plan_command(plan, stage, argv);
    step->flags = STEP_PASSES_STATUS;
    step->run = run_or_fall_back;
    step->data = fallback ? plan_own(plan, g_memdup2(fallback, sizeof *fallback), g_free) : NULL;
    return step;
}

static void add_update(Plan *plan, const Args *args, const char *file)
{
    static const char *const no_plugins[] = {NO_PLUGINS, NULL};
    Step *step =
        add_conda(plan, "update the conda environment",
                  WORDS("conda", "env", "update", "--name", arg_text(args, "env-name"), "--file",
                        file, "--prune", arg_flag(args, "offline") ? "--offline" : NULL),
                  arg_given(args, "conda-no-plugins") ? NULL : &(Spawn){.env = no_plugins});
    if (arg_flag(args, "conda-no-plugins"))
        step->env = list_of(no_plugins);
}

static void add_python_packages(Plan *plan, const Args *args)
{
    const char *name = arg_text(args, "env-name"), *how = arg_text(args, "python-deps");
    const char *stage = "install Python packages";
    bool offline = arg_flag(args, "offline");
    g_autofree char *uv = streq(how, "auto") ? workspace_find_program(plan->ws, "uv") : NULL;
    List *pip = plan_list(plan);
    list_add_all(pip, WORDS("conda", "run", "-n", name, "python", "-m", "pip", "install", "-r",
                            plan_string(plan, "%s/requirements.txt", plan->ws->root),
                            offline ? "--no-index" : NULL));
    if (uv || streq(how, "uv"))
        add_conda(plan, stage,
                  WORDS("conda", "run", "-n", name, "uv", "sync", "--frozen",
                        offline ? "--offline" : NULL),
                  uv ? &(Spawn){list_words(pip)} : NULL);
    else
        add_conda(plan, stage, list_words(pip), NULL);
}

bool plan_env(Plan *plan, const Args *args, GError **error)
{
    const char *file = arg_given(args, "env-file")
                           ? arg_text(args, "env-file")
                           : plan_string(plan, "%s/env_linux.yml", plan->ws->root);
    g_autoptr(GError) lack = NULL;
    g_autofree char *conda = supply_program(plan->ws, "conda", &lack);
    if (conda && !file_exists(file))
        fail(&lack, ENOENT, "%s does not exist; run this in a Merlin checkout, or give --env-file",
             file);
    if (!plan_tolerate(plan, &lack, error))
        return false;
    if (!arg_flag(args, "skip-conda"))
        add_update(plan, args, file);
    if (!arg_flag(args, "skip-pip"))
        add_python_packages(plan, args);
    return true;
}
