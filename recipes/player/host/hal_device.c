/* The imports that find the device and load executables. There is one device, with one thread. */
#include "recipes/player/host/services.h"

#define PLAYABLE_FORMAT "embedded-elf-"

static void give_token(Host *host, Call *call)
{
    call->results[0].object = host->token;
}

static void count_devices(Host *host, Call *call)
{
    call->results[0].number = 1;
}

static void get_device(Host *host, Call *call)
{
    call->results[0].object = call->values[0].number == 0 ? host->token : NULL;
}

static void select_allocator(Host *host, Call *call)
{
    call->results[0].object = host->token;
    call->results[1].number = UINT64_MAX; /* any queue */
}

static bool accept(Host *host, const char *name, const char *prefix)
{
    bool is_accepted = g_str_has_prefix(name, prefix);
    if (!is_accepted && !host->refused)
        host->refused = g_strdup(name);
    return is_accepted;
}

/* Of several architectures, the one that the module asks for first is taken. */
static bool accept_format(Host *host, const char *format)
{
    if (!host->format && accept(host, format, PLAYABLE_FORMAT))
        host->format = g_strdup(format);
    return streq(format, host->format);
}

/* Gives whether there is an answer, and the answer. */
static void query(Host *host, Call *call)
{
    g_autofree char *category = object_text(call->values[1].object);
    g_autofree char *key = object_text(call->values[2].object);
    host_spend(host, strlen(category) + strlen(key));
    call->results[0].number = true;
    if (streq(category, "hal.device.id"))
        call->results[1].number = accept(host, key, "local");
    else if (streq(category, "hal.executable.format"))
        call->results[1].number = accept_format(host, key);
    else if (streq(key, "concurrency"))
        call->results[1].number = 1;
    else
        call->results[0].number = false;
}

static void note_isa(Host *host, Isa isa)
{
    Isa *needed = &host->schedule->isa;
    if (needed->arch && !streq(needed->arch, isa.arch))
        host_refuse(host, "has code for both %s and %s", needed->arch, isa.arch);
    needed->arch = isa.arch;
    needed->vector_bits = MAX(needed->vector_bits, isa.vector_bits);
}

static GBytes *whole(Host *host, const Object *object)
{
    return object_slice(host, object, 0, g_bytes_get_size(object->bytes));
}

static void create_executable(Host *host, Call *call)
{
    enum { FORMAT = 2, CODE, CONSTANTS };
    const Value *in = call->values;
    g_autofree char *format = object_text(in[FORMAT].object);
    if (!g_str_has_prefix(format, PLAYABLE_FORMAT))
        host_refuse(host, "is compiled for %s", format);
    g_autoptr(GBytes) code = whole(host, in[CODE].object);
    if (!host_spend_memory(host, g_bytes_get_size(code)))
        return;
    GError *error = NULL;
    Executable *executable = executable_read(code, &error);
    if (!executable) {
        g_prefix_error(&error, "%s: ", host->request->name);
        host_adopt(host, error);
        return;
    }
    g_ptr_array_add(host->schedule->executables, executable);
    host_spend_memory(host, executable->size);
    note_isa(host, executable->isa);
    if (in[CONSTANTS].object)
        executable->constants = whole(host, in[CONSTANTS].object);
    call->results[0].object = object_new(host, OBJECT_EXECUTABLE);
    call->results[0].object->executable = executable;
}

static void find_kernel(Host *host, Call *call)
{
    const GPtrArray *kernels = call->values[0].object->executable->kernels;
    size_t size;
    const char *name = g_bytes_get_data(call->values[1].object->bytes, &size);
    host_spend_memory(host, kernels->len);
    FOR_EACH (Kernel, kernel, kernels) {
        const char *symbol = kernel->symbol;
        if (size && symbol && strlen(symbol) == size && memcmp(symbol, name, size) == 0) {
            call->results[0].number = kernel_index;
            return;
        }
    }
    host_damaged(host, "names a dispatch that its executable does not have");
}

static void fail_fence(Host *host, Call *call)
{
    host_fail(host, "%s stops with status %u", host->request->name,
              (unsigned)call->values[1].number);
}

const Service device_services[] = {
    {"hal.devices.count", "", "n", count_devices},
    {"hal.devices.get", "n", "r", get_device},
    {"hal.device.allocator", "r", "r", give_token},
    {"hal.device.query.i64", "rTT", "nn", query},
    {"hal.allocator.select", "nnnCrnD", "rn", select_allocator},
    {"hal.executable.create", "rnTTt", "r", create_executable},
    {"hal.executable.lookup.function", "XT", "n", find_kernel},
    {"hal.fence.await", "nnCrD", "n"},
    {"hal.fence.create", "rn", "r", give_token},
    {"hal.fence.fail", "rn", "", fail_fence},
    {"hal.fence.join", "nCrD", "r", give_token},
    {"hal.fence.query", "r", "n"},
    {"hal.fence.signal", "r", ""},
    {0},
};
