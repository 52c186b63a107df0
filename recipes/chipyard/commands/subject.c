#include "recipes/chipyard/commands/subject.h"

#include "core/base/text.h"
#include "recipes/chipyard/commands/status.h"
#include "recipes/chipyard/firesim/build.h"
#include "recipes/chipyard/firesim/configure.h"
#include "recipes/chipyard/firesim/hwdb.h"
#include "recipes/chipyard/firesim/stage.h"
#include "recipes/chipyard/firesim/staged.h"
#include "recipes/chipyard/firesim/workload.h"
#include "recipes/chipyard/git/checkout.h"
#include "recipes/chipyard/git/pins.h"
#include "recipes/chipyard/git/validate.h"
#include "recipes/chipyard/run/import.h"
#include "recipes/chipyard/run/route.h"
#include "recipes/chipyard/run/rtl.h"
#include "targets/merlin/chipyard_root.h"

static bool set_path(const Args *args, GString *out, GError **error)
{
    const char *path = arg_text(args, "path");
    if (!chipyard_check_root(path, error) || !chipyard_root_save(args->ws, path, error))
        return false;
    g_autofree char *used = chipyard_root_find(args->ws, NULL);
    text_pair(out, "saved", path);
    if (!streq(used, path))
        text_pairf(out, "warning", "$" CHIPYARD_VARIABLE " is %s, and comes first", used);
    return true;
}

static bool show_path(const Args *args, GString *out, GError **error)
{
    g_autofree char *path = chipyard_root_find(args->ws, NULL);
    if (path)
        g_string_append_printf(out, "%s\n", path);
    return true;
}

static bool store_path(const Args *args, const char *text, GError **error)
{
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    g_autofree char *last = NULL;
    FOR_EACH_WORD (raw, lines) {
        g_autofree char *line = text_clean_line(raw);
        if (*line) {
            g_free(last);
            last = strchr("'\"", *line) ? g_shell_unquote(line, NULL) : NULL;
            last = last ? last : g_steal_pointer(&line);
        }
    }
    g_autofree char *path = last ? workspace_find_input(args->ws, args->cwd, last, error) : NULL;
    return (!last || (path && chipyard_check_root(path, error))) &&
           chipyard_root_save(args->ws, path, error);
}

static void add_recipe_row(Chipyard *cy, const char *name, List *rows)
{
    if (!chipyard_choose(cy, name, NULL)) {
        list_addf(rows, "%s\tbroken\t-\tsee its status", name);
        return;
    }
    bool is_board = streq(cy->mode, "board");
    g_autoptr(List) hardware = list_of(WORDS(is_board ? "a physical board" : NULL));
    if (rtl_config(cy))
        list_addf(hardware, "%s (%s)", rtl_simulator(cy, NULL), rtl_config(cy));
    if (yaml_text(cy->recipe, "firesim.build_recipe.PLATFORM"))
        list_addf(hardware, "firesim (%s)", yaml_text(cy->recipe, "firesim.build_recipe.PLATFORM"));
    g_autofree char *joined = list_join(hardware, ", ");
    list_addf(rows, "%s\t%s\t%s\t%s", name, cy->mode,
              is_board || !cy->root  ? "-"
              : pins_check(cy, NULL) ? "match"
                                     : "differ",
              joined);
}

static bool show_info(const Args *args, GString *out, GError **error)
{
    g_autoptr(Chipyard) cy = chipyard_new(args->ws);
    g_autoptr(GError) cause = NULL;
    RepoHead head;
    text_pair(out, "chipyard", chipyard_locate(cy, args, &cause) ? cy->root : "none");
    if (cy->root && repo_head(cy->root, &head, &cause)) {
        text_pair(out, "branch", *head.branch ? head.branch : "(detached)");
        text_pair(out, "commit", head.commit);
    }
    text_pair(out, "problem", cause ? cause->message : NULL);
    g_autoptr(List) names = catalog_list(&recipe_catalog, args->ws);
    g_autoptr(List) rows = list_of(WORDS("RECIPE\tMODE\tPINS\tHARDWARE"));
    FOR_EACH (const char, name, names)
        add_recipe_row(cy, name, rows);
    text_table(g_string_append_c(out, '\n'), rows);
    return true;
}

static const Option recipe[] = {
    {"recipe", OPTION_TEXT, POSITIONAL | REQUIRED, "RECIPE", "a name from `chipyard info`"}, {0}};

static const Option path_options[] = {
    {"path", OPTION_INPUT, POSITIONAL | REQUIRED, "PATH", "the top of a Chipyard checkout"}, {0}};

static const Option build_sim_options[] = {
    {"sim", OPTION_TEXT, .value = "SIM", .help = "instead of the recipe's simulator",
     .choices = WORDS("vcs", "verilator")},
    {0},
};

static const Option all_options[] = {
    {"sim", OPTION_TEXT, .value = "SIM", .help = "only the steps for this simulator",
     .choices = WORDS("vcs", "verilator", "firesim")},
    {0},
};

static const Option stage_options[] = {
    {"overlay", OPTION_INPUT, POSITIONAL, "OVERLAY",
     "a directory for /opt/merlin, or a bare-metal ELF; else the recipe's files and all models "
     "compiled for its target"},
    {0},
};

#define STEP(name, summary, plan, options)                                        \
    {                                                                             \
        "chipyard " name, summary, "chipyard/{recipe}/" name, OP_TOUCH | OP_ONCE, \
            {recipe, options, root_option}, plan                                  \
    }

static const Operation operations[] = {
    {"chipyard set-path",
     "Save where the Chipyard checkout is",
     NULL,
     OP_ACTS,
     {path_options, root_option},
     .answer = set_path},
    {"chipyard info",
     "Show the checkout, and which recipes it matches",
     "chipyard/info",
     OP_LIVE,
     {root_option},
     .answer = show_info},
    {"chipyard status",
     "Show each step of a recipe, and what to do next",
     "chipyard/{recipe}/status",
     0,
     {recipe, root_option},
     .answer = show_recipe_status},
    STEP("validate", "Check the checkout against a recipe's pins", plan_validate, NULL),
    STEP("checkout", "Move Chipyard and its submodules to a recipe's commits", plan_checkout, NULL),
    STEP("all", "Do the steps that are missing or stale, but never `checkout`", plan_all,
         all_options),
    STEP("build-sim", "Build the VCS or Verilator simulator", plan_build_sim, build_sim_options),
    {"chipyard build-firemarshal",
     "Build the Linux image that workloads start from",
     "chipyard/build-firemarshal",
     OP_TOUCH | OP_ONCE,
     {root_option},
     plan_firemarshal},
    STEP("configure-firesim", "Set FireSim's own files up for plain `firesim` commands",
         plan_configure, NULL),
    STEP("build-bitstream", "Build the FPGA's bitstream, which takes hours", plan_bitstream, NULL),
    STEP("register-hwdb", "Enter the recipe's newest bitstream in FireSim's hwdb", plan_register,
         NULL),
    STEP("stage-workload", "Make the workload: a Linux image with the run-time and the models",
         plan_stage, stage_options),
    STEP("run-workload", "Flash the FPGA, run the staged workload and publish its results",
         plan_run_workload, simulation_options),
    {"chipyard run",
     "Run bare-metal programs or models in simulation, and publish the results",
     "chipyard/{recipe}/run",
     OP_WRITE,
     {recipe, input_options, run_options, compile_options, route_options, simulation_options,
      root_option},
     plan_chipyard_run},
    {"results import",
     "Make results of uartlogs from runs by hand, and print their ids",
     NULL,
     0,
     {import_options},
     plan_import},
    {0},
};

static const View views[] = {
    {"chipyard", "The Chipyard checkout, its simulators and FireSim"},
    {"chipyard/path", "Where the checkout is; $CHIPYARD_ROOT comes before what is saved here",
     show_path, .store = store_path},
    {"chipyard/{recipe}", "One recipe, from checkout to cycle counts; start with `cat status`"},
    {0},
};

const Subject chipyard_subject = {operations, views};
