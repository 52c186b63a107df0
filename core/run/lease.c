/* Holding a device by hand, for one user's jobs. */
#include "core/base/text.h"
#include "core/run/device.h"
#include "core/run/device_file.h"

#define NOTE_LIMIT 300

char *lease_describe(const Json *lease)
{
    g_autofree char *owner = device_file_text(lease, "owner");
    g_autofree char *note = device_file_text(lease, "note");
    g_autofree char *expires = device_file_text(lease, "expires");
    return g_strconcat("leased by ", owner, *expires ? " until " : "", expires, *note ? ": " : "",
                       note, NULL);
}

bool lease_keeps_us_out(const Json *lease)
{
    return lease && json_get_int(lease, "uid") != geteuid();
}

static Json *read_lease(const Workspace *ws, const char *name)
{
    g_autofree char *path = device_path(ws, name);
    g_auto(Fd) fd = device_file_open(path, false, NULL);
    g_autoptr(Json) content = device_file_read(fd);
    return json_incref(json_object_get(content, "lease"));
}

char *device_lease_note(const Workspace *ws, const char *name)
{
    g_autoptr(Json) lease = read_lease(ws, name);
    return device_file_text(lease, "note");
}

void device_show_lease(const Workspace *ws, const char *name, GString *out)
{
    g_autoptr(Json) lease = read_lease(ws, name);
    if (!lease)
        g_string_append(out, "none\n");
    FOR_EACH_WORD (key, WORDS("owner", "note", "expires")) {
        g_autofree char *value = device_file_text(lease, key);
        text_pair(out, key, value);
    }
}

static bool parse_expiry(const char *text, Json *lease, GError **error)
{
    double seconds = 0;
    int64_t time = text_parse_time(text);
    if (!time && !text_parse_duration(text, &seconds, error))
        return false;
    time = time ? time : g_get_real_time() + (int64_t)(seconds * G_USEC_PER_SEC);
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
    if (streq(key, "expires") ||
        (g_strv_contains(WORDS("for", "until"), key) && g_ascii_isdigit(*value)))
        return parse_expiry(value, lease, error);
    double seconds = 0;
    if (g_ascii_isalpha(line[strlen(line) - 1]) && text_parse_duration(line, &seconds, NULL))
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
    return says_something || !strchr(text, '#') ||
           fail(error, EINVAL,
                "a line that begins with # is a comment; write `note #...`, or `none` to end the "
                "lease");
}

static bool store(const Workspace *ws, const char *name, const char *text, bool replaces,
                  GError **error)
{
    g_autoptr(Json) lease = json_object();
    g_autofree char *path = device_path(ws, name);
    g_auto(Fd) fd = parse_lease(text, lease, error) ? device_file_open(path, true, error) : -1;
    g_autoptr(Json) content = fd >= 0 ? device_file_begin(fd, error) : NULL;
    if (!content)
        return false;
    const Json *current = json_object_get(content, "lease");
    bool ends = !json_object_size(lease);
    if ((current && !replaces) || (lease_keeps_us_out(current) && !(ends && geteuid() == 0))) {
        g_autofree char *whose = lease_describe(current);
        return fail(error, EBUSY, "%s is %s; only they or root can end that", name, whose);
    }
    g_autoptr(Json) defaults =
        json_pack("{so sI}", "owner", json_text(g_get_user_name()), "uid", (json_int_t)geteuid());
    json_object_update_missing(lease, defaults);
    if (ends)
        json_object_del(content, "lease");
    else
        json_object_set(content, "lease", lease);
    return device_file_commit(fd, g_steal_pointer(&content), error);
}

bool device_store_lease(const Workspace *ws, const char *name, const char *text, GError **error)
{
    return store(ws, name, text, true, error);
}

bool device_take_lease(const Workspace *ws, const char *name, const char *text, GError **error)
{
    return store(ws, name, text, false, error);
}
