/* Making a schedule: the module's start-up and one call are carried out, and recorded. */
#include "core/base/text.h"
#include "recipes/player/host/operations.h"
#include "recipes/player/host/record.h"
#include "recipes/player/host/repetition.h"
#include "recipes/player/host/services.h"
#include "recipes/player/host/source_map.h"
#include "recipes/player/host/views.h"
#include "targets/model/reading.h"

#define START_UP "__init"

static void check_versions(Host *host)
{
    Versions versions = vmfb_read_versions(&host->module->vmfb);
    bool knows_bytecode = versions.bytecode == BYTECODE_VERSION(15, 0) ||
                          versions.bytecode == BYTECODE_VERSION(16, 0) ||
                          versions.bytecode == BYTECODE_VERSION(17, 0);
    bool knows_hal = versions.hal == 6 || versions.hal == 7 || versions.hal == NO_HAL;
    if (host->module->vmfb.flat.is_damaged) {
        host_fail(host, NOT_A_WHOLE_MODULE, host->request->name);
    } else if (!knows_bytecode || !knows_hal) {
        g_autofree char *text = versions_text(versions);
        host_refuse(host, "has %s, where the player knows bytecode 15 to 17 and HAL 6 and 7", text);
    }
}

static const Routine *find_function(Host *host)
{
    GHashTable *exports = host->module->exports;
    const Routine *routine = g_hash_table_lookup(exports, host->request->function);
    if (routine)
        return routine;
    g_autoptr(List) names = list_new();
    g_autofree Words all = (Words)g_hash_table_get_keys_as_array(exports, NULL);
    FOR_EACH_WORD (name, all)
        if (!function_is_added_by_iree(name))
            g_ptr_array_add(names, printable_text(name, strlen(name)));
    list_sort(names);
    g_autoptr(GError) error = NULL;
    error_set_unknown(&error, "function", host->request->function, list_words(names));
    host_fail(host, "%s: %s", host->request->name, error->message);
    return NULL;
}

static Element element_of_letter(char letter)
{
    switch (letter) {
    case 'i':
        return ELEMENT_I32;
    case 'I':
        return ELEMENT_I64;
    case 'f':
        return ELEMENT_F32;
    default:
        return ELEMENT_F64;
    }
}

static uint64_t number_of_input(Host *host, guint index, char letter)
{
    const char *name = host->request->name;
    const Tensor *input = host->request->inputs->pdata[index];
    Element element = element_of_letter(letter);
    if (input->type.rank) {
        g_autofree char *type = tensor_type_text(&input->type);
        host_fail(host, "%s takes a plain %s for its input%u, but got %s", name,
                  element_name(element), index, type);
        return 0;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(Tensor) number = tensor_convert(input, element, &error);
    uint64_t little_endian = 0;
    if (number)
        memcpy(&little_endian, g_bytes_get_data(number->bytes, NULL), element_size(element));
    else
        host_fail(host, "input%u of %s: %s", index, name, error->message);
    return GUINT64_FROM_LE(little_endian);
}

static Value make_argument(Host *host, guint index, char letter)
{
    if (letter == 'r')
        return (Value){.object = view_of_input(host, host->request->inputs->pdata[index])};
    return (Value){.number = number_of_input(host, index, letter)};
}

static Value *make_arguments(Host *host, const Routine *routine)
{
    const ScheduleRequest *request = host->request;
    FlatBuffer *flat = &host->module->vmfb.flat;
    const char *letters = routine->convention.arguments;
    size_t count = strlen(letters);
    Value *arguments = g_new0(Value, count);
    if (count >= FENCES && vmfb_takes_fences(flat, routine->signature))
        for (int i = 0; i < FENCES; i++)
            arguments[--count].object = host->token;
    guint given = request->inputs ? request->inputs->len : 0;
    if (given != count)
        host_fail(host, "%s of %s takes %zu input%s, but got %u", request->function, request->name,
                  count, count == 1 ? "" : "s", given);
    for (guint i = 0; i < given && !host->error; i++)
        arguments[i] = make_argument(host, i, letters[i]);
    return arguments;
}

static Output make_output(Host *host, Value result, char letter)
{
    if (letter != 'r') {
        Element element = element_of_letter(letter);
        uint64_t little_endian = GUINT64_TO_LE(result.number);
        g_autoptr(GBytes) bytes = g_bytes_new(&little_endian, element_size(element));
        return (Output){.type = {.element = element}, .range = record_constant(host, bytes)};
    }
    if (result.object && result.object->kind == OBJECT_VIEW)
        return view_to_output(host, result.object);
    host_refuse(host, "returns what is neither a tensor nor a number");
    return (Output){0};
}

static void call(Host *host, const Routine *routine, const Value *arguments, Effects effects)
{
    const char *letters = routine->convention.results;
    g_autofree Value *results = g_new0(Value, strlen(letters));
    globals_mark(host);
    host->tasks = effects.tasks;
    routine_run(host, routine, arguments, results);
    for (size_t i = 0; letters[i] && !host->error; i++) {
        Output output = make_output(host, results[i], letters[i]);
        g_array_append_val(effects.outputs, output);
    }
}

/* A first call may change globals only to spare later calls some work, as by keeping a command
 * buffer. The second then has the same effects, and changes no more. */
static bool settles(Host *host, const Routine *routine, const Value *arguments, Effects first)
{
    g_autoptr(GPtrArray) tasks = tasks_new();
    g_autoptr(GArray) outputs = g_array_new(FALSE, FALSE, sizeof(Output));
    Effects second = {.tasks = tasks, .outputs = outputs};
    call(host, routine, arguments, second);
    bool is_settled =
        !host->error && !globals_have_moved(host) && effects_repeat(host, first, second);
    g_clear_error(&host->error);
    return is_settled;
}

static void start_up(Host *host)
{
    const Routine *routine = g_hash_table_lookup(host->module->exports, START_UP);
    if (!routine)
        return;
    if (*routine->convention.arguments || *routine->convention.results)
        host_damaged(host, "has a start-up that takes or gives values");
    else
        routine_run(host, routine, NULL, NULL);
}

static void carry_out(Host *host)
{
    check_versions(host);
    services_connect(host);
    const Routine *routine = find_function(host);
    if (host->error)
        return;
    host->call_sites = source_map_call_sites(host->module, routine);
    g_autofree Value *arguments = make_arguments(host, routine);
    start_up(host);
    Schedule *schedule = host->schedule;
    Effects first = {.tasks = schedule->call, .outputs = schedule->outputs};
    call(host, routine, arguments, first);
    if (host->error)
        return;
    if (!schedule->keeps_state && globals_have_moved(host) &&
        !settles(host, routine, arguments, first))
        schedule->keeps_state = true;
    record_finish(host);
}

Schedule *schedule_make(const ScheduleRequest *request, GError **error)
{
    Module *module = module_read(request->module, request->name, error);
    if (!module)
        return NULL;
    g_autoptr(Host) host = host_new(request, module);
    carry_out(host);
    if (!host->error)
        return g_steal_pointer(&host->schedule);
    g_propagate_error(error, g_steal_pointer(&host->error));
    return NULL;
}
