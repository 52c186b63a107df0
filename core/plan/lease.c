/* Holding a device by hand, for one user's jobs. */
#include "core/base/text.h"
#include "core/plan/device.h"
#include "core/plan/device_file.h"

#define NOTE_LIMIT 300
#define MOST_TRIES 100
#define LONGEST_PAUSE_US 5000

char *lease_describe(const DeviceFile *lease)
{
    g_autofree char *owner = device_file_text(lease, "owner");
    g_autofree char *note = device_file_text(lease, "note");
    g_autofree char *expires = device_file_text(lease, "expires");
    g_autofree char *user = device_file_user(lease);
    GString *text = g_string_new("leased by ");
    g_string_append(text, owner);
    if (*expires)
        g_string_append_printf(text, " until %s", expires);
    if (*note)
        g_string_append_printf(text, ": %s", note);
    if (lease_keeps_us_out(lease) && !streq(owner, user)) /* anyone may write any name */
        g_string_append_printf(text, " (taken by %s)", user);
    return g_string_free(text, FALSE);
}

bool lease_keeps_us_out(const DeviceFile *lease)
{
    return lease && lease->user != geteuid();
}

static bool has_expired(const DeviceFile *lease)
{
    int64_t expires = text_parse_time(json_get_text(lease->content, "expires"));
    return expires && expires <= g_get_real_time();
}

/* The oldest lease counts, so that a file which is made by hand displaces nobody. */
DeviceFile *lease_in_force(const Workspace *ws, const char *device)
{
    g_autoptr(GPtrArray) leases = device_files(ws, device, DEVICE_LEASE);
    FOR_EACH (const DeviceFile, lease, leases)
        if (!has_expired(lease))
            return g_ptr_array_steal_index(leases, lease_index);
    return NULL;
}

char *device_lease_note(const Workspace *ws, const char *name)
{
    g_autoptr(DeviceFile) lease = lease_in_force(ws, name);
    return device_file_text(lease, "note");
}

void device_show_lease(const Workspace *ws, const char *name, GString *out)
{
    g_autoptr(DeviceFile) lease = lease_in_force(ws, name);
    if (!lease)
        g_string_append(out, "none\n");
    FOR_EACH_WORD (key, WORDS("owner", "note", "expires")) {
        g_autofree char *value = device_file_text(lease, key);
        text_pair(out, key, value);
    }
}

static bool parse_expiry(const char *text, Json *lease, GError **error)
{
    int64_t time = text_parse_time(text);
    if (!time) {
        double seconds = 0;
        if (!text_parse_duration(text, &seconds, error))
            return false;
        time = g_get_real_time() + (int64_t)(seconds * G_USEC_PER_SEC);
    }
    if (time <= g_get_real_time())
        return fail(error, EINVAL,
                    "the lease would already have expired; write `for 2h`, or `none` to end it");
    g_autofree char *expires = text_time(time);
    json_set_text(lease, "expires", expires);
    return true;
}

/* A line that begins with no key is the note, so `echo demo at noon > lease` does what it says. */
static bool parse_line(const char *line, Json *lease, GError **error)
{
    const char *value = NULL;
    g_autofree char *key = text_split_setting(line, &value);
    bool is_for_or_until = g_strv_contains(WORDS("for", "until"), key) && g_ascii_isdigit(*value);
    if (is_for_or_until || streq(key, "expires"))
        return parse_expiry(value, lease, error);
    double seconds = 0;
    bool ends_in_unit = g_ascii_isalpha(line[strlen(line) - 1]);
    if (ends_in_unit && text_parse_duration(line, &seconds, NULL))
        return parse_expiry(line, lease, error);
    bool keyed = streq(key, "owner") || streq(key, "note");
    g_autofree char *text = text_one_line(keyed ? value : line, NOTE_LIMIT);
    json_set_text(lease, keyed ? key : "note", text);
    return true;
}

static bool parse_lease(const char *text, Json *lease, GError **error)
{
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    bool says_something = false;
    FOR_EACH_WORD (raw, lines) {
        g_autofree char *line = text_clean_line(raw);
        says_something |= *line != '\0';
        g_autofree char *lower = g_ascii_strdown(line, -1);
        if (g_strv_contains(WORDS("none", "release", "free", "off", "no"), lower))
            json_object_clear(lease);
        else if (*line && !parse_line(line, lease, error))
            return false;
    }
    if (!says_something && strchr(text, '#'))
        return fail(
            error, EINVAL,
            "a line that begins with # is a comment; write `note #...`, or `none` to end the "
            "lease");
    return true;
}

/* A lease other than `added` that stands in the way of a new one; or NULL. With `replaces`, this
 * user's own do not. */
static const DeviceFile *find_obstacle(const GPtrArray *leases, const DeviceFile *added,
                                       bool replaces)
{
    FOR_EACH (const DeviceFile, lease, leases) {
        bool is_added = added && streq(lease->path, added->path);
        if (is_added || has_expired(lease))
            continue;
        if (!replaces || lease_keeps_us_out(lease))
            return lease;
    }
    return NULL;
}

static bool fail_as_leased(const char *name, const DeviceFile *lease, GError **error)
{
    g_autofree char *whose = lease_describe(lease);
    return fail(error, EBUSY, "%s is %s; only they or root can end that", name, whose);
}

static void remove_leases(const GPtrArray *leases)
{
    FOR_EACH (const DeviceFile, lease, leases)
        if (lease->user == geteuid() || geteuid() == 0)
            device_file_remove(lease);
}

static bool end_lease(const Workspace *ws, const char *name, GError **error)
{
    g_autoptr(GPtrArray) leases = device_files(ws, name, DEVICE_LEASE);
    remove_leases(leases);
    g_autoptr(DeviceFile) left = lease_in_force(ws, name);
    return !lease_keeps_us_out(left) || fail_as_leased(name, left, error);
}

/* Each shows its lease before it looks again, so of two at once at least one steps back. */
static bool add_lease(const Workspace *ws, const char *name, Json *terms, bool replaces,
                      GError **error)
{
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        g_autoptr(GPtrArray) before = device_files(ws, name, DEVICE_LEASE);
        const DeviceFile *obstacle = find_obstacle(before, NULL, replaces);
        if (obstacle)
            return fail_as_leased(name, obstacle, error);
        g_autoptr(DeviceFile) added =
            device_file_add(ws, name, DEVICE_LEASE, json_copy(terms), error);
        if (!added)
            return false;
        g_autoptr(GPtrArray) after = device_files(ws, name, DEVICE_LEASE);
        if (!find_obstacle(after, added, replaces)) {
            remove_leases(before);
            return true;
        }
        device_file_remove(added);
        g_usleep((gulong)g_random_int_range(0, LONGEST_PAUSE_US));
    }
    return fail(error, EBUSY, "others keep asking for %s at the same time; try again", name);
}

static bool store(const Workspace *ws, const char *name, const char *text, bool replaces,
                  GError **error)
{
    g_autoptr(Json) terms = json_object();
    if (!parse_lease(text, terms, error) || !device_directory_prepare(ws, error))
        return false;
    if (!json_object_size(terms))
        return end_lease(ws, name, error);
    if (!json_object_get(terms, "owner"))
        json_set_text(terms, "owner", g_get_user_name());
    return add_lease(ws, name, terms, replaces, error);
}

bool device_store_lease(const Workspace *ws, const char *name, const char *text, GError **error)
{
    return store(ws, name, text, true, error);
}

bool device_take_lease(const Workspace *ws, const char *name, const char *text, GError **error)
{
    return store(ws, name, text, false, error);
}
