#include "core/store/outfile.h"

#include "core/store/ownership.h"

#include <stdio.h>

char *outfile_draft(const char *path, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *random = g_uuid_string_random();
    if (!directory_make(directory, error))
        return NULL;
    return g_strdup_printf("%s/.merlinfs-draft-%s", directory, random);
}

static bool can_be_replaced(const OutputFile *file, const char *path, const Hash *coming)
{
    struct stat info;
    if (lstat(path, &info) != 0)
        return true;
    Hash content;
    if (!S_ISREG(info.st_mode) || !hash_file(path, &content, NULL))
        return false;
    bool loses_nothing = info.st_size == 0 || streq(content.hex, coming->hex);
    return loses_nothing || ownership_of(file, &content) == OWNER_US;
}

static bool put(const Workspace *ws, const char *draft, const char *path, GString *notes,
                GError **error)
{
    g_autofree char *directory = g_path_get_dirname(path);
    OutputFile file = {.ws = ws, .directory = directory, .name = path_below(path, directory)};
    Hash content;
    if (!hash_file(draft, &content, error))
        return false;
    if (!can_be_replaced(&file, path, &content)) {
        g_autofree char *kept = kept_files_free_path(directory, path);
        if (!kept_files_move(path, kept, error))
            return false;
        g_string_append_printf(notes, KEPT_FILES_NOTE "%s\n", kept);
    }
    if (file_exists(ws->state)) /* without this proof, the next output only keeps a copy */
        ownership_note_written(&file, draft, &content, NULL, NULL);
    return rename(draft, path) == 0 || fail_errno(error, "cannot write %s", path);
}

bool outfile_put(const Workspace *ws, const char *draft, const char *path, GString *notes,
                 GError **error)
{
    bool ok = put(ws, draft, path, notes, error);
    unlink(draft);
    return ok;
}
