#include "recipes/run/options.h"

#include "core/base/text.h"
#include "recipes/run/machine.h"
#include "recipes/run/option_files.h"
#include "recipes/run/runtime.h"
#include "targets/compile/dim_option.h"
#include "targets/model/model.h"
#include "targets/tensor/files.h"

#define MOST_REPETITIONS 10000
#define MOST_CPUS 1024
#define MODULE_REPETITIONS 5
#define MIN_TIME_S 0.1

/* A link is kept, since a program looks for its file under the name that was typed. */
static char *find_file(const Args *args, const char *path, GError **error)
{
    return workspace_find_link(args->ws, args->cwd, path, error);
}

static char *find_reference(const Args *args, const char *path, GError **error)
{
    if (!tensor_is_file_name(path))
        return model_find(args, path, error);
    fail_syntax(error, "--reference takes a model; for its outputs, give --expect %s", path);
    return NULL;
}

const Option input_options[] = {
    {"model", OPTION_INPUT, POSITIONAL | REPEATED, "MODEL",
     "a .mlir, .mlirbc, .onnx or .vmfb file, a model's directory, or a program; several make a "
     "sweep",
     .make_real = model_find},
    {0},
};

const Option call_options[] = {
    {"function", OPTION_TEXT, .value = "NAME", .help = "what to measure, if the model has several"},
    {"input", OPTION_TEXT, REPEATED, "[NAME=]FILE|1x10xf32=1",
     "each input, from a .npy, .npz or .pb; else it is made up", .make_real = option_find_tensor},
    {"parameters", OPTION_TEXT, REPEATED, "[SCOPE=]FILE",
     "the module's weights, in a .irpa, .safetensors or .gguf",
     .make_real = option_find_parameters},
    {"name", OPTION_NAME, .value = "NAME", .help = "what results call the model; else its stem"},
    {"repetitions", OPTION_INT, .value = "N",
     .help = "how many samples to take; else 5 of a model under Linux, and otherwise 1"},
    {"min-time", OPTION_DURATION, .value = "SECONDS",
     .help = "how long each sample repeats the function", .fallback = G_STRINGIFY(MIN_TIME_S)},
    {"dispatches", OPTION_FLAG,
     .help = "also measure each dispatch inside a call, for the profile"},
    {"only-dispatch", OPTION_TEXT, .value = "GLOB",
     .help = "run only the dispatches whose names match, on the inputs that they get in a call"},
    {"processor-word", OPTION_TEXT, .value = "0x11",
     .help = "the features that the player tells micro-kernels of; else the recipe's"},
    {0},
};

const Option run_options[] = {
    {"target", OPTION_TEXT, .value = "TARGET",
     .help = "compile for this instead of the backend's own"},
    {"expect", OPTION_TEXT, REPEATED, "[NAME=]FILE|1x2xf32=9",
     "each output as it should be; the run is checked against that",
     .make_real = option_find_tensor},
    {"save-outputs", OPTION_FLAG, .help = "keep the outputs, as artifacts/outputs/0.npy and so on"},
    {"device", OPTION_TEXT, .value = "DEVICE", .help = "IREE's threads, or only the caller's",
     .choices = WORDS(DEVICE_TASK, DEVICE_SYNC), .fallback = DEVICE_TASK},
    {"threads", OPTION_INT, .value = "N",
     .help = "the most workers that " DEVICE_TASK " has; else one for each core"},
    {"arg", OPTION_TEXT, REPEATED | TRAILING, "WORD",
     "an argument for a program, as is each word after --"},
    {"file", OPTION_INPUT, REPEATED, "PATH",
     "a file or directory that a program finds in its own directory", .make_real = find_file},
    {"env", OPTION_TEXT, REPEATED, "KEY=VALUE", "a variable for what runs"},
    {"cpus", OPTION_TEXT, .value = "0-3,6", .help = "run on these CPUs only"},
    {"wrapper", OPTION_TEXT, .value = "'perf stat'", .help = "words to put before the command"},
    {"check", OPTION_SWITCH,
     .help = "fail unless the outputs are right; on by default for ONNX, the player and --expect"},
    {"tolerance", OPTION_REAL, .value = "X",
     .help = "a float may be off by X times (1 + its size); else it follows the type and scale"},
    {"reference", OPTION_INPUT, .value = "MODEL",
     .help = "check against this .onnx or .mlir, such as the source of a .vmfb",
     .make_real = find_reference},
    {"runtime", OPTION_TEXT, .value = "player|DIRECTORY",
     .help = "what runs a model: the player, or IREE's tools; else as the backend is set up",
     .make_real = runtime_check_setting},
    {"locate", OPTION_FLAG, .help = "find the first dispatch whose output is not an emulator's"},
    {0},
};

typedef struct {
    const char *option;
    Use use;
    unsigned needs; /* of the machine */
} Demand;

/* Abilities that follow from those of machine.h. */
enum { CAN_MEASURE = 1 << 16, USES_IREE = 1 << 17 };

static const Demand demands[] = {
    {"function", FOR_MODELS},
    {"input", FOR_MODELS},
    {"dim", FOR_MODELS},
    {"expect", FOR_MODELS},
    {"save-outputs", FOR_MODELS},
    {"parameters", FOR_MODELS},
    {"device", FOR_MODELS},
    {"threads", FOR_MODELS, USES_IREE},
    {"check", FOR_MODELS},
    {"tolerance", FOR_MODELS},
    {"reference", FOR_MODELS},
    {"runtime", FOR_MODELS},
    {"dispatches", FOR_MODELS, CAN_MEASURE},
    {"only-dispatch", FOR_MODELS, USES_PLAYER},
    {"processor-word", FOR_MODELS, USES_PLAYER},
    {"locate", FOR_MODELS, USES_PLAYER | CAN_TIME},
    {"min-time", FOR_MODELS, CAN_RUN_LINUX},
    {"arg", FOR_PROGRAMS, CAN_RUN_LINUX},
    {"file", FOR_PROGRAMS, CAN_RUN_LINUX},
    {"repetitions", FOR_BOTH},
    {"env", FOR_BOTH, CAN_RUN_LINUX},
    {"wrapper", FOR_BOTH, CAN_RUN_LINUX},
    {"cpus", FOR_BOTH, CAN_RUN_LINUX | CAN_PIN},
    {"tracy", FOR_BOTH, CAN_TIME | CAN_TRACE | USES_IREE},
    {0},
};

/* By the first ability that is lacking. */
static const struct Lack {
    const char *reason;
    unsigned ability;
} lacks[] = {
    {"is for Linux, and here the player runs on bare metal; leave it out", CAN_RUN_LINUX},
    {"needs the player here; give --runtime player", USES_PLAYER | CAN_MEASURE},
    {"is for hardware, and this is an emulator", CAN_TIME},
    {"does not work in a simulation", CAN_PIN | CAN_TRACE},
    {"needs IREE's run-time, and this run is through the player", USES_IREE},
    {0},
};

static unsigned all_abilities(unsigned can, Use use)
{
    bool plays = (can & USES_PLAYER) && use != FOR_PROGRAMS;
    if (plays || (can & CAN_TIME))
        can |= CAN_MEASURE;
    return plays ? can : can | USES_IREE;
}

/* NULL if nothing speaks against the option. */
static const char *reason_to_refuse(const Demand *demand, unsigned can, Use use)
{
    bool is_bare_program = use == FOR_PROGRAMS && !(can & CAN_RUN_LINUX);
    if (is_bare_program)
        return "cannot reach a bare-metal program";
    if (demand->use == FOR_MODELS && use == FOR_PROGRAMS)
        return "is for models; a program takes --file, and its arguments after --";
    if (demand->use == FOR_PROGRAMS && use == FOR_MODELS)
        return "is for programs; a model takes --input";
    unsigned lacking = demand->needs & ~all_abilities(can, use);
    FOR_EACH_ROW (struct Lack, lack, lacks, reason)
        if (lacking & lack->ability)
            return lack->reason;
    return NULL;
}

bool run_options_check(const Args *args, unsigned can, Use use, GError **error)
{
    FOR_EACH_ROW (Demand, demand, demands, option) {
        const char *why = reason_to_refuse(demand, can, use);
        if (why && !run_options_refuse(args, WORDS(demand->option), why, error))
            return false;
    }
    return true;
}

bool run_options_refuse(const Args *args, Words options, const char *why, GError **error)
{
    FOR_EACH_WORD (option, options)
        if (arg_given(args, option) && !streq(arg_text(args, option), "false"))
            return fail_syntax(error, "--%s %s", option, why);
    return true;
}

static bool add_cpu_range(List *ids, char *range)
{
    const char *first = strsep(&range, "-");
    const char *last = range ? range : first;
    guint64 from = 0;
    guint64 to = 0;
    if (!g_ascii_string_to_unsigned(first, 10, 0, MOST_CPUS - 1, &from, NULL) ||
        !g_ascii_string_to_unsigned(last, 10, from, MOST_CPUS - 1, &to, NULL))
        return false;
    for (guint64 id = from; id <= to && ids->len <= MOST_CPUS; id++)
        list_addf(ids, "%d", (int)id);
    return true;
}

static bool read_cpus(Plan *plan, RunOptions *options, GError **error)
{
    if (!options->cpus)
        return true;
    List *ids = plan_list(plan);
    for (char *rest = plan_string(plan, "%s", options->cpus); rest;)
        if (!add_cpu_range(ids, strsep(&rest, ",")))
            return fail_syntax(error, "--cpus takes numbers and ranges such as 0-3,6, not '%s'",
                               options->cpus);
    list_sort(ids);
    options->cpu_ids = list_words(ids);
    return true;
}

static bool read_wrapper(Plan *plan, const char *text, RunOptions *options, GError **error)
{
    if (!text)
        return true;
    List *words = plan_own(plan, text_split_words(text, error), g_ptr_array_unref);
    if (!words)
        return false;
    options->wrapper = list_words(words);
    return true;
}

static bool read_dims(Plan *plan, const Args *args, RunOptions *options, GError **error)
{
    List *dims = dim_settings_read(arg_words(args, "dim"), error);
    if (!dims)
        return false;
    options->dims = list_words(plan_own(plan, dims, g_ptr_array_unref));
    return true;
}

static bool read_tolerance(const Args *args, RunOptions *options, GError **error)
{
    if (!arg_given(args, "tolerance"))
        return true;
    options->tolerance = arg_real(args, "tolerance");
    if (options->tolerance < 0 || options->tolerance > G_MAXFLOAT)
        return fail_syntax(error, "--tolerance takes a number such as 0.01, not '%s'",
                           arg_text(args, "tolerance"));
    return true;
}

static bool read_repetitions(const Args *args, RunOptions *options, GError **error)
{
    if (!arg_given(args, "repetitions"))
        return true;
    int64_t count = arg_int(args, "repetitions");
    if (count < 1 || count > MOST_REPETITIONS)
        return fail_syntax(error, "--repetitions takes 1 to %d", MOST_REPETITIONS);
    options->repetitions = (int)count;
    return true;
}

static bool read_threads(const Args *args, RunOptions *options, GError **error)
{
    if (!arg_given(args, "threads"))
        return true;
    int64_t count = arg_int(args, "threads");
    if (count < 1 || count > MOST_CPUS)
        return fail_syntax(error, "--threads takes 1 to %d", MOST_CPUS);
    if (streq(options->device, DEVICE_SYNC))
        return fail_syntax(error, DEVICE_SYNC " has only the caller's thread; leave out --threads");
    options->threads = (int)count;
    return true;
}

static bool read_processor_word(const Args *args, RunOptions *options, GError **error)
{
    const char *text = arg_text(args, "processor-word");
    return !text || recipe_parse_processor_word(text, &options->processor_word) ||
           fail_syntax(error, "--processor-word takes a number such as 0x11, not '%.100s'", text);
}

static bool check_variables(Words settings, GError **error)
{
    FOR_EACH_WORD (setting, settings) {
        size_t length = strspn(setting, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
        if (!length || g_ascii_isdigit(*setting) || setting[length] != '=')
            return fail_syntax(error, "--env takes KEY=VALUE, not '%.100s'", setting);
    }
    return true;
}

RunOptions run_options_default(void)
{
    static const char *const none[] = {NULL};
    return (RunOptions){
        .inputs = none,
        .dims = none,
        .expected = none,
        .parameters = none,
        .device = DEVICE_TASK,
        .tolerance = NAN,
        .min_time_s = MIN_TIME_S,
        .arguments = none,
        .files = none,
        .repetitions = MODULE_REPETITIONS,
        .env = none,
        .cpu_ids = none,
        .wrapper = none,
    };
}

bool run_options_read(Plan *plan, const Args *args, bool is_program, RunOptions *options,
                      GError **error)
{
    *options = run_options_default();
    options->function = arg_text(args, "function");
    options->inputs = arg_words(args, "input");
    options->expected = arg_words(args, "expect");
    options->parameters = arg_words(args, "parameters");
    options->device = arg_text(args, "device");
    options->saves_outputs = arg_flag(args, "save-outputs");
    if (arg_given(args, "check"))
        options->check = arg_flag(args, "check") ? STATED_YES : STATED_NO;
    options->min_time_s = arg_seconds(args, "min-time");
    options->reference = arg_text(args, "reference");
    options->times_dispatches = arg_flag(args, "dispatches");
    options->only_dispatch = arg_text(args, "only-dispatch");
    options->locates = arg_flag(args, "locate");
    options->arguments = arg_words(args, "arg");
    options->files = arg_words(args, "file");
    options->env = arg_words(args, "env");
    options->cpus = arg_text(args, "cpus");
    options->is_traced = arg_flag(args, "tracy");
    if (is_program)
        options->repetitions = 1;
    return read_repetitions(args, options, error) && check_variables(options->env, error) &&
           read_threads(args, options, error) && read_cpus(plan, options, error) &&
           read_dims(plan, args, options, error) &&
           read_wrapper(plan, arg_text(args, "wrapper"), options, error) &&
           read_tolerance(args, options, error) && read_processor_word(args, options, error);
}
