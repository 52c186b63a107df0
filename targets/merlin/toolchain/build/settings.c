/* A setting is the first of: its own option, an umbrella option, the profile, its default. */
#include "targets/merlin/toolchain/build/settings.h"

static const char *const host_package[] = {"install", NULL};
static const char *const runtime_package[] = {"install", "runtime/plugins/merlin-samples", NULL};

/* The columns are those of Profile. The switches have a character each, in the order of Switch and
 * in three groups: the plugins, the parts of the runtime plugin, and the parts of IREE. `-` leaves
 * one to its default. The last row of `profiles` is for a build without a profile. */
/* clang-format off */
#define PROFILES(ROW) \
    ROW("vanilla",          "host",     "debug",   "00" "-------" "10001", NULL,      NULL) \
    ROW("full-plugin",      "host",     "debug",   "11" "1101---" "10001", "all",     NULL) \
    ROW("radiance",         "host",     "debug",   "01" "1001111" "00010", NULL,      NULL) \
    ROW("gemmini",          "host",     "debug",   "10" "-------" "11011", "gemmini", NULL) \
    ROW("npu",              "host",     "debug",   "10" "-------" "11011", "npu",     NULL) \
    ROW("spacemit",         "spacemit", "release", "01" "010----" "00100", NULL,      NULL) \
    ROW("firesim",          "firesim",  "release", "01" "010----" "00100", NULL,      NULL) \
    ROW("package-host",     "host",     "perf",    "11" "0000---" "10000", "all",     host_package) \
    ROW("package-spacemit", "spacemit", "perf",    "01" "010----" "00100", NULL,      runtime_package) \
    ROW("package-firesim",  "firesim",  "perf",    "01" "010----" "00100", NULL,      runtime_package)
/* clang-format on */

typedef struct {
    const char *name, *target, *config, *switches, *scope;
    Words package;
} Profile;

#define AS_PROFILE(...) {__VA_ARGS__},
#define AS_NAME(name, ...) name,
static const Profile profiles[] = {PROFILES(AS_PROFILE){NULL, "host", "debug", "--------------"}};
static const char *const profile_names[] = {PROFILES(AS_NAME) NULL};

const Option profile_options[] = {
    {"profile", .help = "a preset, which any other option overrides", .choices = profile_names},
    {"target", .help = "where the result runs; host unless the profile says otherwise",
     .choices = WORDS("host", "spacemit", "firesim")},
    {"config", .help = "the kind of build; debug unless the profile says otherwise",
     .choices = WORDS("debug", "release", "asan", "trace", "perf")},
    {"with-plugin", OPTION_FLAG, .help = "turn on both the compiler and the runtime plugin"},
    {"offline-friendly", OPTION_FLAG,
     .help = "leave out what CMake downloads for: the compiler, Python bindings and libbacktrace"},
    {"compiler-scope", .help = "the targets that the compiler plugin registers",
     .choices = WORDS("all", "gemmini", "npu", "saturn", "spacemit", "none")},
    {0},
};

const Option switch_options[] = {
    {"plugin-compiler", OPTION_SWITCH, .help = "Merlin's compiler plugin"},
    {"plugin-runtime", OPTION_SWITCH, .help = "Merlin's runtime plugin"},
    {"plugin-runtime-radiance", OPTION_SWITCH, .help = "its Radiance driver; by default on host"},
    {"plugin-runtime-samples", OPTION_SWITCH, .help = "its samples"},
    {"plugin-runtime-benchmarks", OPTION_SWITCH, .help = "its benchmarks"},
    {"plugin-runtime-radiance-tests", OPTION_SWITCH, .help = "the Radiance driver's tests"},
    {"plugin-runtime-radiance-rpc", OPTION_SWITCH, .help = "its RPC transport"},
    {"plugin-runtime-radiance-direct", OPTION_SWITCH, .help = "its direct-submit transport"},
    {"plugin-runtime-radiance-kmod", OPTION_SWITCH, .help = "its kernel-module transport"},
    {"build-compiler", OPTION_SWITCH, .help = "IREE's compiler"},
    {"build-python-bindings", OPTION_SWITCH, .help = "IREE's Python bindings"},
    {"build-samples", OPTION_SWITCH, .help = "IREE's samples"},
    {"build-tests", OPTION_SWITCH, .help = "IREE's tests"},
    {"enable-libbacktrace", OPTION_SWITCH, .help = "stack traces in IREE's errors"},
    {0},
};
G_STATIC_ASSERT(G_N_ELEMENTS(switch_options) == SWITCHES + 1);

static bool is_runtime_part(Switch which)
{
    return which >= RADIANCE && which <= RADIANCE_KMOD;
}

static bool asks_for_runtime_part(const Args *args)
{
    for (Switch part = RADIANCE; is_runtime_part(part); part++)
        if (arg_flag(args, switch_options[part].name))
            return true;
    return false;
}

static bool downloads(Switch which)
{
    return which == COMPILER || which == PYTHON_BINDINGS || which == LIBBACKTRACE;
}

static bool is_on_by_default(const Settings *settings, Switch which)
{
    switch (which) {
    case PLUGIN_COMPILER:
    case PLUGIN_RUNTIME:
    case RUNTIME_BENCHMARKS:
        return false;
    case RUNTIME_SAMPLES:
    case RADIANCE_RPC:
    case RADIANCE_DIRECT:
    case RADIANCE_KMOD:
        return true;
    case SAMPLES:
        return !settings->is_host;
    default:
        return settings->is_host;
    }
}

/* `settings` has the switches before this one. */
static bool is_on(const Args *args, const Profile *profile, const Settings *settings, Switch which)
{
    if (which == PLUGIN_RUNTIME && asks_for_runtime_part(args))
        return true;
    if (is_runtime_part(which) && !settings->on[PLUGIN_RUNTIME])
        return false;
    if (which == RADIANCE_TESTS && !settings->on[RADIANCE])
        return false;
    if (arg_given(args, switch_options[which].name))
        return arg_flag(args, switch_options[which].name);
    if ((which == PLUGIN_COMPILER || which == PLUGIN_RUNTIME) && arg_flag(args, "with-plugin"))
        return true;
    if (downloads(which) && arg_flag(args, "offline-friendly"))
        return false;
    if (profile->switches[which] != '-')
        return profile->switches[which] == '1';
    return is_on_by_default(settings, which);
}

static const char *text_or(const Args *args, const char *name, const char *otherwise)
{
    return arg_given(args, name) ? arg_text(args, name) : otherwise;
}

Settings settings_of(const Args *args)
{
    const Profile *profile = profiles;
    while (profile->name && !streq(profile->name, arg_text(args, "profile")))
        profile++;
    Settings settings = {
        .profile = profile->name,
        .target = text_or(args, "target", profile->target),
        .config = text_or(args, "config", profile->config),
        .scope = text_or(args, "compiler-scope", profile->scope ? profile->scope : "all"),
        .package = profile->package,
    };
    settings.is_host = streq(settings.target, "host");
    for (Switch which = 0; which < SWITCHES; which++)
        settings.on[which] = is_on(args, profile, &settings, which);
    settings.with_plugins = settings.on[PLUGIN_COMPILER] || settings.on[PLUGIN_RUNTIME];
    g_snprintf(settings.tree, sizeof settings.tree, "%s-%s-%s", settings.target,
               settings.with_plugins ? "merlin" : "vanilla", settings.config);
    return settings;
}
