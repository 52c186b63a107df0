#include "fs/tree/writes.h"

#include "fs/tree/draft.h"
#include "fs/tree/trigger.h"

void input_set_close(Message *input, const Opening *opening, pid_t closer)
{
    message_set_bytes(input, "opening", opening, sizeof *opening);
    message_set_int(input, "closer", closer);
}

static bool is_still_open(Message *input, Message *output)
{
    g_autoptr(GBytes) bytes = message_bytes(input, "opening");
    Opening opening;
    if (g_bytes_get_size(bytes) != sizeof opening)
        return false; /* the call is not for a close */
    memcpy(&opening, g_bytes_get_data(bytes, NULL), sizeof opening);
    bool still_open = opening_is_held(&opening, (pid_t)message_int(input, "closer"));
    message_set_int(output, "still open", still_open);
    return still_open;
}

static TreeEntry *find_written_entry(Workspace *ws, Message *input, GError **error)
{
    TreeEntry *entry = input_find_entry(ws, input, error);
    const char *directory = message_text(input, "directory");
    if (entry && directory) {
        g_free(entry->args->cwd);
        entry->args->cwd = g_strdup(directory);
    }
    return entry;
}

bool work_take_line(Workspace *ws, Message *input, Message *output, GError **error)
{
    bool still_open = is_still_open(input, output);
    if (still_open && !message_int(input, "check"))
        return true;
    g_autoptr(TreeEntry) entry = find_written_entry(ws, input, error);
    if (!entry)
        return false;
    const char *line = message_text(input, "line");
    ControlFunc control = entry->pattern->view.control;
    if (still_open && control == trigger_fire)
        return trigger_check(entry->args, line, error);
    if (still_open)
        return true; /* a view's own control function has no way to only check */
    g_autoptr(GString) ids = g_string_new(NULL);
    bool taken = control(entry->args, line, ids, error);
    message_set_text(output, "ids", ids->str);
    if (!taken)
        message_set_int(output, "last", entry_job(entry));
    return taken;
}

typedef bool (*DraftChange)(Draft *draft, Message *input, GError **error);

static bool change_draft(Workspace *ws, DraftChange change, Message *input, Message *output,
                         GError **error)
{
    g_autoptr(TreeEntry) entry = find_written_entry(ws, input, error);
    if (!entry)
        return false;
    g_autoptr(Draft) draft = draft_unpack(input, entry);
    bool ok = change(draft, input, error);
    draft_pack(draft, output);
    return ok;
}

static bool write_draft(Draft *draft, Message *input, GError **error)
{
    g_autoptr(GBytes) bytes = message_bytes(input, "bytes");
    return draft_write(draft, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                       (size_t)message_int(input, "offset"), error);
}

static bool truncate_draft(Draft *draft, Message *input, GError **error)
{
    return draft_truncate(draft, (size_t)message_int(input, "size"), error);
}

static bool finish_draft(Draft *draft, Message *input, GError **error)
{
    return draft_finish(draft, error);
}

bool work_write_draft(Workspace *ws, Message *input, Message *output, GError **error)
{
    return change_draft(ws, write_draft, input, output, error);
}

bool work_truncate_draft(Workspace *ws, Message *input, Message *output, GError **error)
{
    return change_draft(ws, truncate_draft, input, output, error);
}

bool work_finish_draft(Workspace *ws, Message *input, Message *output, GError **error)
{
    if (is_still_open(input, output))
        return true;
    return change_draft(ws, finish_draft, input, output, error);
}
