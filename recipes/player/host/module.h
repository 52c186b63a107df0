/* A .vmfb, as far as carrying out its host program needs it. The file is mapped, not copied. */
#pragma once

#include "targets/model/vmfb_layout.h"

/* A calling convention has a letter for each value: i, I, f and F for numbers of 32 and 64 bits,
 * and r for a reference. Between C and D is a group that repeats. */
typedef struct {
    char *arguments;
    char *results;
} Convention;

typedef struct {
    size_t ordinal;
    Convention convention;
    FlatTable signature;
    Segment code;
    unsigned number_count; /* of registers, which have 32 bits */
    unsigned object_count;
} Routine;

typedef struct {
    char *name;
    Convention convention;
    bool is_optional;
    const struct Service *service; /* that stands for it; or NULL */
} Import;

typedef struct {
    GBytes *file;
    Vmfb vmfb;
    GPtrArray *routines;
    GPtrArray *imports;
    GHashTable *exports; /* from a name to its Routine */
    GPtrArray *segments; /* of GBytes */
    uint32_t global_bytes;
    uint32_t global_objects;
} Module;

/* `name` is for messages. It does not look at the versions. */
Module *module_read(const char *path, const char *name, GError **error);
void module_free(Module *module);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Module, module_free)
