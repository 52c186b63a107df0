#include "core/store/ownership.h"

#include <sys/xattr.h>

#define ATTRIBUTE "user.merlinfs.wrote"

/* The state directory has two notes for an output, each a file of hashes without separators. This
 * one lists the contents that are likely ours. */
static char *likely_path(const OutputFile *file)
{
    g_autofree char *path = path_join(file->directory, file->name);
    Hash hash = hash_text(workspace_short_path(file->ws, path));
    return path_join(file->ws->state, "claims", hash.hex);
}

/* This one lists the contents that we wrote. Its name tells where the output directory ends, so
 * that one nested in another's dumps is not taken for a part of those. */
static char *proof_path(const OutputFile *file)
{
    g_autofree char *both =
        g_strconcat(workspace_short_path(file->ws, file->directory), "//", file->name, NULL);
    Hash hash = hash_text(both);
    return path_join(file->ws->state, "claims", hash.hex);
}

static bool lists(const char *path, const Hash *content)
{
    g_autofree char *hashes = file_read_value(path);
    return hashes && strstr(hashes, content->hex);
}

static bool write_hashes(const char *path, const char *hashes, GError **error)
{
    if (!directory_make_parent(path, error))
        return false;
    g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || !fd_write(fd, hashes, strlen(hashes)))
        return fail_errno(error, "cannot write %s", path);
    return true;
}

static Hash attribute_for(const OutputFile *file, const Hash *content)
{
    g_autofree char *both = g_strconcat(content->hex, file->name, NULL);
    return hash_text(both);
}

Owner ownership_of(const OutputFile *file, const Hash *content)
{
    g_autofree char *path = path_join(file->directory, file->name);
    Hash found = {0};
    lgetxattr(path, ATTRIBUTE, found.hex, sizeof found.hex - 1);
    Hash expected = attribute_for(file, content);
    g_autofree char *proof = proof_path(file);
    if (streq(found.hex, expected.hex) || lists(proof, content))
        return OWNER_US;
    g_autofree char *likely = likely_path(file);
    return lists(likely, content) ? OWNER_LIKELY_US : OWNER_UNKNOWN;
}

bool ownership_had_output(const OutputFile *file)
{
    g_autofree char *proof = proof_path(file);
    g_autofree char *likely = likely_path(file);
    return file_exists(proof) || file_exists(likely);
}

bool ownership_note_written(const OutputFile *file, const char *draft, const Hash *content,
                            const Hash *replaced, GError **error)
{
    Hash attribute = attribute_for(file, content);
    /* This may fail, since not every filesystem keeps attributes. */
    lsetxattr(draft, ATTRIBUTE, attribute.hex, strlen(attribute.hex), 0);
    g_autofree char *proof = proof_path(file);
    g_autofree char *hashes = g_strconcat(content->hex, (replaced ? replaced : content)->hex, NULL);
    return write_hashes(proof, hashes, error);
}

bool ownership_note_equal(const OutputFile *file, const Hash *content, GError **error)
{
    g_autofree char *proof = proof_path(file);
    g_autofree char *likely = likely_path(file);
    if (lists(proof, content) || lists(likely, content))
        return true;
    return write_hashes(likely, content->hex, error);
}

void ownership_forget(const OutputFile *file)
{
    g_autofree char *proof = proof_path(file);
    unlink(proof);
}
