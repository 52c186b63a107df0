/* Calls, of a module's own routines and of its imports. Values are passed as the module's own
 * convention says. */
#include "recipes/player/host/operations.h"
#include "recipes/player/host/services.h"

#define IMPORTED 0x80000000U /* in the number of a function */

typedef struct {
    Registers sizes; /* one for each argument, where that of a group is its number of repeats */
    Registers arguments;
    Registers results;
    size_t end;
} Site;

static bool letters_agree(const char *own, const char *known)
{
    for (; *own && *known; own++, known++) {
        bool is_integer = *known == 'n' && strchr("iI", *own);
        bool is_object = *own == 'r' && strchr("TtBbVKX", *known);
        if (!is_integer && !is_object && *own != *known)
            return false;
    }
    return !*own && !*known;
}

static const Service *find_service(const char *name)
{
    const Service *tables[] = {device_services, buffer_services, command_services,
                               parameter_services};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        FOR_EACH_ROW (Service, service, tables[i], name)
            if (streq(service->name, name))
                return service;
    return NULL;
}

static void refuse_import(Host *host, const Import *import)
{
    g_autofree char *name = printable_text(import->name, strlen(import->name));
    if (find_service(import->name))
        host_refuse(host, "calls %s with the unknown convention %s_%s", name,
                    import->convention.arguments, import->convention.results);
    else
        host_refuse(host, "calls %s", name);
}

void services_connect(Host *host)
{
    FOR_EACH (Import, import, host->module->imports) {
        const Service *service = find_service(import->name);
        if (service && letters_agree(import->convention.arguments, service->arguments) &&
            letters_agree(import->convention.results, service->results))
            import->service = service;
        else if (!import->is_optional)
            refuse_import(host, import);
    }
}

static void check_kind(Host *host, const Object *object, char letter)
{
    if (!object && g_ascii_islower(letter))
        return;
    switch (g_ascii_toupper(letter)) {
    case 'T':
        object_check(host, object, OBJECT_BYTES);
        break;
    case 'B':
        object_check(host, object, OBJECT_BUFFER);
        break;
    case 'V':
        object_check(host, object, OBJECT_VIEW);
        break;
    case 'K':
        object_check(host, object, OBJECT_COMMANDS);
        break;
    case 'X':
        object_check(host, object, OBJECT_EXECUTABLE);
        break;
    default:
        break;
    }
}

static void check_count(Frame *frame, Registers registers, size_t count)
{
    if (registers.count != count)
        host_damaged(frame->host, "passes the wrong number of values");
}

/* `values` has room for one from each register. */
static void gather(Frame *frame, const Site *site, const Import *import, Value *values, Call *call)
{
    const char *letters = import->convention.arguments;
    size_t count = 0;
    size_t group = 0;
    for (size_t at = 0, argument = 0; letters[at]; argument++) {
        bool is_group = letters[at] == 'C';
        size_t first = at + is_group;
        size_t width = is_group ? strcspn(letters + first, "D") : 1;
        size_t repeats = is_group ? frame_register_at(frame, site->sizes, argument) : 1;
        if (is_group)
            call->repeats[group++] = repeats;
        for (size_t i = 0; i < repeats * width; i++, count++) {
            size_t letter = first + i % width;
            unsigned name = frame_register_at(frame, site->arguments, count);
            if (frame->host->error)
                return;
            values[count] = frame_get(frame, name, letters[letter]);
            check_kind(frame->host, values[count].object, import->service->arguments[letter]);
        }
        at = first + width + is_group;
    }
    check_count(frame, site->arguments, count);
}

static void get_all(Frame *frame, Registers registers, const char *letters, Value *values)
{
    check_count(frame, registers, strlen(letters));
    for (size_t i = 0; letters[i] && !frame->host->error; i++)
        values[i] = frame_get(frame, frame_register_at(frame, registers, i), letters[i]);
}

static void set_all(Frame *frame, Registers registers, const char *letters, const Value *values)
{
    check_count(frame, registers, strlen(letters));
    for (size_t i = 0; letters[i] && !frame->host->error; i++)
        frame_set(frame, frame_register_at(frame, registers, i), letters[i], values[i]);
}

static void call_import(Frame *frame, const Site *site, const Import *import)
{
    if (!import->service) {
        refuse_import(frame->host, import);
        return;
    }
    g_autofree Value *values = g_new0(Value, site->arguments.count);
    Call call = {.values = values, .caller = frame->routine, .end = site->end};
    gather(frame, site, import, values, &call);
    if (import->service->serve && !frame->host->error)
        import->service->serve(frame->host, &call);
    set_all(frame, site->results, import->convention.results, call.results);
}

static void call_routine(Frame *frame, const Site *site, const Routine *routine)
{
    const Convention *convention = &routine->convention;
    g_autofree Value *arguments = g_new0(Value, strlen(convention->arguments));
    g_autofree Value *results = g_new0(Value, strlen(convention->results));
    get_all(frame, site->arguments, convention->arguments, arguments);
    routine_run(frame->host, routine, arguments, results);
    set_all(frame, site->results, convention->results, results);
}

void perform_call(Frame *frame, const Operation *operation)
{
    const Module *module = frame->host->module;
    guint number = (guint)frame_constant(frame, sizeof(uint32_t));
    Site site = {0};
    if (operation->detail & VARIADIC)
        site.sizes = frame_registers(frame, 1);
    site.arguments = frame_registers(frame, 1);
    size_t next = operation->detail & YIELDING ? frame_constant(frame, sizeof(uint32_t)) : 0;
    site.results = frame_registers(frame, 1);
    site.end = frame->at;
    if (operation->detail & YIELDING)
        frame->at = next;

    const Import *import = array_item(module->imports, number ^ IMPORTED);
    const Routine *routine = array_item(module->routines, number);
    if (import)
        call_import(frame, &site, import);
    else if (routine)
        call_routine(frame, &site, routine);
    else
        host_damaged(frame->host, "calls a function that it does not have");
}

void perform_return(Frame *frame, const Operation *operation)
{
    get_all(frame, frame_registers(frame, 1), frame->routine->convention.results, frame->results);
    frame->has_returned = true;
}

void perform_import_check(Frame *frame, const Operation *operation)
{
    guint number = (guint)frame_constant(frame, sizeof(uint32_t));
    const Import *import = array_item(frame->host->module->imports, number & ~IMPORTED);
    frame_result(frame, 'i', (Value){.number = import && import->service});
}
