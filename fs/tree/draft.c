#include "fs/tree/draft.h"

#define STDIO_BLOCK 4096

static GString *text_of(GBytes *bytes)
{
    return g_string_new_len(g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes));
}

Draft *draft_new(GBytes *current, bool emptied)
{
    Draft *draft = g_new0(Draft, 1);
    draft->text = text_of(current);
    draft->original = g_strdup(draft->text->str);
    if (emptied) {
        draft->is_dirty = draft->text->len > 0;
        g_string_truncate(draft->text, 0);
    }
    return draft;
}

void draft_free(Draft *draft)
{
    g_clear_error(&draft->refusal);
    g_string_free(draft->text, TRUE);
    g_free(draft->original);
    g_free(draft);
}

void draft_pack(const Draft *draft, Message *message)
{
    message_set_bytes(message, "text", draft->text->str, draft->text->len);
    message_set_text(message, "original", draft->original);
    message_set_int(message, "stored", draft->was_stored);
    message_set_int(message, "dirty", draft->is_dirty);
    message_set_error(message, "draft refusal", draft->refusal);
}

Draft *draft_unpack(Message *message, const TreeEntry *entry)
{
    if (!message_text(message, "original"))
        return NULL;
    g_autoptr(GBytes) text = message_bytes(message, "text");
    Draft *draft = g_new(Draft, 1);
    *draft = (Draft){
        .entry = entry,
        .text = text_of(text),
        .original = g_strdup(message_text(message, "original")),
        .was_stored = message_int(message, "stored"),
        .is_dirty = message_int(message, "dirty"),
        .refusal = message_error(message, "draft refusal"),
    };
    return draft;
}

void draft_refuse(Draft *draft, GError *refusal)
{
    g_clear_error(&draft->refusal);
    draft->refusal = refusal;
    draft->is_dirty = false;
}

/* Stores the first `size` bytes, or sets the draft's refusal. */
static void store(Draft *draft, size_t size)
{
    const TreeEntry *entry = draft->entry;
    g_autofree char *text = g_strndup(draft->text->str, size);
    if (!g_utf8_validate_len(draft->text->str, size, NULL))
        fail(&draft->refusal, EINVAL, "that is binary or not UTF-8; save it as UTF-8 text");
    else if (entry->pattern->view.store(entry->args, text, &draft->refusal))
        draft->was_stored = true;
    draft->is_dirty = size < draft->text->len && !draft->refusal;
}

/* If the draft has been refused, restores the original and fails. */
static bool check_accepted(Draft *draft, GError **error)
{
    if (!draft->refusal)
        return true;
    if (draft->was_stored)
        draft->entry->pattern->view.store(draft->entry->args, draft->original, NULL);
    draft->was_stored = false;
    draft->is_dirty = false;
    g_propagate_error(error, g_error_copy(draft->refusal));
    return false;
}

bool draft_truncate(Draft *draft, size_t size, GError **error)
{
    if (size < draft->text->len)
        draft->is_dirty = true;
    g_string_truncate(draft->text, size);
    if (!size)
        return true; /* as with O_TRUNC, the new text is still to come */
    return draft_finish(draft, error);
}

bool draft_write(Draft *draft, const char *bytes, size_t size, size_t offset, GError **error)
{
    offset = MIN(offset, draft->text->len);
    if (!draft->refusal && offset + size > SETTING_LIMIT)
        fail(&draft->refusal, EFBIG, "a setting may have %d bytes at most", SETTING_LIMIT);
    if (draft->refusal)
        return check_accepted(draft, error);
    g_string_overwrite_len(draft->text, offset, bytes, (gssize)size);
    draft->is_dirty = true;
    /* stdio writes whole blocks, so after one that ends within a line there is more to come. */
    bool cut_mid_line = size % STDIO_BLOCK == 0 && !g_str_has_suffix(draft->text->str, "\n");
    if (!cut_mid_line)
        store(draft, draft->text->len);
    /* An editor may write over the old text first, and cut off the rest of that afterwards. */
    if (draft->refusal && offset + size < draft->text->len) {
        g_clear_error(&draft->refusal);
        store(draft, offset + size);
    }
    return check_accepted(draft, error);
}

bool draft_finish(Draft *draft, GError **error)
{
    if (!draft->is_dirty || draft->refusal)
        return true;
    store(draft, draft->text->len);
    return check_accepted(draft, error);
}
