/* What a 64-bit little-endian ELF file says about itself. */
#pragma once

#include "core/base/list.h"

typedef struct {
    int machine;     /* EM_RISCV and the like */
    List *libraries; /* that it needs */
    char *rpath;     /* searched before LD_LIBRARY_PATH; or NULL */
    char *runpath;   /* searched after it; or NULL */
} ElfFile;

ElfFile *elf_read(const char *path); /* NULL if it is something else */
void elf_free(ElfFile *elf);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfFile, elf_free)
