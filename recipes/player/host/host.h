/* The state of a host program that is being carried out.
 *
 * The first failure sticks: later ones are dropped, and the interpreter stops before its next
 * operation. Until then, whatever could not be read is 0 or NULL. All work and all memory are
 * charged to one budget, so that no module takes long. Objects live as long as the Host. */
#pragma once

#include "recipes/player/host/module.h"
#include "recipes/player/host/schedule.h"

typedef enum {
    OBJECT_TOKEN, /* a device, an allocator or a fence, none of which needs any state */
    OBJECT_BYTES, /* a vm.buffer, or a file in memory */
    OBJECT_LIST,
    OBJECT_BUFFER,
    OBJECT_VIEW,
    OBJECT_COMMANDS,
    OBJECT_EXECUTABLE,
} ObjectKind;

typedef struct Object {
    ObjectKind kind;
    unsigned call; /* that made it */

    GBytes *bytes;
    char *writable; /* the data of `bytes`, if the program may change it */

    Range range;           /* of a buffer */
    struct Object *buffer; /* of a view */
    uint32_t element;      /* of a view, as IREE numbers them */
    uint32_t encoding;

    GArray *items; /* a list's Values, a view's dimensions as int64_t, or recorded commands */
    Executable *executable;
} Object;

/* Either of the two. A number of 32 bits is extended by its sign, and a float is its bits. */
typedef struct {
    uint64_t number;
    Object *object;
} Value;

/* A reference, or 32 bits of a number. */
typedef struct {
    Value value;
    Value before;    /* the present call */
    bool is_written; /* by that call */
    bool was_needed; /* that call has read what was there before it */
} Global;

typedef struct {
    const ScheduleRequest *request;
    Module *module;
    GError *error;
    uint64_t budget;
    unsigned depth;
    unsigned call;          /* 0 during the start-up */
    GHashTable *call_sites; /* see source_map.h */

    GPtrArray *objects;
    Object *token;
    Object **segments; /* each made when it is first used */
    Global *globals;   /* the references, and then the numbers */
    size_t global_count;

    char *format;           /* of the executables that were chosen */
    char *refused;          /* the first kind of device or executable that was not */
    GHashTable *parameters; /* from a file's path to its table */

    Schedule *schedule;
    GPtrArray *tasks;    /* the list that is growing */
    GPtrArray *history;  /* all tasks so far, which it does not own */
    GHashTable *origins; /* from each Block to its Origin */
} Host;

/* Takes the module. */
Host *host_new(const ScheduleRequest *request, Module *module);
void host_free(Host *host);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Host, host_free)

/* With EINVAL, and the whole message. */
void host_fail(Host *host, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* With EINVAL. What the module does wrong follows "it": "divides by zero". */
void host_damaged(Host *host, const char *deed);

/* With ENOTSUP. What the module does follows "it" here too. */
void host_refuse(Host *host, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Takes an error from elsewhere. */
void host_adopt(Host *host, GError *error);

/* Each gives false once anything has failed. */
bool host_spend(Host *host, uint64_t operations);
bool host_spend_memory(Host *host, uint64_t bytes);
bool host_check_span(Host *host, uint64_t offset, uint64_t length, uint64_t size);

Object *object_new(Host *host, ObjectKind kind);
Object *object_new_list(Host *host);
Object *object_new_buffer(Host *host, Range range);

/* Takes the bytes. */
Object *object_new_bytes(Host *host, GBytes *bytes);

/* Fails unless there is an object, and of that kind. */
bool object_check(Host *host, const Object *object, ObjectKind kind);

/* A part of OBJECT_BYTES that stays as it is now. Empty after a failure. */
GBytes *object_slice(Host *host, const Object *object, uint64_t offset, uint64_t length);

/* OBJECT_BYTES as one line, of limited length. Empty for NULL. */
char *object_text(const Object *object);

/* The same for any bytes. */
char *printable_text(const char *bytes, size_t size);
