/* `setup env`: Merlin's conda environment, and the Python packages in it. */
#include "core/plan/step.h"
#include "targets/merlin/toolchain/prerequisites.h"
#include "targets/merlin/toolchain/setup/setup.h"

#define NO_PLUGINS "CONDA_NO_PLUGINS=true"

/* What to try if a step's own command fails. */
typedef struct {
    const char *description; /* follows "trying" */
    Spawn spawn;
} Fallback;

static bool spawn_or_fall_back(Step *step, GError **error)
{
    const Fallback *fallback = step->data;
    g_autoptr(GError) cause = NULL;
    if (step_spawn(step, NULL, &cause))
        return true;
    if (!step_check_stop(NULL))
        return fail_with(error, &cause);
    step_log(step, "# that failed; trying %s", fallback->description);
    return step_spawn(step, &fallback->spawn, error);
}

static void set_fallback(Step *step, const char *description, Spawn spawn)
{
    Fallback *fallback = plan_new0(step->plan, Fallback);
    *fallback = (Fallback){.description = description, .spawn = spawn};
    step->function = spawn_or_fall_back;
    step->data = fallback;
}

static Step *add_conda(Plan *plan, const char *stage, Words argv)
{
    Step *step = plan_command(plan, stage, argv);
    step->flags = STEP_PASSES_STATUS;
    return step;
}

static void add_update(Plan *plan, const Args *args, const char *file)
{
    static const char *const no_plugins[] = {NO_PLUGINS, NULL};
    Step *step = add_conda(plan, "update the conda environment",
                           WORDS("conda", "env", "update", "--name", arg_text(args, "env-name"),
                                 "--file", file, "--prune"));
    if (arg_flag(args, "offline"))
        list_add(step->argv, "--offline");
    if (!arg_given(args, "conda-no-plugins"))
        set_fallback(step, "with " NO_PLUGINS, (Spawn){.env = no_plugins});
    else if (arg_flag(args, "conda-no-plugins"))
        step->env = list_of(no_plugins);
}

static Words pip_command(Plan *plan, const Args *args)
{
    List *pip = plan_list(plan);
    list_add_all(pip, WORDS("conda", "run", "-n", arg_text(args, "env-name"), "python", "-m", "pip",
                            "install", "-r"));
    list_addf(pip, "%s/requirements.txt", plan->ws->root);
    if (arg_flag(args, "offline"))
        list_add(pip, "--no-index");
    return list_words(pip);
}

static void add_python_packages(Plan *plan, const Args *args)
{
    const char *stage = "install Python packages";
    const char *installer = arg_text(args, "python-deps");
    bool is_auto = streq(installer, "auto");
    g_autofree char *uv = workspace_find_program(plan->ws, "uv");
    if (streq(installer, "pip") || (is_auto && !uv)) {
        add_conda(plan, stage, pip_command(plan, args));
        return;
    }
    Step *step = add_conda(
        plan, stage,
        WORDS("conda", "run", "-n", arg_text(args, "env-name"), "uv", "sync", "--frozen"));
    if (arg_flag(args, "offline"))
        list_add(step->argv, "--offline");
    if (is_auto)
        set_fallback(step, "pip", (Spawn){.argv = pip_command(plan, args)});
}

bool setup_plan_env(Plan *plan, const Args *args, GError **error)
{
    const char *file = arg_given(args, "env-file")
                           ? arg_text(args, "env-file")
                           : plan_string(plan, "%s/env_linux.yml", plan->ws->root);
    g_autoptr(GError) missing = NULL;
    g_autofree char *conda = require_program(plan->ws, "conda", &missing);
    if (conda && !file_exists(file))
        fail(&missing, ENOENT,
             "%s does not exist; run this in a Merlin checkout, or give --env-file", file);
    if (!plan_tolerate(plan, &missing, error))
        return false;
    if (!arg_flag(args, "skip-conda"))
        add_update(plan, args, file);
    if (!arg_flag(args, "skip-pip"))
        add_python_packages(plan, args);
    return true;
}
