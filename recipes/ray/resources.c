/* The device's lease is the truth, and its note names the reservation. A record that says `active`
 * counts only while that lease stands. */
#include "recipes/ray/resources.h"

#include "core/base/text.h"
#include "core/plan/device.h"
#include "core/ray/state.h"
#include "recipes/backends/backends.h"
#include "recipes/backends/chipyard/simulation.h"

#define LEASES "resources/leases"
#define FIELDS WORDS("Lease ID", "lease_id", "Resource", "resource_type", "Status", "status")

/* That of the backend of this name. Merlin's users call the FPGA firesim_u250 and the like. */
static char *device_of(const Workspace *ws, const char *resource)
{
    g_autoptr(Backend) backend = resource ? backend_open(ws, resource, NULL) : NULL;
    if (resource && !backend && g_str_has_prefix(resource, "firesim"))
        return g_strdup(FPGA_DEVICE);
    char *device = backend ? backend_device(backend) : NULL;
    return device ? device : g_strdup(resource ? resource : "");
}

static char *note_for(const Json *record)
{
    return g_strconcat("reserved as ", json_get_text(record, "lease_id"), NULL);
}

static bool stands(const Workspace *ws, const Json *record)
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

static Json *new_record(const Args *args)
{
    g_autofree char *random = ray_random_hex(10);
    Json *metadata = json_object();
    FOR_EACH_WORD (pair, arg_words(args, "metadata")) {
        g_autofree char *key = g_strndup(pair, strcspn(pair, "="));
        json_set_text(metadata, key, strchr(pair, '=') ? strchr(pair, '=') + 1 : "true");
    }
    Json *record = json_pack("{ss+ ss ss so}", "lease_id", "lease-", random, "resource_type",
                             arg_text(args, "resource_type"), "owner", arg_text(args, "owner"),
                             "metadata", metadata);
    ray_state_stamp(record, "created_at");
    return record;
}

static bool reserve(const Args *args, GString *out, GError **error)
{
    if (ray_only_pretends(args, out))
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
    if (ray_only_pretends(args, out))
        return true;
    g_auto(Fd) lock = ray_state_lock(args, error);
    g_autoptr(Json) record = lock >= 0 ? ray_state_read(path, error) : NULL;
    g_autofree char *device = device_of(args->ws, json_get_text(record, "resource_type"));
    if (!record ||
        (stands(args->ws, record) && !device_store_lease(args->ws, device, "none", error)))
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
                        stands(ws, record) ? "active" : "released", owner ? owner : "-");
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

const Subject ray_resources_subject = {operations, views};
