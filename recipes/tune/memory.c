#include "recipes/tune/memory.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "core/store/inputs.h"
#include "recipes/run/call.h"
#include "recipes/run/option_files.h"
#include "targets/compile/flags.h"
#include "targets/model/side_files.h"

struct Memory {
    const Space *space;
    const Workspace *ws;
    const char *path; /* NULL if nothing is kept */
    Json *stored;     /* {"machine": TEXT, "candidates": {KEY: ENTRY}} */
};

/* These change neither the code, nor how it runs, nor what is right. */
static const char *const idle_options[] = {
    "build-dir", "label", "name", "timeout", "retries", "priority", "repetitions", "min-time", NULL,
};

static void describe_question(const Tuning *tuning, Inputs *inputs)
{
    const Workspace *ws = tuning->plan->ws;
    g_autoptr(Args) args = args_copy(tuning->args);
    FOR_EACH_WORD (option, idle_options)
        arg_set(args, option, NULL);
    g_autoptr(List) words = args_to_words(args, true);
    g_autofree char *command = text_join_words(list_words(words));
    g_autofree char *config = json_dumps(tuning->run->backend->config, JSON_SORT_KEYS);
    inputs_add_text(inputs, "the command", command);
    inputs_add_text(inputs, "the config", config);
    bool may_change_instructions =
        g_strv_contains(arg_words(tuning->plan->args, "allow"), INSTRUCTIONS);
    inputs_add_text(inputs, "other instructions", may_change_instructions ? "allowed" : "refused");

    const Compilation *compilation = tuning->run->compilation;
    inputs_add_path(inputs, "the model", compilation->model.source);
    model_describe_side_files(inputs, ws, compilation->model.source, compilation->model.is_onnx);
    flags_describe(inputs, ws, arg_words(args, "iree-compile-arg"), WORDS(NULL), ws->root);
    if (arg_given(args, "reference"))
        inputs_add_path(inputs, "the reference", arg_text(args, "reference"));
    FOR_EACH_WORD (option, WORDS("input", "expect", "parameters"))
        FOR_EACH_WORD (value, arg_words(args, option))
            if (option_file(option, value))
                inputs_add_path(inputs, value, option_file(option, value));
}

static void memory_clear(Memory *memory)
{
    json_decref(memory->stored);
    g_free(memory);
}

static const char *path_of(const Tuning *tuning)
{
    g_autoptr(Inputs) question = inputs_new();
    describe_question(tuning, question);
    Plan *plan = tuning->plan;
    return plan_string(plan, "%s/searches/%s.json", plan->ws->state, inputs_key(question).hex);
}

static Json *read_stored(const char *path)
{
    g_autoptr(Json) stored = path ? json_read_file(path, NULL) : NULL;
    bool is_whole = json_is_object(json_object_get(stored, "candidates"));
    return is_whole ? g_steal_pointer(&stored) : json_pack("{s{}}", "candidates");
}

Memory *memory_open(const Tuning *tuning)
{
    Plan *plan = tuning->plan;
    Memory *memory = g_new(Memory, 1);
    const char *path = arg_flag(plan->args, "no-cache") ? NULL : path_of(tuning);
    *memory = (Memory){
        .space = tuning->space,
        .ws = plan->ws,
        .path = path,
        .stored = read_stored(arg_flag(plan->args, "afresh") ? NULL : path),
    };
    return plan_own(plan, memory, memory_clear);
}

static Json *entries_of(const Memory *memory)
{
    return json_object_get(memory->stored, "candidates");
}

/* A flag may name a file, such as a tuning spec, that has been edited since. */
static Hash version_of(const Memory *memory, const Point *point)
{
    g_autoptr(Inputs) inputs = inputs_new();
    g_autoptr(List) flags = point_flags(memory->space, point);
    g_autofree char *identity = point_identity(memory->space, point);
    inputs_add_text(inputs, "the point", identity);
    flags_describe(inputs, memory->ws, list_words(flags), WORDS(NULL), memory->ws->root);
    return inputs_key(inputs);
}

static Fate fate_in(const Json *entry)
{
    for (Fate fate = 0; fate < FATES; fate++)
        if (streq(json_get_text(entry, "fate"), fate_names[fate]))
            return fate;
    return FATE_OPEN;
}

/* False unless the space still has the point, with the same compiler and flags. */
static bool read_point(const Memory *memory, const Json *entry, Point *point)
{
    g_autoptr(List) settings = json_to_list(json_object_get(entry, "settings"));
    *point = (Point){0};
    bool is_whole = fate_in(entry) != FATE_PASSED || json_get_real(entry, "cost") > 0;
    return is_whole && fate_in(entry) != FATE_OPEN &&
           point_read(memory->space, list_words(settings), point) &&
           streq(version_of(memory, point).hex, json_get_text(entry, "version"));
}

static const Json *best_entry(const Memory *memory, Point *point)
{
    const Json *best = NULL;
    const char *key = NULL;
    Json *entry = NULL;
    json_object_foreach (entries_of(memory), key, entry) {
        Point own;
        bool is_better = !best || json_get_real(entry, "cost") < json_get_real(best, "cost");
        if (fate_in(entry) == FATE_PASSED && is_better && read_point(memory, entry, &own)) {
            best = entry;
            *point = own;
        }
    }
    return best;
}

bool memory_best(const Memory *memory, Point *point)
{
    return best_entry(memory, point) != NULL;
}

static char *machine_of(const Result *result)
{
    const Hardware *hardware = &result->hardware;
    g_autoptr(Json) parts =
        json_pack("[s?s?s?s?I]", hardware->name, hardware->cpu, hardware->bitstream_sha256,
                  hardware->simulator_sha256, (json_int_t)hardware->cores);
    return json_dumps(parts, JSON_COMPACT);
}

static void restore_entry(Candidate *candidate, const Json *entry, double pace)
{
    candidate->fate = fate_in(entry);
    candidate->is_lasting = true;
    candidate->cost = json_get_real(entry, "cost") * pace;
    candidate->compile_s = json_get_real(entry, "compile_s");
    candidate->run_s = json_get_real(entry, "run_s");
    candidate->accelerator = yes_or_no_from_json(json_object_get(entry, "accelerator"));
    result_set_text(&candidate->code, json_get_text(entry, "code"));
    result_set_text(&candidate->reason, json_get_text(entry, "reason"));
}

/* How today's costs compare with the stored ones; 0 if they do not. */
static double pace_of(const Memory *memory, const Candidate *measured)
{
    Point point;
    const Json *best = measured ? best_entry(memory, &point) : NULL;
    g_autofree char *machine = best ? machine_of(measured->result) : NULL;
    if (!best || !streq(machine, json_get_text(memory->stored, "machine")))
        return 0;
    return measured->cost / json_get_real(best, "cost");
}

guint memory_restore(Memory *memory, Candidates *candidates, const Candidate *measured)
{
    double pace = pace_of(memory, measured);
    guint count = 0;
    const char *key = NULL;
    Json *entry = NULL;
    void *next = NULL;
    json_object_foreach_safe (entries_of(memory), next, key, entry) {
        Point point;
        if (!pace && fate_in(entry) != FATE_NOT_COMPILED) {
            json_object_del(entries_of(memory), key);
            continue;
        }
        bool is_in_space = read_point(memory, entry, &point);
        Candidate *known = is_in_space ? candidates_find(candidates, &point) : NULL;
        if (known)
            known->compile_s = MAX(known->compile_s, json_get_real(entry, "compile_s"));
        else if (is_in_space)
            restore_entry(candidates_add(candidates, &point), entry, pace);
        count += is_in_space;
        json_set_real(entry, "cost", json_get_real(entry, "cost") * pace);
    }
    return count;
}

static void store_entry(Memory *memory, const Candidate *candidate)
{
    g_autoptr(List) settings = point_settings(memory->space, &candidate->point);
    g_autofree char *key = list_join(settings, " ");
    Json *entry = json_object();
    json_set_words(entry, "settings", list_words(settings));
    json_set_text(entry, "version", version_of(memory, &candidate->point).hex);
    json_set_text(entry, "fate", fate_names[candidate->fate]);
    json_set_optional_text(entry, "reason", candidate->reason);
    json_set_optional_text(entry, "code", candidate->code);
    json_set_real(entry, "cost", candidate->cost);
    json_set_optional_value(entry, "accelerator", yes_or_no_to_json(candidate->accelerator));
    json_set_real(entry, "compile_s", candidate->compile_s);
    json_set_real(entry, "run_s", candidate->run_s);
    json_object_set_new(entries_of(memory), key, entry);
}

/* What cannot be kept is only tried again. */
void memory_save(Memory *memory, const Candidates *candidates)
{
    if (!memory->path)
        return;
    FOR_EACH (const Candidate, candidate, candidates->all) {
        if (candidate->is_lasting)
            store_entry(memory, candidate);
        if (!candidate->result)
            continue;
        g_autofree char *machine = machine_of(candidate->result);
        json_set_text(memory->stored, "machine", machine);
    }
    json_write_file(memory->path, memory->stored, JSON_COMPACT, NULL);
}
