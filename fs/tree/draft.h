/* A draft is the text of a setting, during one open for writing.
 *
 * Shells ignore an error at the close, so each write stores the whole text so far, and fails if
 * that is refused. The setting then goes back to what it was at the open, and nothing more is
 * stored, since bash goes on writing lines after a failure.
 *
 * The loop keeps the draft, and sends it to a worker for each change. */
#pragma once

#include "fs/tree/entry.h"
#include "fs/worker/message.h"

#define SETTING_LIMIT 65536

typedef struct {
    const TreeEntry *entry; /* only in a worker */
    GString *text;
    char *original;
    bool was_stored; /* some version of `text` is in effect, instead of the original */
    bool is_dirty;   /* `text` has changed since it was stored */
    GError *refusal;
} Draft;

/* `emptied` is for O_TRUNC. That is only the start of a save, and so takes effect at the close. */
Draft *draft_new(GBytes *current, bool emptied);
void draft_free(Draft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Draft, draft_free)

void draft_pack(const Draft *draft, Message *message);
Draft *draft_unpack(Message *message, const TreeEntry *entry); /* NULL if there is none */

/* Makes sure that nothing more is stored. Takes `refusal`. */
void draft_refuse(Draft *draft, GError *refusal);

/* For a worker. An offset past the end appends. */
bool draft_write(Draft *draft, const char *bytes, size_t size, size_t offset, GError **error);
bool draft_truncate(Draft *draft, size_t size, GError **error);
bool draft_finish(Draft *draft, GError **error);
