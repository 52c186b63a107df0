#include "targets/merlin/toolchain/build/configure.h"

#define CACHE_LIMIT (16 << 20)
#define FRAMES "-fno-omit-frame-pointer"
#define DEBUG_INFO FRAMES " -fdebug-types-section -gz=none"
#define RELEASE                                              \
    "CMAKE_BUILD_TYPE=Release", "IREE_ENABLE_ASSERTIONS=ON", \
        "CMAKE_CXX_FLAGS=-Wno-error=cpp " DEBUG_INFO, "CMAKE_C_FLAGS=" DEBUG_INFO
#define SYNC_DRIVER "IREE_HAL_DRIVER_DEFAULTS=OFF", "IREE_HAL_DRIVER_LOCAL_SYNC=ON"
#define LOCAL_DRIVERS SYNC_DRIVER, "IREE_HAL_DRIVER_LOCAL_TASK=ON"
#define X60 "-march=rv64gc_zba_zbb_zbc_zbs_zicbom_zicboz_zicbop_zihintpause -mabi=lp64d"

/* Definitions that go together. A configuration and a target each have the group of their name. */
typedef struct {
    const char *name;
    Words defines; /* each may have one {name} from values_of() */
} Group;

static const Group groups[] = {
    {"first", WORDS("CMAKE_INSTALL_PREFIX={tree}/install", "IREE_ENABLE_LLD=ON",
                    "Python3_EXECUTABLE={python}", "CMAKE_C_COMPILER_LAUNCHER={ccache}",
                    "CMAKE_CXX_COMPILER_LAUNCHER={ccache}")},

    {"debug", WORDS("CMAKE_BUILD_TYPE=Debug", "IREE_ENABLE_ASSERTIONS=ON", "IREE_ENABLE_ASAN=OFF",
                    "CMAKE_CXX_FLAGS=-Wno-error=cpp -Wno-error=maybe-uninitialized " DEBUG_INFO,
                    "CMAKE_C_FLAGS=" DEBUG_INFO)},
    {"release", WORDS(RELEASE)},
    {"perf", WORDS(RELEASE, "IREE_ENABLE_RUNTIME_TRACING=OFF", "IREE_ENABLE_CPUINFO=OFF")},
    {"asan", WORDS("CMAKE_BUILD_TYPE=Debug", "IREE_ENABLE_ASAN=ON", "IREE_ENABLE_ASSERTIONS=ON")},
    {"trace",
     WORDS("CMAKE_BUILD_TYPE=RelWithDebInfo", "IREE_ENABLE_RUNTIME_TRACING=ON",
           "IREE_ENABLE_COMPILER_TRACING=ON", "IREE_TRACING_MODE=4", "IREE_ENABLE_ASSERTIONS=ON",
           "CMAKE_CXX_FLAGS=" FRAMES, "CMAKE_C_FLAGS=" FRAMES)},

    /* Tracing modes above 1 crash on RISC-V. */
    {"tracy", WORDS("IREE_ENABLE_RUNTIME_TRACING=ON", "IREE_TRACING_MODE=1")},
    {"no more tracy", WORDS("IREE_ENABLE_RUNTIME_TRACING=OFF")},
    {"cross tracing", WORDS("TRACY_NO_POINTER_COMPRESSION=ON")},
    {"cross", WORDS("IREE_HOST_BIN_DIR={host_tree}/install/bin")},

    {"host", WORDS("IREE_TARGET_BACKEND_DEFAULTS=OFF", "IREE_TARGET_BACKEND_LLVM_CPU=ON",
                   "IREE_TARGET_BACKEND_VMVX=OFF", LOCAL_DRIVERS,
                   "IREE_DEFAULT_CPU_LLVM_TARGETS=X86;RISCV")},
    {"spacemit",
     WORDS("MERLIN_BUILD_SPACEMITX60=ON", "CMAKE_TOOLCHAIN_FILE={toolchain_file}",
           "RISCV_CPU=linux-riscv_64", "RISCV_TOOLCHAIN_ROOT={toolchain}", LOCAL_DRIVERS,
           "CMAKE_C_FLAGS=" X60, "CMAKE_CXX_FLAGS=" FRAMES " " X60, "IREE_ENABLE_CPUINFO=ON")},
    {"firesim",
     WORDS("MERLIN_BUILD_SATURN_OPU=ON", "CMAKE_TOOLCHAIN_FILE={toolchain_file}",
           "RISCV_TOOLCHAIN_ROOT={toolchain}", "IREE_RISCV_BARE_METAL_FEATURES=0x11",
           "IREE_ARCH=riscv_64", "IREE_ENABLE_THREADING=OFF", SYNC_DRIVER,
           "IREE_HAL_EXECUTABLE_LOADER_DEFAULTS=OFF", "IREE_HAL_EXECUTABLE_LOADER_EMBEDDED_ELF=ON",
           "IREE_HAL_EXECUTABLE_PLUGIN_DEFAULTS=OFF", "IREE_HAL_EXECUTABLE_PLUGIN_EMBEDDED_ELF=ON",
           "IREE_UK_BUILD_RISCV_64_ZVFH=OFF", "IREE_UK_BUILD_RISCV_64_ZVFHMIN=OFF")},

    {"plugins", WORDS("IREE_CMAKE_PLUGIN_PATHS={root}")},
    {"compiler plugin",
     WORDS("MERLIN_ENABLE_CORE={plugin-compiler}", "MERLIN_ENABLE_TARGET_GEMMINI={gemmini}",
           "MERLIN_ENABLE_TARGET_NPU={npu}", "MERLIN_ENABLE_TARGET_SATURN={saturn}",
           "MERLIN_ENABLE_TARGET_SPACEMIT={spacemit}")},
    {"runtime plugin", WORDS("MERLIN_RUNTIME_ENABLE_SAMPLES={plugin-runtime-samples}",
                             "MERLIN_RUNTIME_ENABLE_BENCHMARKS={plugin-runtime-benchmarks}",
                             "MERLIN_RUNTIME_ENABLE_HAL_RADIANCE={plugin-runtime-radiance}",
                             "MERLIN_ENABLE_HAL_RADIANCE={plugin-runtime-radiance}",
                             "MERLIN_HAL_RADIANCE_BUILD_TESTS={plugin-runtime-radiance-tests}")},
    {"radiance", WORDS("MERLIN_HAL_RADIANCE_ENABLE_RPC_COMPAT={plugin-runtime-radiance-rpc}",
                       "MERLIN_HAL_RADIANCE_ENABLE_DIRECT_SUBMIT={plugin-runtime-radiance-direct}",
                       "MERLIN_HAL_RADIANCE_ENABLE_KMOD={plugin-runtime-radiance-kmod}")},

    {"last", WORDS("IREE_BUILD_COMPILER={build-compiler}",
                   "IREE_BUILD_PYTHON_BINDINGS={build-python-bindings}",
                   "IREE_BUILD_SAMPLES={build-samples}", "IREE_BUILD_TESTS={build-tests}",
                   "IREE_ENABLE_LIBBACKTRACE={enable-libbacktrace}",
                   "IREE_BUILD_BINDINGS_TFLITE=OFF", "IREE_BUILD_BINDINGS_TFLITE_JAVA=OFF",
                   "IREE_BUILD_ALL_CHECK_TEST_MODULES=OFF", "HAVE_VALGRIND_VALGRIND_H=OFF")},
    {0},
};

static const char *on_off(bool value)
{
    return value ? "ON" : "OFF";
}

static void set_value(GHashTable *values, const char *name, const char *value)
{
    g_hash_table_insert(values, (char *)name, (char *)value);
}

/* The table borrows its strings. */
static GHashTable *values_of(const Workspace *ws, const Settings *settings, const BuildPaths *paths)
{
    GHashTable *values = g_hash_table_new(g_str_hash, g_str_equal);
    set_value(values, "root", ws->root);
    set_value(values, "tree", paths->tree);
    set_value(values, "python", paths->python);
    set_value(values, "ccache", paths->ccache ? paths->ccache : "");
    set_value(values, "host_tree", paths->host_tree);
    set_value(values, "toolchain", paths->toolchain);
    set_value(values, "toolchain_file", paths->toolchain_file);
    for (Switch which = 0; which < SWITCHES; which++)
        set_value(values, switch_options[which].name, on_off(settings->on[which]));
    FOR_EACH_WORD (scope, WORDS("gemmini", "npu", "saturn", "spacemit")) {
        bool is_in_scope = streq(settings->scope, "all") || streq(settings->scope, scope);
        set_value(values, scope, on_off(settings->on[PLUGIN_COMPILER] && is_in_scope));
    }
    return values;
}

static void add_define(List *argv, const char *define, GHashTable *values)
{
    g_auto(GStrv) parts = g_strsplit_set(define, "{}", 3);
    if (!parts[1]) {
        list_addf(argv, "-D%s", define);
        return;
    }
    const char *value = g_hash_table_lookup(values, parts[1]);
    list_addf(argv, "-D%s%s%s", parts[0], value, parts[2]);
}

static Words defines_of(const char *name)
{
    FOR_EACH_ROW (Group, group, groups, name)
        if (streq(group->name, name))
            return group->defines;
    g_assert_not_reached();
}

/* CMake remembers --enable-tracy, and every later timing would include the tracing. */
static bool is_traced(const Args *args, const BuildPaths *paths)
{
    if (arg_flag(args, "clean"))
        return false;
    g_autofree char *path = path_join(paths->tree, "CMakeCache.txt");
    g_autoptr(GString) cache = file_read(path, CACHE_LIMIT, NULL);
    return cache && strstr(cache->str, "\nIREE_ENABLE_RUNTIME_TRACING:BOOL=ON\n");
}

List *configure_command(const Args *args, const Settings *settings, const BuildPaths *paths)
{
    bool cross = !settings->is_host;
    bool tracy = arg_flag(args, "enable-tracy");
    const struct {
        const char *group;
        bool applies;
    } order[] = {
        {"first", true},
        {"no more tracy", !tracy && !streq(settings->config, "trace") && is_traced(args, paths)},
        {settings->config, true},
        {"cross tracing", cross && streq(settings->config, "trace")},
        {"tracy", tracy},
        {"cross tracing", cross && tracy},
        {"cross", cross},
        {settings->target, true},
        {"plugins", settings->with_plugins},
        {"compiler plugin", settings->with_plugins && settings->on[COMPILER]},
        {"runtime plugin", settings->with_plugins},
        {"radiance", settings->on[RADIANCE]},
        {"last", true},
    };
    g_autoptr(GHashTable) values = values_of(args->ws, settings, paths);
    List *argv = list_of(WORDS(paths->cmake, "-G", "Ninja"));
    list_addf(argv, "-B%s", paths->tree);
    list_addf(argv, "-S%s", paths->source);
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
        if (!order[i].applies)
            continue;
        FOR_EACH_WORD (define, defines_of(order[i].group))
            add_define(argv, define, values);
    }
    list_add_all(argv, arg_words(args, "cmake-arg"));
    return argv;
}
