#include "recipes/backends/spike.h"

#include "recipes/backends/emulated.h"
#include "recipes/run/runtime.h"

static char *check_isa(const Args *args, const char *value, GError **error)
{
    if (g_regex_match_simple("^rv64[a-z0-9_]+$", value, G_REGEX_CASELESS, 0))
        return g_ascii_strdown(value, -1);
    fail(error, EINVAL, "`isa` takes a string such as rv64gcv_zvl256b, not '%.100s'", value);
    return NULL;
}

static const ConfigKey keys[] = {
    {"spike", "the program; else " SPIKE " on PATH", config_check_path},
    {"vlen", EMULATED_VLEN_HELP, emulated_check_vlen},
    {"isa", "all of its --isa, such as rv64gcv_zvl256b, which then overrules `vlen`", check_isa},
    {"options", "further words for it, such as --extension=gemmini", config_check_words},
    {0},
};

static Machine *open_spike(Plan *plan, const Backend *backend, GError **error)
{
    if (arg_given(plan->args, "runtime") && !runtime_is_player(plan->args, NULL)) {
        fail_syntax(error, "spike has no Linux for IREE's run-time; leave out --runtime");
        return NULL;
    }
    Emulator *spike =
        emulator_find_spike(plan, backend->config, emulated_vector_bits(backend), error);
    return spike ? emulated_open(plan, backend, spike) : NULL;
}

static bool plan_spike_check(Plan *plan, const Backend *backend, GError **error)
{
    return emulated_plan_check(plan, open_spike(plan, backend, error));
}

const BackendKind spike_kind = {
    .name = "spike",
    .target = "spacemit_x60",
    .keys = keys,
    .open = open_spike,
    .plan_check = plan_spike_check,
    .show = emulated_show,
};
