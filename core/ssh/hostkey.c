/* Checking a host's key against known_hosts, as OpenSSH reads that. libssh2's own reader knows no
 * wildcards, and ignores @revoked. */
#include "core/base/text.h"
#include "core/ssh/module.h"

#define KNOWN_HOSTS_LIMIT (64 << 20)
#define KRL_MAGIC "SSHKRL\n"
#define HASHED "|1|"
#define RSA_METHODS "rsa-sha2-512,rsa-sha2-256,ssh-rsa"
#define ALL_METHODS \
    "ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521," RSA_METHODS

/* A line of known_hosts. */
typedef struct {
    char *marker; /* such as @revoked, or empty */
    char *type;
    char *key; /* in base64 */
    const char *file;
    guint line;
    bool is_of_another_port;
} Entry;

static void entry_free(void *data)
{
    Entry *entry = data;
    g_free(entry->marker);
    g_free(entry->type);
    g_free(entry->key);
    g_free(entry);
}

static bool hash_matches(const char *salt_and_hash, const char *name)
{
    g_auto(GStrv) parts = g_strsplit(salt_and_hash, "|", 2);
    if (g_strv_length(parts) != 2)
        return false;
    guint8 digest[20];
    gsize salt_size = 0, digest_size = sizeof digest;
    g_autofree guchar *salt = g_base64_decode(parts[0], &salt_size);
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA1, salt, salt_size);
    g_hmac_update(hmac, (const guchar *)name, -1);
    g_hmac_get_digest(hmac, digest, &digest_size);
    g_autofree char *hash = g_base64_encode(digest, digest_size);
    return streq(hash, parts[1]);
}

static bool hosts_match(const char *hosts, const char *name)
{
    if (g_str_has_prefix(hosts, HASHED))
        return hash_matches(hosts + strlen(HASHED), name);
    g_autofree char *lower = g_ascii_strdown(hosts, -1);
    g_auto(GStrv) patterns = g_strsplit(lower, ",", -1);
    bool matched = false;
    FOR_EACH_WORD (pattern, patterns) {
        if (*pattern == '!' && g_pattern_match_simple(pattern + 1, name))
            return false;
        matched |= g_pattern_match_simple(pattern, name);
    }
    return matched;
}

/* Reads `[@MARKER] HOSTS TYPE KEY`, and cuts the line up. NULL unless it is about that name. A key
 * that is revoked for one name is revoked for all. */
static Entry *parse_entry(char *line, const char *name)
{
    char *rest = NULL;
    const char *marker = "";
    const char *hosts = strtok_r(line, " \t", &rest);
    if (hosts && *hosts == '@') {
        marker = hosts;
        hosts = strtok_r(NULL, " \t", &rest);
    }
    const char *type = strtok_r(NULL, " \t", &rest);
    const char *key = strtok_r(NULL, " \t", &rest);
    if (!hosts || !key)
        return NULL;
    if (!streq(marker, "@revoked") && !hosts_match(hosts, name))
        return NULL;
    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){.marker = g_strdup(marker), .type = g_strdup(type), .key = g_strdup(key)};
    return entry;
}

static void read_entries(const char *file, const char *name, GPtrArray *entries)
{
    g_autoptr(List) lines = file_read_lines(file, KNOWN_HOSTS_LIMIT, NULL);
    FOR_EACH (char, line, lines) {
        Entry *entry = parse_entry(line, name);
        if (!entry)
            continue;
        entry->file = file;
        entry->line = line_index + 1;
        g_ptr_array_add(entries, entry);
    }
}

static GPtrArray *entries_for(const Endpoint *endpoint, const char *name)
{
    GPtrArray *entries = g_ptr_array_new_with_free_func(entry_free);
    FOR_EACH (const char, file, endpoint->known_hosts)
        read_entries(file, name, entries);
    return entries;
}

/* The first entry with that marker and key. A NULL key stands for any. */
static const Entry *find(const GPtrArray *entries, const char *marker, const char *key)
{
    FOR_EACH (const Entry, entry, entries)
        if (streq(entry->marker, marker) && (!key || streq(entry->key, key)))
            return entry;
    return NULL;
}

static bool knows_type(const GPtrArray *entries, const char *type)
{
    FOR_EACH (const Entry, entry, entries)
        if (!*entry->marker && streq(entry->type, type))
            return true;
    return false;
}

/* A host has a key of each type, and must show one that is on file. */
static void prefer_known_types(LIBSSH2_SESSION *session, const GPtrArray *entries)
{
    g_autoptr(List) methods = list_new();
    FOR_EACH_WORD (type, WORDS("ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384",
                               "ecdsa-sha2-nistp521"))
        if (knows_type(entries, type))
            list_add(methods, type);
    if (knows_type(entries, "ssh-rsa"))
        list_add(methods, RSA_METHODS);
    list_add(methods, ALL_METHODS);
    g_autofree char *joined = list_join(methods, ",");
    wire_prefer(session, LIBSSH2_METHOD_HOSTKEY, joined);
}

static bool explain_handshake(Wire *wire, LIBSSH2_SESSION *session, GError **error)
{
    bool shares_no_key_type = libssh2_session_last_errno(session) == LIBSSH2_ERROR_KEX_FAILURE &&
                              !libssh2_session_methods(session, LIBSSH2_METHOD_HOSTKEY);
    if (!shares_no_key_type || !lacks_rsa_sha2())
        return wire_fail(wire, session, "the SSH handshake", error);
    return fail(error, EPROTO,
                "%s and libssh2 %s share no algorithm. Most likely its only host key is RSA, which "
                "needs rsa-sha2 and so libssh2 1.11; give it an ed25519 key with `ssh-keygen -A`, "
                "or build merlinfs with libssh2 1.11",
                wire->name, libssh2_version(0));
}

/* The key as in a .pub file. Its blob begins with its type, after four bytes of length. */
static char *spell_key(const char *blob, size_t size)
{
    g_autofree char *type = size > 4 ? g_strndup(blob + 4, MIN((guchar)blob[3], size - 4)) : NULL;
    g_autofree char *key = g_base64_encode((const guchar *)blob, size);
    return g_strjoin(" ", type, key, NULL);
}

/* As with OpenSSH, a list that cannot be read revokes every key. Only ssh-keygen can read a KRL. */
static bool is_listed_as_revoked(Step *step, const char *file, const char *spelt, const char *key)
{
    g_autoptr(GString) list = file_read(file, KNOWN_HOSTS_LIMIT, NULL);
    if (!list)
        return true;
    if (!g_str_has_prefix(list->str, KRL_MAGIC))
        return memmem(list->str, list->len, key, strlen(key)) != NULL;
    Words query = WORDS("sh", "-c", "echo \"$1\" | ssh-keygen -Qf \"$0\" /dev/stdin", file, spelt);
    return !step_spawn(step, &(Spawn){.argv = query, .silent = true}, NULL);
}

/* The advice gives the line itself, since ssh-keyscan knows no alias and passes no jump host. */
static char *way_to_trust(const Endpoint *to, const char *name, const char *spelt)
{
    const char *file = to->known_hosts->len ? to->known_hosts->pdata[0] : "/dev/null";
    bool is_kept = !streq(file, "/dev/null");
    g_autofree char *line = g_strjoin(" ", name, spelt, NULL);
    g_autofree char *quoted = text_quote(line);
    g_autofree char *quoted_file = text_quote(is_kept ? file : "FILE");
    const char *first = is_kept ? "log in once with ssh, or"
                                : "name a FILE as `known_hosts` in the backend's config, since "
                                  "your ssh configuration keeps no host keys, and";
    return g_strdup_printf("%s add it: echo %s >> %s", first, quoted, quoted_file);
}

static bool refuse_unknown(const Endpoint *to, const GPtrArray *entries, const char *fingerprint,
                           const char *way_out, GError **error)
{
    bool has_authority = find(entries, "@cert-authority", NULL) != NULL;
    return fail(error, EACCES,
                "the host key of %s is unknown%s; it shows %s. If that is the machine's, %s",
                to->host, has_authority ? ", and certificates are not supported" : "", fingerprint,
                way_out);
}

static bool refuse_changed(const Entry *known, const char *name, const char *fingerprint,
                           GError **error)
{
    if (streq(known->type, "ssh-rsa") && lacks_rsa_sha2())
        return fail(error, EACCES,
                    "the host key of %s, %s, is not the RSA key at %s:%u. Either it has changed, "
                    "or the server wants rsa-sha2, which libssh2 %s lacks; check that fingerprint "
                    "on the machine and add its key with ssh-keyscan, or build with libssh2 1.11",
                    name, fingerprint, known->file, known->line, libssh2_version(0));
    g_autofree char *removal = text_join_words(WORDS("ssh-keygen", "-R", name, "-f", known->file));
    return fail(error, EACCES,
                "the host key of %s has changed: it shows %s, not the key at %s:%u. Someone may be "
                "in between. If the machine was reinstalled, run `%s` and log in once with ssh",
                name, fingerprint, known->file, known->line, removal);
}

static char *fingerprint_of(LIBSSH2_SESSION *session)
{
    const char *digest = libssh2_hostkey_hash(session, LIBSSH2_HOSTKEY_HASH_SHA256);
    g_autofree char *text = g_base64_encode((const guchar *)digest, digest ? 32 : 0);
    return g_strdup_printf("SHA256:%.43s", text);
}

/* What known_hosts says about a host. */
typedef struct {
    char *name; /* under which it is looked up */
    GPtrArray *entries;
} KnownHost;

static void known_host_clear(KnownHost *known)
{
    g_free(known->name);
    g_ptr_array_unref(known->entries);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KnownHost, known_host_clear)

/* As in OpenSSH, the name without its port counts if nothing is known under the full one. */
static KnownHost look_up(const Endpoint *to)
{
    g_autofree char *host = g_ascii_strdown(to->key_alias ? to->key_alias : to->host, -1);
    bool has_port = !to->key_alias && !streq(to->port, "22");
    char *name = has_port ? g_strdup_printf("[%s]:%s", host, to->port) : g_strdup(host);
    KnownHost known = {.name = name, .entries = entries_for(to, name)};
    if (has_port && !find(known.entries, "", NULL)) {
        GPtrArray *portless = entries_for(to, host);
        FOR_EACH (Entry, entry, portless)
            entry->is_of_another_port = true;
        g_ptr_array_extend_and_steal(known.entries, portless);
    }
    return known;
}

static bool check_key(Step *step, LIBSSH2_SESSION *session, const Endpoint *endpoint,
                      const KnownHost *known, GError **error)
{
    size_t size = 0;
    const char *shown = libssh2_session_hostkey(session, &size, NULL);
    g_autofree char *key = g_base64_encode((const guchar *)shown, size);
    g_autofree char *spelt = spell_key(shown, size);
    g_autofree char *fingerprint = fingerprint_of(session);

    const Entry *revoked = find(known->entries, "@revoked", key);
    if (revoked)
        return fail(error, EACCES,
                    "the host key of %s, %s, is revoked at %s:%u; give the machine a new key",
                    known->name, fingerprint, revoked->file, revoked->line);
    if (endpoint->revoked_keys && is_listed_as_revoked(step, endpoint->revoked_keys, spelt, key))
        return fail(error, EACCES,
                    "the host key of %s, %s, is revoked in %s, or that cannot be read; give the "
                    "machine a new key, or correct RevokedHostKeys",
                    known->name, fingerprint, endpoint->revoked_keys);
    if (find(known->entries, "", key))
        return true;

    const Entry *other = find(known->entries, "", NULL);
    if (other && !other->is_of_another_port)
        return refuse_changed(other, known->name, fingerprint, error);
    g_autofree char *way_out = way_to_trust(endpoint, known->name, spelt);
    return refuse_unknown(endpoint, known->entries, fingerprint, way_out, error);
}

char *hostkey_handshake(Wire *wire, Step *step, LIBSSH2_SESSION *session, const Endpoint *endpoint,
                        GError **error)
{
    g_auto(KnownHost) known = look_up(endpoint);
    prefer_known_types(session, known.entries);
    if (libssh2_session_handshake(session, wire->socket) != 0) {
        explain_handshake(wire, session, error);
        return NULL;
    }
    return check_key(step, session, endpoint, &known, error) ? fingerprint_of(session) : NULL;
}
