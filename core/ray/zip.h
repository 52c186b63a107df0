/* The module that writes Ray's packages, on libarchive: module_load("package"). */
#pragma once

#include "core/hash/hash.h"

/* A stretch of a file, as a file in a package. */
typedef struct {
    char *name;
    char *path;
    Hash hash; /* of the whole file */
    int64_t offset;
    int64_t size;
    Hash key; /* if set, it is encrypted with cipher_apply() */
} Member;

typedef struct {
    /* Uncompressed, since Ray's networks are quicker than deflate. */
    bool (*write_zip)(int fd, const Member *members, guint count, GError **error);
} PackageModule;

extern const PackageModule package_module;
