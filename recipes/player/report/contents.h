/* What a Report holds, for the files of this folder. */
#pragma once

#include "recipes/player/program/image.h"
#include "recipes/player/report/event.h"
#include "recipes/player/report/received.h"
#include "recipes/player/report/report.h"
#include "targets/tensor/tensor.h"

typedef struct {
    uint64_t calls;
    uint64_t count;
    uint64_t nanoseconds;
} Sample;

/* What a `step` line and its `spent` line say. */
typedef struct {
    char *name;
    char *file; /* or NULL */
    uint64_t line;
    uint64_t calls;
    uint64_t flags;
    uint64_t spent; /* over all samples */
} ProfileStep;

/* A number that the report does not have is NO_NUMBER. */
struct Report {
    bool has_begun;
    bool has_ended;
    char *damage; /* why its numbers cannot be trusted; or NULL */

    char *model;
    char *variant;
    char *function;
    char *only_dispatch;
    char *workaround;
    List *shapes;
    int64_t memory;
    int64_t processor_word;
    int64_t uses;     /* only for RISC-V */
    GArray *outputs;  /* of TensorType, by number */
    GPtrArray *steps; /* of ProfileStep, by number */

    const char *unit; /* of the counter */
    int64_t start_up;
    GArray *samples; /* of Sample */
    Sample sum;
    guint spent_lines;
    Received *received;
    Event *event; /* that ended the run, or names what is running; or NULL */
};

#define COUNTS_TICKS "ticks"
#define COUNTS_NOTHING "none"
