/* What a 64-bit little-endian ELF file says about itself, read with libelf. Of a damaged file, this
 * gives the parts that can be read. */
#pragma once

#include "core/base/list.h"

#include <elf.h>

typedef struct {
    int machine;          /* EM_RISCV and the like */
    int type;             /* ET_EXEC and the like */
    uint64_t entry;       /* the address at which it starts, or 0 */
    uint64_t loaded_size; /* from the start of the file; what follows is for debuggers */
    List *libraries;      /* that it needs */
    char *rpath;          /* searched before LD_LIBRARY_PATH; or NULL */
    char *runpath;        /* searched after it; or NULL */
    char *riscv_isa;      /* from its RISC-V attributes, such as "rv64i2p1_v1p0"; or NULL */
} ElfFile;

/* These give NULL for anything else. The image in memory may be followed by other bytes. */
ElfFile *elf_read(const char *path);
ElfFile *elf_read_bytes(const char *bytes, size_t size);

void elf_free(ElfFile *elf);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfFile, elf_free)

/* Where the first such image begins within these bytes, or NULL. */
const char *elf_find(const char *bytes, size_t size);

/* Whether the file begins as ELF files of every kind do, even those that elf_read() refuses. */
bool elf_has_magic(const char *path);
