/* What a step needs, holds or waits for: some resources, and how much of each.
 *
 * Resources have one order: devices, other names, CPU slots, memory, the quiet machine. A job that
 * holds some may only ask for later ones, so nothing deadlocks. */
#pragma once

#include "core/base/json.h"
#include "core/op/workspace.h"

enum { NEED_SHARED = 1, NEED_ALL = -1 };

#define NEED_CPU "a CPU slot"
#define NEED_MEMORY "memory"            /* in MiB */
#define NEED_MACHINE "the machine"      /* shared by short CPU work; all of it for a measurement */
#define NEED_DIRECTORY "the directory " /* followed by its path */
#define NEED_DEVICE "the device "       /* followed by its name */

typedef struct {
    int amount;
    char name[];
} Need;

/* Its items are Needs, in the order of resources. Whatever only reads one takes NULL as empty. */
typedef GPtrArray Needs;

Needs *needs_new(void);
Needs *needs_copy(const Needs *needs);
void needs_free(Needs *needs); /* which may be NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Needs, needs_free)

const Need *needs_find(const Needs *needs, const char *name); /* or NULL */
bool needs_include(const Needs *needs, const Need *need);     /* with that very amount */
bool needs_equal(const Needs *one, const Needs *other);
bool needs_are_empty(const Needs *needs);

void needs_set(Needs *needs, const char *name, int amount);
void needs_remove(Needs *needs, const char *name);

/* A copy without the CPU slots, the memory and the machine: the devices and other names only. */
Needs *needs_without_computing(const Needs *needs);

/* For records and messages: an object of amounts by name. Each gives NULL for NULL. */
Json *needs_to_json(const Needs *needs);
Needs *needs_from_json(Json *object);

char *need_of_device(const char *name);
bool need_is_directory(const char *name);

/* How much there is: the workspace's settings, or what the machine has. */
int64_t needs_slots(const Workspace *ws);
int64_t needs_memory_mib(const Workspace *ws);
