/* A line in which a player tells of a fault, or names what is running; and that in users' words. */
#pragma once

#include "recipes/player/report/fields.h"

typedef enum {
    EVENT_TRAP,
    EVENT_SIGNAL,
    EVENT_FAILED,
    EVENT_STUCK,
    EVENT_VECTORS,
    EVENT_STACK,
    EVENT_BUSY, /* from here on, the run continues */
    EVENT_ENTERED,
    EVENT_LEFT,
    EVENT_KINDS
} EventKind;

extern const char *const event_words[EVENT_KINDS];

typedef struct {
    EventKind kind;
    uint64_t cause;
    uint64_t value;

    char *name;      /* of what was running; NULL if nothing was, and then the rest is unset */
    char *source;    /* FILE:LINE, or NULL */
    uint64_t offset; /* all ones if it is not known */
    uint32_t instruction;
    uint32_t workgroup[3];
} Event;

/* From what follows the line's first word. NULL if that is damaged. */
Event *event_read(EventKind kind, Fields *fields);
void event_free(Event *event);

bool event_ends_run(const Event *event);

/* For one that ends the run: what happened, and where. */
void event_append_fault(GString *out, const Event *event, bool is_riscv);
