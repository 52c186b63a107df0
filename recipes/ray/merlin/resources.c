/* The device's lease is the truth, and its note names the reservation. A record that says `active`
 * counts only while that lease stands. */
#include "recipes/ray/merlin/resources.h"

#include "core/base/text.h"
#include "core/plan/device.h"
#include "core/ray/cipher.h"
#include "recipes/backends/backends.h"
#include "recipes/backends/chipyard/simulation.h"
#include "recipes/ray/merlin/state.h"

#define LEASES "resources/leases"
#define FIELDS WORDS("Lease ID", "lease_id", "Resource", "resource_type", "Status", "status")

/* A backend's name stands for its device. Merlin calls the FPGA firesim_u250 and the like. */
static char *device_of(const Workspace *ws, const char *resource)
{
    if (!resource)
        return g_strdup("");
    g_autoptr(Backend) backend = backend_open(ws, resource, NULL);
    if (!backend)
        return g_strdup(g_str_has_prefix(resource, "firesim") ? FPGA_DEVICE : resource);
    char *device = backend_device(backend);
    return device ? device : g_strdup(resource);
}

static char *note_for(const Json *record)
{
    return g_strconcat("reserved as ", json_get_text(record, "lease_id"), NULL);
}

static bool lease_stands(const Workspace *ws, const Json *record)
{
    g_autofree char *device = device_of(ws, json_get_text(record, "resource_type"));
    g_autofree char *note = note_for(record);
    g_autofree char *current = device_lease_note(ws, device);
    return streq(current, note);
}

static bool save(const Args *args, Json *record, const char *status, GError **error)
{
    g_autofree char *path =
        ray_state_path(args, LEASES "/%s.json", json_get_text(record, "lease_id"));
    json_set_text(record, "status", status);
    ray_state_stamp(record, "updated_at");
    return ray_state_write(path, record, error);
}

/* A key without a value is "true". */
static Json *parse_metadata(Words pairs)
{
    Json *metadata = json_object();
    FOR_EACH_WORD (pair, pairs) {
        const char *equals = strchr(pair, '=');
        g_autofree char *key = g_strndup(pair, strcspn(pair, "="));
        json_set_text(metadata, key, equals ? equals + 1 : "true");
    }
    return metadata;
}

static Json *new_record(const Args *args)
{
    g_autofree char *random = cipher_random_hex(10);
    g_autofree char *id = g_strconcat("lease-", random, NULL);
    Json *record = json_object();
    json_set_text(record, "lease_id", id);
    json_set_text(record, "resource_type", arg_text(args, "resource_type"));
    json_set_text(record, "owner", arg_text(args, "owner"));
    json_object_set_new(record, "metadata", parse_metadata(arg_words(args, "metadata")));
    ray_state_stamp(record, "created_at");
    return record;
}

static bool reserve(const Args *args, GString *out, GError **error)
{
    if (ray_show_dry_run(args, out))
        return true;
    g_autoptr(Json) record = new_record(args);
    g_autofree char *device = device_of(args->ws, arg_text(args, "resource_type"));
    g_autofree char *owner = text_one_line(arg_text(args, "owner"), 100);
    g_autofree char *note = note_for(record);
    g_autofree char *lease = g_strdup_printf("owner %s\nnote %s\n", owner, note);
    if (!device_take_lease(args->ws, device, lease, error))
        return false;
    if (!save(args, record, "active", error)) {
        device_store_lease(args->ws, device, "none", NULL);
        return false;
    }
    ray_state_show(out, record, FIELDS);
    return true;
}

static bool release(const Args *args, GString *out, GError **error)
{
    const char *id = arg_text(args, "lease_id");
    g_autofree char *path = ray_state_path(args, LEASES "/%s.json", id);
    if (!text_is_name(id) || !file_exists(path))
        return fail(error, ENOENT,
                    "there is no lease '%.100s'; `merlinfs ray resources list` shows them", id);
    if (ray_show_dry_run(args, out))
        return true;
    g_auto(Fd) lock = ray_state_lock(args, error);
    if (lock < 0)
        return false;
    g_autoptr(Json) record = ray_state_read(path, error);
    if (!record)
        return false;
    g_autofree char *device = device_of(args->ws, json_get_text(record, "resource_type"));
    if (lease_stands(args->ws, record) && !device_store_lease(args->ws, device, "none", error))
        return false;
    json_set_text(record, "lease_id", id);
    if (!save(args, record, "released", error))
        return false;
    ray_state_show(out, record, FIELDS);
    return true;
}

static void show_record(const Workspace *ws, const char *id, const Json *record, GString *out)
{
    const char *resource = json_get_text(record, "resource_type");
    const char *owner = json_get_text(record, "owner");
    g_autofree char *whole =
        g_strdup_printf("%s %s %s owner=%s", id, resource ? resource : "-",
                        lease_stands(ws, record) ? "active" : "released", owner ? owner : "-");
    g_autofree char *line = text_one_line(whole, 400);
    g_string_append_printf(out, "%s\n", line);
}

static int compare_ids(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool list(const Args *args, GString *out, GError **error)
{
    g_autofree char *directory = ray_state_path(args, LEASES);
    g_autoptr(List) ids = directory_list(directory, ".json");
    g_ptr_array_sort(ids, compare_ids);
    FOR_EACH (const char, id, ids) {
        g_autofree char *path = g_strdup_printf("%s/%s.json", directory, id);
        g_autoptr(Json) record = ray_state_read(path, NULL);
        show_record(args->ws, id, record, out);
    }
    if (!ids->len)
        g_string_append(out, "No resource leases.\n");
    return true;
}

static const Option reserve_options[] = {
    {"resource_type", OPTION_TEXT, POSITIONAL | REQUIRED, "RESOURCE",
     "a backend, firesim_u250 for the FPGA, or any other name"},
    {"owner", OPTION_TEXT, REQUIRED, "NAME", "the name that others see"},
    {"metadata", OPTION_TEXT, REPEATED, "KEY=VALUE", "for the record"},
    {0},
};

static const Option one_lease[] = {
    {"lease_id", OPTION_TEXT, POSITIONAL | REQUIRED, "LEASE", "an id from `ray resources list`"},
    {0}};

static const Operation operations[] = {
    {"ray resources reserve",
     "Lease a device, which keeps other users' jobs off it",
     "ray/resources/reserve",
     OP_WRITE,
     {reserve_options, ray_state_options},
     .answer = reserve},
    {"ray resources list",
     "List the reservations, active and released",
     "ray/resources/list",
     0,
     {ray_state_options},
     .answer = list},
    {"ray resources release",
     "End a reservation",
     "ray/resources/release",
     OP_WRITE,
     {one_lease, ray_state_options},
     .answer = release},
    {0},
};

static const View views[] = {{"ray/resources", "Reservations of devices"}, {0}};

const Subject ray_resources_subject = {.operations = operations, .views = views};
