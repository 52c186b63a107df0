/* Reading and writing zip files and .tar.gz files. libarchive is loaded on first use.
 * All but zip_read() take constant memory, and end early if the job is told to stop. */
#pragma once

#include "core/plan/plan.h"

#define ZIP_CHUNK 65536

/* A stretch of a file, as a file in a zip. */
typedef struct {
    const char *name;
    const char *path;
    int64_t offset;
    int64_t size; /* a file that ends before this is ESTALE */
    mode_t permissions;
    /* If set, this changes each chunk in place. Chunks begin at multiples of ZIP_CHUNK in the
     * stretch, and `offset` is from the start of the file. */
    void (*transform)(const void *data, int64_t offset, void *chunk, size_t size);
    const void *transform_data;
} ZipMember;

typedef struct {
    int fd;
    const char *shown_as; /* in "cannot write ..." */
    bool is_compressed;
    const ZipMember *members;
    size_t count;
} Zip;

bool zip_write(const Zip *zip, GError **error);

/* A compressed zip of these whole files, each under its base name. */
bool zip_write_files(const char *path, Words files, GError **error);

/* A file that was read from a zip. */
typedef struct {
    char *name;
    size_t size;     /* of the whole file */
    GBytes *content; /* or the start of it */
} ZipFile;

/* The ZipFiles of a zip, in its order, each with at most `most` bytes. Errors do not name the zip.
 * A damaged one is EBADMSG. */
GPtrArray *zip_read(GBytes *zip, size_t most, GError **error);

typedef struct {
    const char *top;  /* the one directory at the top of the archive */
    const char *base; /* the directory that this stands for */
    Words parts;      /* the names in `base` to pack, of which "" is all of it */
} TarContent;

/* Replaces `path` with a whole .tar.gz. Links are followed. */
bool tar_pack(Step *step, const char *path, const TarContent *content, GError **error);

/* Makes `directory` from the one top directory of a tar file. Neither a member nor a link may
 * lead out of it. A damaged or refused archive is EBADMSG. The caller removes what is left. */
bool tar_unpack(Step *step, const char *path, const char *directory, GError **error);

/* The table of the module behind the functions above, which nothing else should load. */
typedef struct {
    bool (*write_zip)(const Zip *zip, GError **error);
    GPtrArray *(*read_zip)(GBytes *zip, size_t most, GError **error);
    bool (*pack_tar)(Step *step, const char *path, const TarContent *content, GError **error);
    bool (*unpack_tar)(Step *step, const char *path, const char *directory, GError **error);
} ArchiveModule;

extern const ArchiveModule archive_module;
