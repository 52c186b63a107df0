/* Logging in by public key. Servers allow few tries, so the configured keys come first. */
#include "core/base/text.h"
#include "core/ssh/module.h"

#define RSA_BLOB "\0\0\0\7ssh-rsa"
#define KEY_FILE_LIMIT 65536

typedef struct libssh2_agent_publickey AgentKey;

typedef struct {
    Wire *wire;
    LIBSSH2_SESSION *session;
    const char *user;
    const char *passphrase;
    LIBSSH2_AGENT *agent;
    GPtrArray *agent_keys; /* not tried yet */
    List *tried;           /* what became of each key, for the message */
    bool tried_rsa;
} Login;

static bool is_rsa(const void *bytes, size_t size)
{
    return memmem(bytes, size, RSA_BLOB, sizeof RSA_BLOB - 1) != NULL;
}

/* Decodes a key file's Base64 in place: what follows the first line of a private key, or the first
 * word of a public one. NULL if there is none. */
static const char *decode_key(char *text, gsize *size)
{
    char *body = strchr(text, *text == '-' ? '\n' : ' ');
    if (!body)
        return NULL;
    body += strspn(body, " ");
    size_t length = strcspn(body, " "); /* up to a comment, or into the last line */
    if (length < 2)
        return NULL;
    body[length] = '\0';
    return (const char *)g_base64_decode_inplace(body, size);
}

/* Takes a public key's file or a private one's: OpenSSH's has the public key in the clear. Of a key
 * in the old PEM format, only the type is known. */
static bool file_has_blob(const char *path, const void *blob, size_t blob_size)
{
    g_autoptr(GString) text = file_read(path, KEY_FILE_LIMIT, NULL);
    if (!text)
        return false;
    bool is_old_rsa = strstr(text->str, "BEGIN RSA") != NULL;
    gsize size = 0;
    const char *key = decode_key(text->str, &size);
    bool found = false;
    if (key && is_old_rsa)
        found = memmem(RSA_BLOB, sizeof RSA_BLOB, blob, blob_size) != NULL;
    else if (key)
        found = memmem(key, size, blob, blob_size) != NULL;
    explicit_bzero(text->str, text->len);
    return found;
}

static bool file_is_rsa(const char *path)
{
    return file_has_blob(path, RSA_BLOB, sizeof RSA_BLOB - 1);
}

static void list_agent_keys(Login *attempt, const char *socket)
{
    libssh2_agent_set_identity_path(attempt->agent, socket);
    if (libssh2_agent_connect(attempt->agent) != 0 ||
        libssh2_agent_list_identities(attempt->agent) != 0) {
        list_addf(attempt->tried, "the agent at %s does not answer", socket);
        return;
    }
    for (AgentKey *key = NULL; libssh2_agent_get_identity(attempt->agent, &key, key) == 0;)
        g_ptr_array_add(attempt->agent_keys, key);
}

static AgentKey *agent_key_for(const Login *attempt, const char *path)
{
    g_autofree char *public_path = g_strconcat(path, ".pub", NULL);
    const char *file = file_exists(public_path) ? public_path : path;
    FOR_EACH (AgentKey, key, attempt->agent_keys)
        if (file_has_blob(file, key->blob, key->blob_len))
            return key;
    return NULL;
}

static bool try_agent_key(Login *attempt, AgentKey *key)
{
    g_autofree char *comment = text_one_line(key->comment ? key->comment : "", 100);
    g_ptr_array_remove(attempt->agent_keys, key);
    list_addf(attempt->tried, "the agent's key '%s' was refused", comment);
    attempt->tried_rsa |= is_rsa(key->blob, key->blob_len);
    return libssh2_agent_userauth(attempt->agent, attempt->user, key) == 0;
}

static bool try_file(Login *attempt, const char *path)
{
    AgentKey *key = agent_key_for(attempt, path);
    if (key)
        return try_agent_key(attempt, key);
    if (!file_exists(path))
        return false;
    if (g_str_has_suffix(path, ".pub")) {
        list_addf(attempt->tried, "%s is a public key, and no agent has its private one", path);
        return false;
    }
    int code = libssh2_userauth_publickey_fromfile(attempt->session, attempt->user, NULL, path,
                                                   attempt->passphrase ? attempt->passphrase : "");
    bool unreadable = code == LIBSSH2_ERROR_FILE || code == LIBSSH2_ERROR_KEYFILE_AUTH_FAILED;
    list_addf(attempt->tried, "%s %s", path,
              unreadable ? "cannot be read (if it has a passphrase, use ssh-add, or "
                           "set " SSH_PASSPHRASE_VARIABLE " in .merlinfs/env)"
                         : "was refused");
    attempt->tried_rsa |= !unreadable && file_is_rsa(path);
    return code == 0;
}

static bool try_all(Login *attempt, const Endpoint *endpoint)
{
    FOR_EACH (const char, path, endpoint->identities)
        if (!attempt->wire->broken && try_file(attempt, path))
            return true;
    while (attempt->agent_keys->len && !endpoint->only_identities && !attempt->wire->broken)
        if (try_agent_key(attempt, attempt->agent_keys->pdata[0]))
            return true;
    return false;
}

/* Boards fresh from the box often let root in with nothing at all. Asking a server for its methods
 * tries that. */
static bool try_without_key(const Login *attempt)
{
    if (attempt->wire->broken)
        return false;
    const char *methods =
        libssh2_userauth_list(attempt->session, attempt->user, (unsigned)strlen(attempt->user));
    return !methods && libssh2_userauth_authenticated(attempt->session);
}

static bool explain(const Login *attempt, GError **error)
{
    Wire *wire = attempt->wire;
    g_autofree char *tried = list_join(attempt->tried, "; ");
    if (wire->broken && wire->broken->code != ECONNRESET)
        return wire_fail(wire, attempt->session, "logging in", error);
    if (attempt->tried_rsa && lacks_rsa_sha2())
        return fail(error, EACCES,
                    "cannot log in as %s: %s. RSA keys cannot work with libssh2 %s, which signs "
                    "only with SHA-1, and OpenSSH refuses that since 8.8; make a key with "
                    "`ssh-keygen -t ed25519` and install it with ssh-copy-id, or build merlinfs "
                    "with libssh2 1.11",
                    wire->name, tried, libssh2_version(0));
    return fail(error, EACCES,
                "cannot log in as %s: %s%s. Passwords are not used; check the user, name a key as "
                "`identity`, or install one with ssh-copy-id",
                wire->name, *tried ? tried : "there is no key file, and no key in an agent",
                wire->broken ? "; then the connection was closed" : "");
}

bool login_by_key(Wire *wire, LIBSSH2_SESSION *session, const Endpoint *endpoint,
                  const char *passphrase, GError **error)
{
    g_autoptr(GPtrArray) agent_keys = g_ptr_array_new();
    g_autoptr(List) tried = list_new();
    Login attempt = {.wire = wire,
                     .session = session,
                     .user = endpoint->user,
                     .passphrase = passphrase,
                     .agent = libssh2_agent_init(session),
                     .agent_keys = agent_keys,
                     .tried = tried};
    if (endpoint->agent)
        list_agent_keys(&attempt, endpoint->agent);
    bool ok = try_all(&attempt, endpoint) || try_without_key(&attempt);
    libssh2_agent_free(attempt.agent);
    return ok || explain(&attempt, error);
}
