/* What a module does, as flat lists of tasks. A module's host program only allocates buffers and
 * launches dispatches, so it is carried out once, here, and the target needs no interpreter. */
#pragma once

#include "core/base/list.h"
#include "recipes/player/code/executable.h"
#include "targets/tensor/tensor.h"

typedef enum {
    BLOCK_CONSTANT, /* weights, which no task changes */
    BLOCK_INPUT,    /* which a task may change, to make a result in its place */
    BLOCK_WORKING,
} BlockKind;

typedef struct {
    uint64_t offset;
    GBytes *bytes;
} Piece;

/* A buffer. It has no address yet, and blocks whose uses do not overlap may get the same. */
typedef struct {
    BlockKind kind;
    uint64_t size;
    GArray *pieces; /* of Piece: what it holds at first, in zeros. With none, that is undefined. */
} Block;

/* It lies within its block. That is NULL only for a binding that is empty. */
typedef struct {
    Block *block;
    uint64_t offset;
    uint64_t length;
} Range;

typedef enum {
    TASK_DISPATCH,
    TASK_FILL,
    TASK_COPY,
    TASK_SEND, /* prints the bytes of a range */
    TASK_HASH, /* prints their hash */
} TaskKind;

typedef struct {
    TaskKind kind;
    GArray *ranges; /* of Range: a dispatch's bindings; a copy's source and target; else the one */

    Executable *executable;
    const Kernel *kernel;
    SourceLine source; /* of this use of the kernel */
    uint32_t workgroups[3];
    GArray *constants; /* of uint32_t */

    uint64_t pattern; /* of a fill, repeated to 64 bits; the range is aligned to its period */
    uint32_t number;  /* by which the report names what is sent or hashed */
} Task;

typedef struct {
    TensorType type;
    Range range; /* has exactly the type's bytes */
} Output;

/* It owns all that it points to. */
typedef struct {
    GPtrArray *start_up; /* of Task */
    GPtrArray *call;
    GArray *outputs; /* of Output */
    GPtrArray *blocks;
    GPtrArray *executables;
    Isa isa;          /* that its code needs; `arch` is NULL if it has none */
    bool keeps_state; /* a second call would not do what the first did */
} Schedule;

typedef struct {
    const char *module;      /* the path of a .vmfb */
    const char *name;        /* of that, for messages */
    const char *function;    /* as the module exports it */
    const GPtrArray *inputs; /* of Tensor; one of rank 0 also serves as a plain number */
    Words scopes;            /* of the parameters, with "" for none; or NULL */
    Words parameters;        /* a file for each of those */
} ScheduleRequest;

/* Fails with ENOTSUP for a sound module that only IREE's own run-time can run, and with EINVAL for
 * a damaged one or a call that does not fit it. */
Schedule *schedule_make(const ScheduleRequest *request, GError **error);

Schedule *schedule_new(void);
void schedule_free(Schedule *schedule);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Schedule, schedule_free)

/* The schedule owns it. */
Block *schedule_add_block(Schedule *schedule, BlockKind kind, uint64_t size);

/* Takes a reference of its own. A later piece covers an earlier one. */
void block_add_piece(Block *block, uint64_t offset, GBytes *bytes);

/* With no ranges and no constants. A schedule's lists own their tasks. */
Task *task_new(TaskKind kind);
Task *task_copy(const Task *task);
void task_free(Task *task);
GPtrArray *tasks_new(void);
