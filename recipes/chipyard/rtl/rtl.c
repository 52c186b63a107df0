#include "recipes/chipyard/rtl/rtl.h"

#include "core/hash/hash.h"
#include "recipes/chipyard/git/pins.h"
#include "recipes/chipyard/git/sources.h"
#include "recipes/chipyard/settings.h"

#define HARNESS "chipyard.harness.TestHarness"

typedef struct {
    Chipyard *cy;
    const char *simulator;
    bool is_for_run;
} Build;

const char *rtl_config(const Chipyard *cy)
{
    const char *config = yaml_text(cy->recipe, "bare_metal.config");
    return config ? config : yaml_text(cy->recipe, "config");
}

static const char *recipe_simulator(const Chipyard *cy)
{
    const char *named = yaml_text(cy->recipe, "bare_metal.simulator");
    return named ? named : "vcs";
}

const char *rtl_choose_simulator(Chipyard *cy, const Args *args)
{
    if (args && arg_given(args, "sim"))
        return arg_text(args, "sim");
    const char *set = chipyard_setting(cy, "sim");
    if (set)
        return set;
    bool has_only_firesim = streq(cy->mode, "firesim") && !rtl_config(cy);
    return has_only_firesim ? "firesim" : recipe_simulator(cy);
}

const char *rtl_simulator(Chipyard *cy, const Args *args)
{
    const char *chosen = rtl_choose_simulator(cy, args);
    return streq(chosen, "firesim") ? recipe_simulator(cy) : chosen;
}

static const char *binary_of(Chipyard *cy, const char *simulator)
{
    return chipyard_path(cy, "sims/%s/%s-chipyard.harness-%s", simulator,
                         streq(simulator, "vcs") ? "simv" : "simulator", rtl_config(cy));
}

static const char *record_path(Chipyard *cy, const char *simulator)
{
    return chipyard_path(cy, "sims/%s/output/merlinfs/%s.json", simulator, rtl_config(cy));
}

/* A record is of one build: after another by hand, nothing is known. */
static const Json *read_record(Chipyard *cy, const char *simulator)
{
    const Json *record = chipyard_read_json(cy, record_path(cy, simulator));
    return json_get_int(record, "built") == file_time(binary_of(cy, simulator)) ? record : NULL;
}

static Finding inspect_built(Chipyard *cy, const char *simulator, bool scan)
{
    const char *binary = binary_of(cy, simulator);
    const Json *record = read_record(cy, simulator);
    const char *change = record ? sources_difference(cy, record, scan) : NULL;
    return (Finding){
        .standing = change ? STANDING_STALE : STANDING_DONE,
        .detail = change ? change : chipyard_short_path(cy, binary),
        .time = file_time(binary),
    };
}

Finding rtl_inspect(Chipyard *cy, bool scan)
{
    const char *usual = rtl_simulator(cy, NULL);
    FOR_EACH_WORD (simulator, WORDS(usual, "vcs", "verilator")) {
        if (!file_is_program(binary_of(cy, simulator)))
            continue;
        Finding finding = inspect_built(cy, simulator, scan);
        if (!streq(simulator, usual))
            finding.argument = chipyard_text(cy, "--sim=%s", simulator);
        return finding;
    }
    return (Finding){.standing = STANDING_TO_DO};
}

bool rtl_require(Plan *plan, Chipyard *cy, const char *simulator, GError **error)
{
    if (!rtl_config(cy) || !cy->root)
        return fail(error, EINVAL, "%s has no RTL simulator: its recipe has no bare_metal.config",
                    cy->name);
    if (!g_strv_contains(WORDS("vcs", "verilator"), simulator))
        return fail(error, EINVAL, "%s: bare_metal.simulator must be vcs or verilator, not %s",
                    cy->recipe->file, simulator);
    return chipyard_check_unquoted("bare_metal.config", rtl_config(cy), error) &&
           pins_require(plan, cy, error) && chipyard_require_env(plan, cy, error) &&
           chipyard_require_file(plan, chipyard_path(cy, "sims/%s", simulator),
                                 "choose another simulator with --sim", error);
}

void rtl_set_make(Step *step, Chipyard *cy, const char *simulator, Words words)
{
    g_autoptr(List) argv = list_of(WORDS("make", chipyard_text(cy, "CONFIG=%s", rtl_config(cy))));
    list_add_all(argv, words);
    step->argv = list_of(chipyard_command(cy, list_words(argv)));
    step->cwd = chipyard_path(cy, "sims/%s", simulator);
}

static bool make_simulator(Step *step, GError **error)
{
    const Build *build = step->data;
    Chipyard *cy = build->cy;
    if (build->is_for_run)
        step_set_timeout(0);
    if (!pins_lock_and_check(step, cy, LOCK_ELABORATION, error))
        return false;
    Json *record = sources_scan(cy, error);
    if (!record)
        return false;
    if (!step_spawn(step, NULL, error)) {
        g_prefix_error(error, "make failed: ");
        return false;
    }
    const char *binary = binary_of(cy, build->simulator);
    if (!file_is_program(binary))
        return fail(error, EIO, "make succeeded, but there is no %s", binary);
    json_set_int(record, "built", file_time(binary));
    step_fact(step, "simulator", binary);
    return json_write_file(record_path(cy, build->simulator), record, JSON_INDENT(2), error);
}

void rtl_plan_build(Plan *plan, Chipyard *cy, const char *simulator, bool is_for_run)
{
    Build *build = plan_new0(plan, Build);
    *build = (Build){.cy = cy, .simulator = simulator, .is_for_run = is_for_run};
    chipyard_hold(plan, cy, LOCK_ELABORATION);
    Step *step = plan_call(plan, "build the simulator", make_simulator, build);
    rtl_set_make(step, cy, simulator, NULL);
    plan_release(plan);
}

bool plan_build_sim(Plan *plan, const Args *args, GError **error)
{
    Chipyard *cy = chipyard_for_plan(plan, error);
    if (!cy)
        return false;
    const char *simulator = rtl_simulator(cy, args);
    if (!rtl_require(plan, cy, simulator, error))
        return false;
    rtl_plan_build(plan, cy, simulator, false);
    return true;
}

bool rtl_describe(Chipyard *cy, const char *simulator, Hardware *hardware, GError **error)
{
    const Json *record = read_record(cy, simulator);
    Hash hash;
    if (!hash_file(binary_of(cy, simulator), &hash, error))
        return false;
    hardware->name = g_strconcat(simulator, " ", rtl_config(cy), NULL);
    hardware->simulator_sha256 = g_strdup(hash.hex);
    json_set_text(hardware->details, "simulator", simulator);
    json_set_text(hardware->details, "config", rtl_config(cy));
    json_set_value(hardware->details, "commits", json_object_get(record, "commits"));
    json_set_value(hardware->details, "edits", json_object_get(record, "edits"));
    return true;
}

const char *rtl_device_tree(Chipyard *cy, const char *simulator)
{
    const char *name = chipyard_text(cy, HARNESS ".%s", rtl_config(cy));
    return chipyard_path(cy, "sims/%s/generated-src/%s/%s.dts", simulator, name, name);
}

const char *rtl_output_directory(Chipyard *cy, const char *simulator)
{
    return chipyard_path(cy, "sims/%s/output/" HARNESS ".%s", simulator, rtl_config(cy));
}
