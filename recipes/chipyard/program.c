#include "recipes/chipyard/program.h"

#include "core/base/elf.h"

#define MEMORY_BASE 0x80000000U /* where Chipyard's cores start; Linux programs load far below */

ProgramKind program_kind(const char *path)
{
    g_autoptr(ElfFile) elf = elf_read(path);
    if (!elf || elf->machine != EM_RISCV || elf->type == ET_REL || !elf->entry)
        return PROGRAM_FOREIGN;
    return elf->entry >= MEMORY_BASE ? PROGRAM_BARE_METAL : PROGRAM_LINUX;
}
