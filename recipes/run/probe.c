/* Linux tells nobody how long RISC-V's vectors are, and boards have no compiler. So this makes a
 * program of seven instructions that asks the CPU. */
#include "recipes/run/site.h"

#include <elf.h>
#include <signal.h>

#define LOAD_ADDRESS 0x10000
#define FIRST_STATUS 64 /* for 4 bits; each further one doubles that */
#define LAST_STATUS 78

static const struct {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    uint32_t code[8];
} probe = {
    {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
     ET_EXEC,
     EM_RISCV,
     EV_CURRENT,
     LOAD_ADDRESS + sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr),
     sizeof(Elf64_Ehdr),
     .e_ehsize = sizeof(Elf64_Ehdr),
     sizeof(Elf64_Phdr),
     1},
    {PT_LOAD, PF_R | PF_X, 0, LOAD_ADDRESS, LOAD_ADDRESS, sizeof probe, sizeof probe, 0x1000},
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

bool site_probe_vectors(Site *site, Step *step, GError **error)
{
    if (site->is_emulated || (!streq(site->isa.arch, "riscv64") && !site->wrapper))
        return true;
    const char *path = site_scratch(step->plan, "probe"), *placed = NULL;
    if (!file_remove_tree(path, error) || !directory_make_parent(path, error) ||
        !file_create(path, &probe, sizeof probe, 0755, error) ||
        !(placed = site->kind->place(site, step, path, ".probe", false, error)))
        return false;
    g_autoptr(List) argv = list_of(site->wrapper);
    g_autoptr(GError) end = NULL;
    list_add(argv, placed);
    Call call = {{list_words(argv), .silent = true}, "the test of its vector length"};
    site->kind->call(site, step, &call, &end);
    int status = end && end->domain == EXIT_STATUS ? end->code : 0;
    bool has_vectors = status > FIRST_STATUS && status <= LAST_STATUS;
    if (has_vectors || site_signal_of(status) == SIGILL)
        site->isa = (Isa){"riscv64", has_vectors ? 4 << (status - FIRST_STATUS) : 0};
    else if (end && (!status || streq(site->isa.arch, "riscv64")))
        return fail(error, EIO, "%s: %s", site->name, end->message);
    return true;
}
