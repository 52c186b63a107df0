#include "recipes/chipyard/commands/subject.h"

#include "core/base/text.h"
#include "recipes/chipyard/commands/all.h"
#include "recipes/chipyard/commands/status.h"
#include "recipes/chipyard/firesim/build.h"
#include "recipes/chipyard/firesim/configure.h"
#include "recipes/chipyard/firesim/hwdb.h"
#include "recipes/chipyard/firesim/marshal.h"
#include "recipes/chipyard/firesim/stage.h"
#include "recipes/chipyard/git/checkout.h"
#include "recipes/chipyard/git/pins.h"
#include "recipes/chipyard/git/validate.h"
#include "recipes/chipyard/rtl/rtl.h"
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

/* Without its quotes; NULL if all lines are blank. */
static char *last_line_of(const char *text)
{
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    for (guint i = g_strv_length(lines); i > 0; i--) {
        g_autofree char *line = text_clean_line(lines[i - 1]);
        if (!*line)
            continue;
        char *unquoted = strchr("'\"", *line) ? g_shell_unquote(line, NULL) : NULL;
        return unquoted ? unquoted : g_steal_pointer(&line);
    }
    return NULL;
}

static bool store_path(const Args *args, const char *text, GError **error)
{
    g_autofree char *typed = last_line_of(text);
    if (!typed)
        return chipyard_root_save(args->ws, NULL, error);
    g_autofree char *path = workspace_find_input(args->ws, args->cwd, typed, error);
    return path && chipyard_check_root(path, error) && chipyard_root_save(args->ws, path, error);
}

static const char *pins_in_a_word(Chipyard *cy)
{
    if (streq(cy->mode, "board") || !cy->root)
        return "-";
    return pins_check(cy, NULL) ? "match" : "differ";
}

static void add_recipe_row(Chipyard *cy, const char *name, List *rows)
{
    if (!chipyard_choose(cy, name, NULL)) {
        list_addf(rows, "%s\tbroken\t-\tsee its status", name);
        return;
    }
    const char *platform = yaml_text(cy->recipe, "firesim.build_recipe.PLATFORM");
    g_autoptr(List) hardware = list_new();
    if (streq(cy->mode, "board"))
        list_add(hardware, "a physical board");
    if (rtl_config(cy))
        list_addf(hardware, "%s (%s)", rtl_simulator(cy, NULL), rtl_config(cy));
    if (platform)
        list_addf(hardware, "firesim (%s)", platform);
    g_autofree char *joined = list_join(hardware, ", ");
    list_addf(rows, "%s\t%s\t%s\t%s", name, cy->mode, pins_in_a_word(cy), joined);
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

const Option chipyard_root_option[] = {
    {"chipyard-root", OPTION_INPUT, .value = "PATH",
     .help = "the Chipyard checkout; else $CHIPYARD_ROOT, else the saved path"},
    {0},
};

const Option chipyard_recipe_option[] = {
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

static const Operation operations[] = {
    {"chipyard set-path",
     "Save where the Chipyard checkout is",
     NULL,
     OP_ACTS,
     {path_options, chipyard_root_option},
     .answer = set_path},
    {"chipyard info",
     "Show the checkout, and which recipes it matches",
     "chipyard/info",
     OP_LIVE,
     {chipyard_root_option},
     .answer = show_info},
    {"chipyard status",
     "Show each step of a recipe, and what to do next",
     "chipyard/{recipe}/status",
     0,
     {chipyard_recipe_option, chipyard_root_option},
     .answer = show_recipe_status},
    RECIPE_STEP("validate", "Check the checkout against a recipe's pins", plan_validate, NULL),
    RECIPE_STEP("checkout", "Move Chipyard and its submodules to a recipe's commits", plan_checkout,
                NULL),
    RECIPE_STEP("all", "Do the steps that are missing or stale, but never `checkout`", plan_all,
                all_options),
    RECIPE_STEP("build-sim", "Build the VCS or Verilator simulator", plan_build_sim,
                build_sim_options),
    {"chipyard build-firemarshal",
     "Build the Linux image that workloads start from",
     "chipyard/build-firemarshal",
     OP_TOUCH | OP_ONCE,
     {chipyard_root_option},
     plan_firemarshal},
    RECIPE_STEP("configure-firesim", "Set FireSim's own files up for plain `firesim` commands",
                plan_configure, NULL),
    RECIPE_STEP("build-bitstream", "Build the FPGA's bitstream, which takes hours", plan_bitstream,
                NULL),
    RECIPE_STEP("register-hwdb", "Enter the recipe's newest bitstream in FireSim's hwdb",
                plan_register, NULL),
    RECIPE_STEP("stage-workload",
                "Make the workload: a Linux image with the run-time and the models", plan_stage,
                stage_options),
    {0},
};

static const View views[] = {
    {"chipyard", "The Chipyard checkout, its simulators and FireSim"},
    {"chipyard/path", "Where the checkout is; $CHIPYARD_ROOT comes before what is saved here",
     show_path, .store = store_path},
    {"chipyard/{recipe}", "One recipe, from checkout to cycle counts; start with `cat status`"},
    {0},
};

const Subject chipyard_subject = {.operations = operations, .views = views};
