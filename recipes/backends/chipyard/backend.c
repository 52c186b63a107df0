#include "recipes/backends/chipyard/backend.h"

#include "core/base/elf.h"
#include "core/base/text.h"
#include "recipes/backends/chipyard/benchmarks.h"
#include "recipes/backends/chipyard/firesim.h"
#include "recipes/backends/chipyard/rtl.h"
#include "recipes/backends/chipyard/simulation.h"
#include "recipes/chipyard/commands/subject.h"
#include "recipes/chipyard/firesim/guest_runtime.h"
#include "recipes/chipyard/program.h"
#include "recipes/chipyard/rtl/rtl.h"
#include "recipes/run/runtime.h"

#define LONGEST_VECTOR 65536
#define FILES_OR_TARGET \
    "run needs either files to run or --cmake-target, which --only and --no-build go with"

static const char *const simulators[] = {"vcs", "verilator", "firesim", NULL};

const Option chipyard_run_options[] = {
    {"sim", OPTION_TEXT, .value = "SIM",
     .help = "the simulator, where a Chipyard recipe has several", .choices = simulators},
    {"trace", OPTION_FLAG, .help = "have VCS or Verilator keep a trace of every instruction"},
    {"cmake-target", OPTION_NAME, .value = "TARGET",
     .help = "build these bare-metal benchmarks of Merlin's, and run each"},
    {"only", OPTION_TEXT, .value = "GLOB", .help = "of those, the ones whose names match"},
    {"no-build", OPTION_FLAG, .help = "take those as they were last built"},
    {0},
};

/* Only FireSim boots Linux, and only it has a hwdb. */
static const char *choose_simulator(Chipyard *cy, const Args *args, bool is_bare, GError **error)
{
    if (is_bare && !arg_given(args, "hw-config"))
        return rtl_choose_simulator(cy, args);
    const char *asked = arg_text(args, "sim");
    if (asked ? streq(asked, "firesim") : yaml_get(cy->recipe, "firesim") != NULL)
        return "firesim";
    fail(error, EINVAL, "%s needs FireSim, %s",
         is_bare ? "--hw-config" : "IREE's run-time or a Linux program",
         asked ? "so leave --sim out" : "and the recipe has no firesim section");
    return NULL;
}

static Machine *open_simulator(Plan *plan, Chipyard *cy, bool is_bare, GError **error)
{
    const char *simulator = choose_simulator(cy, plan->args, is_bare, error);
    if (!simulator)
        return NULL;
    if (!streq(simulator, "firesim"))
        return rtl_open(plan, cy, simulator, error);
    if (arg_flag(plan->args, "trace")) {
        fail_syntax(error, "--trace needs VCS or Verilator, and this run is on FireSim");
        return NULL;
    }
    return firesim_open(plan, cy, is_bare, error);
}

/* Sets `*has_bare` if one of the files is a bare-metal program. */
static bool check_files(const Args *args, const Chipyard *cy, bool *has_bare, GError **error)
{
    if (arg_given(args, "cmake-target"))
        return fail_syntax(error, "give either --cmake-target or files to run, not both");
    if (arg_given(args, "only") || arg_given(args, "no-build"))
        return fail_syntax(error, FILES_OR_TARGET);
    FOR_EACH_WORD (path, arg_words(args, "model")) {
        if (!file_exists(path))
            return fail(error, ENOENT, "%s does not exist; name an ELF, a model or a .vmfb", path);
        ProgramKind kind = program_kind(path);
        if (kind == PROGRAM_FOREIGN && elf_has_magic(path))
            return fail(error, ENOEXEC, "%s is not a 64-bit RISC-V program; build it for %s", path,
                        cy->name);
        *has_bare |= kind == PROGRAM_BARE_METAL;
    }
    return true;
}

/* A model goes to bare metal, unless FireSim has IREE's run-time for its Linux. */
static bool plays_models(Plan *plan, const Backend *backend, Chipyard *cy)
{
    const Args *args = plan->args;
    if (run_use_of_files(args) == FOR_PROGRAMS)
        return false;
    if (runtime_is_player(args, backend->config))
        return true;
    if (arg_given(args, "runtime"))
        return false;
    bool asks_for_rtl = arg_given(args, "sim") && !streq(arg_text(args, "sim"), "firesim");
    return asks_for_rtl || !yaml_get(cy->recipe, "firesim") || !guest_runtime_is_set_up(cy);
}

static Machine *open_chipyard(Plan *plan, const Backend *backend, GError **error)
{
    Chipyard *cy = chipyard_for_plan(plan, error);
    bool has_bare = false;
    if (!cy || !check_files(plan->args, cy, &has_bare, error))
        return NULL;
    return open_simulator(plan, cy, has_bare || plays_models(plan, backend, cy), error);
}

static bool plan_own_programs(Plan *plan, const Backend *backend, GError **error)
{
    Chipyard *cy = chipyard_for_plan(plan, error);
    if (!cy)
        return false;
    if (!arg_given(plan->args, "cmake-target"))
        return fail_syntax(error, FILES_OR_TARGET);
    /* A simulator that is not set up is refused before the programs are built. */
    return open_simulator(plan, cy, true, error) && plan_benchmarks(plan, plan->args, error);
}

static bool plan_chipyard_check(Plan *plan, const Backend *backend, GError **error)
{
    Chipyard *cy = chipyard_for_plan(plan, error);
    if (!cy)
        return false;
    const char *simulator = rtl_choose_simulator(cy, NULL);
    bool is_firesim = streq(simulator, "firesim");
    bool is_set_up =
        is_firesim ? firesim_require(plan, cy, error) : rtl_require(plan, cy, simulator, error);
    if (!is_set_up)
        return false;
    plan_note(plan, "%s is at the recipe's commits; programs run on %s", cy->root, simulator);
    Words probe = is_firesim ? WORDS("true") : WORDS("bash", "-c", "hash make \"$0\"", simulator);
    plan_command(plan, "check", chipyard_command(cy, probe));
    return true;
}

static char *device(const Backend *backend)
{
    return yaml_get(backend->recipe->root, "firesim") ? g_strdup(FPGA_DEVICE) : NULL;
}

static void show(const Backend *backend, GString *out)
{
    text_pairf(out, "steps", "see `merlinfs chipyard status %s`", backend->name);
}

static char *check_exits(const Args *args, const char *value, GError **error)
{
    g_auto(GStrv) words = g_strsplit_set(value, ", \t", -1);
    g_autoptr(List) codes = list_new();
    FOR_EACH_WORD (word, words) {
        guint64 code = 0;
        if (*word && !g_ascii_string_to_unsigned(word, 10, 0, G_MAXINT, &code, NULL)) {
            fail(error, EINVAL, "accept_exit takes exit codes, such as 1 or 1,5; not '%s'", value);
            return NULL;
        }
        if (*word)
            list_addf(codes, "%d", (int)code);
    }
    return list_join(codes, ",");
}

static char *check_vlen(const Args *args, const char *value, GError **error)
{
    guint64 bits = 0;
    bool is_number = g_ascii_string_to_unsigned(value, 10, 0, LONGEST_VECTOR, &bits, NULL);
    if (is_number && (bits & (bits - 1)) == 0)
        return g_strdup(value);
    fail(error, EINVAL, "vlen takes a number of bits that is a power of two, or 0; not '%s'",
         value);
    return NULL;
}

static char *check_sim(const Args *args, const char *value, GError **error)
{
    g_autofree char *name = g_ascii_strdown(value, -1);
    if (g_strv_contains(simulators, name))
        return g_steal_pointer(&name);
    error_set_unknown(error, "simulator", value, simulators);
    return NULL;
}

static char *check_runtime(const Args *args, const char *value, GError **error)
{
    if (g_ascii_strcasecmp(value, RUNTIME_PLAYER) == 0)
        return g_strdup(RUNTIME_PLAYER);
    g_autofree char *path = workspace_find_input(args->ws, args->cwd, value, error);
    return path ? guest_runtime_search(WORDS(path), error) : NULL;
}

static const ConfigKey keys[] = {
    {"accept_exit", "exit codes after which a run that printed timings is still done", check_exits},
    {"memory", "that the hardware has, if its design does not say", config_check_size},
    {"runtime", "an iree-benchmark-module for RISC-V Linux to run models with, or player",
     check_runtime},
    {"sim", "where bare-metal programs and the player run: vcs, verilator or firesim", check_sim},
    {"vlen", "bits in the hardware's vectors, if its design does not say; 0 for none", check_vlen},
    {0},
};

static const Option *const own_options[] = {chipyard_run_options, simulator_options,
                                            chipyard_root_option, NULL};

const BackendKind chipyard_kind = {
    .modes = WORDS("firesim", "bare-metal"),
    .keys = keys,
    .open = open_chipyard,
    .plan_check = plan_chipyard_check,
    .device = device,
    .show = show,
    .options = own_options,
    .title = "Chipyard recipes",
    .plan_own_programs = plan_own_programs,
};
