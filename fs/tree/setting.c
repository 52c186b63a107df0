#include "fs/tree/setting.h"

#define STDIO_BLOCK 4096

Draft *draft_new(const Spot *spot, const GString *current)
{
    return g_memdup2(&(Draft){spot, g_string_new(current->str), g_strdup(current->str)},
                     sizeof(Draft));
}

void draft_truncate(Draft *draft, size_t size)
{
    draft->unstored |= size < draft->text->len;
    g_string_truncate(draft->text, size);
}

static bool refuse(Draft *draft)
{
    if (draft->stored)
        draft->spot->shape->view.store(draft->spot->args, draft->original, NULL);
    draft->stored = draft->unstored = false;
    draft->refused = true;
    return false;
}

static bool store(Draft *draft, GError **error)
{
    if (!g_utf8_validate_len(draft->text->str, draft->text->len, NULL))
        fail(error, EINVAL, "that is binary or not UTF-8; save it as UTF-8 text");
    else if (draft->spot->shape->view.store(draft->spot->args, draft->text->str, error)) {
        draft->stored = true;
        draft->unstored = false;
        return true;
    }
    return refuse(draft);
}

bool draft_write(Draft *draft, const char *bytes, size_t size, size_t offset, GError **error)
{
    offset = MIN(offset, draft->text->len);
    if (offset + size > SETTING_LIMIT) {
        fail(error, EFBIG, "a setting may have %d bytes at most", SETTING_LIMIT);
        return refuse(draft);
    }
    g_string_overwrite_len(draft->text, offset, bytes, (gssize)size);
    draft->unstored = true;
    bool cut_mid_line = size % STDIO_BLOCK == 0 && !g_str_has_suffix(draft->text->str, "\n");
    return cut_mid_line || store(draft, error);
}

bool draft_finish(Draft *draft, GError **error)
{
    bool ok = !draft->unstored || draft->refused || store(draft, error);
    g_string_free(draft->text, TRUE);
    g_free(draft->original);
    g_free(draft);
    return ok;
}
