#include "recipes/backends/shell/probe.h"

#include "recipes/run/scratch.h"

#include <elf.h>
#include <signal.h>

#define LOAD_ADDRESS 0x10000
#define PAGE 0x1000
#define FIRST_STATUS 64 /* for 4 bits; each further one doubles that */
#define LAST_STATUS 78

static const struct {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    uint32_t code[8];
} probe = {
    .header =
        {
            .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
            .e_type = ET_EXEC,
            .e_machine = EM_RISCV,
            .e_version = EV_CURRENT,
            .e_entry = LOAD_ADDRESS + sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr),
            .e_phoff = sizeof(Elf64_Ehdr),
            .e_ehsize = sizeof(Elf64_Ehdr),
            .e_phentsize = sizeof(Elf64_Phdr),
            .e_phnum = 1,
        },
    .segment =
        {
            .p_type = PT_LOAD,
            .p_flags = PF_R | PF_X,
            .p_vaddr = LOAD_ADDRESS,
            .p_paddr = LOAD_ADDRESS,
            .p_filesz = sizeof probe,
            .p_memsz = sizeof probe,
            .p_align = PAGE,
        },
    .code =
        {
            0xc22022f3, /*    csrr t0, vlenb    illegal without vectors */
            0x04000513, /*    li   a0, 64 */
            0x00150513, /* 1: addi a0, a0, 1 */
            0x0012d293, /*    srli t0, t0, 1 */
            0xfe029ce3, /*    bnez t0, 1b */
            0x05d00893, /*    li   a7, 93       exit */
            0x00000073, /*    ecall */
        },
};

static const char *put_probe(Shell *shell, Step *step, GError **error)
{
    const char *path = scratch_path(step->plan, "probe");
    if (!file_remove_tree(path, error) || !directory_make_parent(path, error) ||
        !file_create(path, &probe, sizeof probe, 0755, error))
        return NULL;
    return shell->kind->put(shell, step, path, ".probe", false, error);
}

bool probe_vectors(Shell *shell, Step *step, GError **error)
{
    Machine *machine = &shell->machine;
    bool is_riscv = streq(machine->isa.arch, "riscv64");
    if (!is_riscv && !machine->wrapper)
        return true;
    const char *program = put_probe(shell, step, error);
    if (!program)
        return false;
    g_autoptr(List) argv = list_of(machine->wrapper);
    list_add(argv, program);
    Call call = {
        .spawn = {.argv = list_words(argv), .silent = true},
        .name = "the test of its vector length",
    };
    g_autoptr(GError) end = NULL;
    if (shell->kind->call(shell, step, &call, &end))
        return true;
    int status = end->domain == EXIT_STATUS ? end->code : 0;
    if (status > FIRST_STATUS && status <= LAST_STATUS) {
        machine->isa = (Isa){.arch = "riscv64", .vector_bits = 4 << (status - FIRST_STATUS)};
        json_set_int(machine->hardware->details, "vector_bits", machine->isa.vector_bits);
    } else if (shell_signal_of(status) == SIGILL) {
        machine->isa = (Isa){.arch = "riscv64"};
    } else if (!status || is_riscv) {
        return fail(error, EIO, "%s: %s", machine->name, end->message);
    }
    return true;
}
