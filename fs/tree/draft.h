/* One open of a setting for writing. Shells ignore an error at close, so each write stores the
 * whole text so far. If one is refused, the setting goes back to what it was at the open. */
#pragma once

#include "fs/tree/entry.h"
#include "fs/worker/message.h"

#define SETTING_LIMIT 65536

typedef struct {
    const TreeEntry *entry; /* in a worker; the loop stores nothing */
    GString *text;
    char *original;
    bool stored;     /* something of ours is in effect */
    bool unstored;   /* `text` is ahead of that */
    GError *refusal; /* after which nothing more is stored: bash goes on writing lines */
} Draft;

Draft *draft_new(GBytes *current, bool emptied);
void draft_free(Draft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Draft, draft_free)

void draft_pack(const Draft *draft, Message *message);
Draft *draft_unpack(Message *message, const TreeEntry *entry); /* NULL if there is none */

/* Nothing more is stored. Takes `refusal`. */
void draft_refuse(Draft *draft, GError *refusal);

bool draft_truncate(Draft *draft, size_t size, GError **error);
bool draft_write(Draft *draft, const char *bytes, size_t size, size_t offset, GError **error);
bool draft_finish(Draft *draft, GError **error);
