#include "recipes/backends/spike.h"

#include "core/hash/hash.h"
#include "recipes/backends/emulated.h"
#include "recipes/run/runtime.h"

static char *check_isa(const Args *args, const char *value, GError **error)
{
    if (g_regex_match_simple("^rv64[a-z0-9_]+$", value, G_REGEX_CASELESS, 0))
        return g_ascii_strdown(value, -1);
    fail(error, EINVAL, "`isa` takes a string such as rv64gcv_zvl256b, not '%.100s'", value);
    return NULL;
}

static char *check_options(const Args *args, const char *value, GError **error)
{
    if (!strstr(value, "--isa"))
        return config_check_words(args, value, error);
    fail(error, EINVAL, "give --isa as the setting `isa`, so that its vectors' length is known");
    return NULL;
}

static const ConfigKey keys[] = {
    {"spike", "the program; else " SPIKE " on PATH", config_check_path},
    {"vlen", EMULATED_VLEN_HELP, emulated_check_vlen},
    {"isa", "all of its --isa, such as rv64gcv_zvl256b, which then overrules `vlen`", check_isa},
    {"options", "further words for it, such as --extension=gemmini", check_options},
    {0},
};

/* Reports compare what shares a name, and these settings make another machine of it. */
static void name_by_settings(Hardware *hardware, const Json *config)
{
    const char *isa = json_get_text(config, "isa");
    const char *options = json_get_text(config, "options");
    if (!isa && !options)
        return;
    json_set_optional_text(hardware->details, "isa", isa);
    json_set_optional_text(hardware->details, "options", options);
    g_autofree char *settings = g_strconcat(isa ? isa : "", "\n", options, NULL);
    g_autofree char *usual = hardware->name;
    hardware->name = g_strdup_printf("%s-%.6s", usual, hash_text(settings).hex);
}

static Machine *open_spike(Plan *plan, const Backend *backend, GError **error)
{
    if (arg_given(plan->args, "runtime") && !runtime_is_player(plan->args, NULL)) {
        fail_syntax(error, "spike has no Linux for IREE's run-time; leave out --runtime");
        return NULL;
    }
    Emulator *spike =
        emulator_find_spike(plan, backend->config, emulated_vector_bits(backend), error);
    if (!spike)
        return NULL;
    Machine *machine = emulated_open(plan, backend, spike);
    name_by_settings(machine->hardware, backend->config);
    return machine;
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
