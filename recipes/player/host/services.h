/* What stands in for the functions that a module imports. Every operation of a queue is recorded at
 * once, in the order of the program, so fences need no state. */
#pragma once

#include "recipes/player/host/host.h"

#define MOST_GROUPS 2
#define MOST_RESULTS 2

typedef struct {
    const Value *values; /* with every group written out */
    size_t repeats[MOST_GROUPS];
    Value results[MOST_RESULTS]; /* which begin as zeros */
    const Routine *caller;
    size_t end; /* of the call, in the code of that */
} Call;

/* `arguments` is as in a Convention, with `n` for an integer of either size, as releases differ in
 * that. In place of `r`, these letters have the kind checked, and in lower case allow NULL:
 * T bytes, B buffer, V view, K commands, X executable. */
typedef struct Service {
    const char *name;
    const char *arguments;
    const char *results;
    void (*serve)(Host *host, Call *call); /* NULL if there is nothing to do */
} Service;

extern const Service device_services[], buffer_services[], command_services[], parameter_services[];

/* Finds the service for each import, and refuses a module that requires one that there is not. */
void services_connect(Host *host);
