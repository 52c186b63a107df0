#include "recipes/player/emulation/emulator.h"

#include "core/base/text.h"
#include "core/hash/stamp.h"
#include "core/store/cache.h"

#define FIRST_QEMU_THAT_CONVERTS 8 /* see executable_trips_old_qemu() */
#define FIRST_QEMU_WITH_ZVFH 9
#define ROOM_FOR_DEVICE_TREE_MIB 8 /* which qemu puts at the end of the memory */
#define ASKING_LIMIT_S 30

/* These two have what RVA22 promises and the SpacemiT X60 has, so that a sweep of flags runs. */
#define SPIKE_SCALAR "_zicntr_zihpm_zfh_zba_zbb_zbc_zbs"
#define QEMU_CPU "rv64,zba=true,zbb=true,zbc=true,zbs=true"

const char *emulator_find_program(Plan *plan, const char *name, const char *named,
                                  const char *way_out, GError **error)
{
    g_autofree char *path = named ? g_strdup(named) : workspace_find_program(plan->ws, name);
    if (plan->mode != PLAN_DRY_RUN && (!path || !file_is_program(path))) {
        fail(error, ENOENT, "there is no %s%s; %s", named ? named : name, named ? "" : " on PATH",
             way_out);
        return NULL;
    }
    return plan_string(plan, "%s", path ? path : name);
}

static Emulator *find(Plan *plan, const char *name, const char *named, const char *way_out,
                      GError **error)
{
    const char *program = emulator_find_program(plan, name, named, way_out, error);
    if (!program)
        return NULL;
    Emulator *emulator = plan_new0(plan, Emulator);
    *emulator = (Emulator){.name = name, .program = program};
    return emulator;
}

Emulator *emulator_find_qemu(Plan *plan, const Json *config, int vector_bits, GError **error)
{
    Emulator *qemu =
        find(plan, QEMU_SYSTEM, json_get_text(config, "qemu_system"),
             "install qemu-system-misc, or set `qemu_system` in backends/qemu/config", error);
    if (qemu)
        qemu->vector_bits = vector_bits;
    return qemu;
}

Emulator *emulator_find_spike(Plan *plan, const Json *config, int vector_bits, GError **error)
{
    Emulator *spike = find(
        plan, SPIKE, json_get_text(config, "spike"),
        "build riscv-isa-sim, as Chipyard does, and set `spike` in backends/spike/config", error);
    if (!spike)
        return NULL;
    spike->vector_bits = vector_bits;
    spike->isa = json_get_text(config, "isa");
    const char *options = json_get_text(config, "options");
    if (!options)
        return spike;
    List *words = plan_own(plan, text_split_words(options, error), g_ptr_array_unref);
    if (!words)
        return NULL;
    spike->options = list_words(words);
    return spike;
}

bool emulator_has_extensions(const Emulator *emulator)
{
    FOR_EACH_WORD (option, emulator->options)
        if (g_str_has_prefix(option, "--ext")) /* --extension or --extlib */
            return true;
    return false;
}

static bool is_spike(const Emulator *emulator)
{
    return streq(emulator->name, SPIKE);
}

static char *ask_for_release(Step *step, const Emulator *qemu, GError **error)
{
    g_autoptr(GString) said = g_string_new(NULL);
    Spawn spawn = {
        .argv = WORDS(qemu->program, "--version"),
        .out = said,
        .silent = true,
        .timeout_s = ASKING_LIMIT_S,
    };
    if (!step_spawn(step, &spawn, error))
        return NULL;
    g_auto(GStrv) found = text_match("version (\\d+)\\.", said->str);
    if (!found)
        fail(error, ENOEXEC, "%s does not tell its version as qemu does; see `qemu_system` in %s",
             qemu->program, "backends/qemu/config");
    return found ? g_strdup(found[1]) : NULL;
}

/* Asking takes as long as running a small model, so the answer is kept. */
bool emulator_prepare(Step *step, Emulator *emulator, GError **error)
{
    if (is_spike(emulator) || emulator->release)
        return true;
    FileStamp stamp;
    if (!stamp_read(emulator->program, &stamp))
        return fail_errno(error, "cannot read %s", emulator->program);
    g_autofree char *encoded = g_base64_encode((const guchar *)&stamp, sizeof stamp);
    Hash key = hash_text(plan_string(step->plan, "qemu %s", encoded));
    g_autofree char *release = cache_recall_note(step->plan->ws, &key);
    if (!release) {
        release = ask_for_release(step, emulator, error);
        if (!release)
            return false;
        cache_keep_note(step->plan->ws, &key, release);
    }
    emulator->release = (int)strtol(release, NULL, 10);
    return true;
}

void emulator_fit_packing(const Emulator *emulator, Packing *packing)
{
    packing->platform = PLATFORM_BARE_METAL;
    packing->arch = "riscv64";
    packing->sample_s = 0;
    packing->console = is_spike(emulator) ? CONSOLE_FESVR : CONSOLE_SEMIHOSTING;
    packing->counter = COUNTER_FIND_OUT;
    packing->suits_old_qemu = !is_spike(emulator) && emulator->release < FIRST_QEMU_THAT_CONVERTS;
}

static void add_spike_options(List *argv, const Emulator *spike, uint64_t mebibytes)
{
    if (spike->isa)
        list_addf(argv, "--isa=%s", spike->isa);
    else if (spike->vector_bits)
        list_addf(argv, "--isa=rv64gcv" SPIKE_SCALAR "_zvfh_zvl%db", spike->vector_bits);
    else
        list_add(argv, "--isa=rv64gc" SPIKE_SCALAR);
    list_addf(argv, "-m%" G_GUINT64_FORMAT, mebibytes);
    list_add_all(argv, spike->options);
}

static void add_qemu_options(List *argv, const Emulator *qemu, uint64_t mebibytes)
{
    bool has_zvfh = qemu->release >= FIRST_QEMU_WITH_ZVFH;
    g_autoptr(GString) cpu = g_string_new(QEMU_CPU);
    g_string_append(cpu, has_zvfh ? ",zfh=true" : ",Zfh=true");
    if (qemu->vector_bits)
        g_string_append_printf(cpu, ",v=true,vlen=%d,vext_spec=v1.0%s", qemu->vector_bits,
                               has_zvfh ? ",zvfh=true" : "");
    list_add_all(argv, WORDS("-M", "spike", "-cpu", cpu->str, "-m"));
    list_addf(argv, "%" G_GUINT64_FORMAT, mebibytes + ROOM_FOR_DEVICE_TREE_MIB);
    /* Semihosting with no device of its own drops what a pipe cannot take at once. */
    list_add_all(argv, WORDS("-chardev", "stdio,id=console,mux=on", "-serial", "chardev:console",
                             "-semihosting-config", "enable=on,chardev=console"));
    list_add_all(argv,
                 WORDS("-icount", "shift=0,sleep=off", "-nodefaults", "-display", "none", "-bios"));
}

List *emulator_command(const Emulator *emulator, const char *elf, uint64_t memory)
{
    List *argv = list_of(WORDS(emulator->program));
    uint64_t mebibytes = (memory >> 20) + 1;
    if (is_spike(emulator))
        add_spike_options(argv, emulator, mebibytes);
    else
        add_qemu_options(argv, emulator, mebibytes);
    list_add(argv, elf);
    return argv;
}
