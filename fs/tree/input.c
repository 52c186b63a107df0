#include "fs/tree/input.h"

#include "fs/tree/refusals.h"

Message *input_for_path(const char *path)
{
    Message *input = message_new();
    message_set_text(input, "path", path);
    refusals_pack(input, path);
    return input;
}

TreeEntry *input_find_entry(Workspace *ws, Message *input, GError **error)
{
    refusals_unpack(input);
    TreeEntry *entry = entry_find(ws, message_text(input, "path"));
    if (!entry)
        fail(error, ENOENT, "it is no longer in the tree");
    return entry;
}
