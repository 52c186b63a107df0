#include "targets/model/isa.h"

#include <elf.h>

#define ELF_START ELFMAG "\2\1\1" /* 64 bits, little-endian */
#define LONGEST_VECTOR 65536

static const struct {
    const char *arch;
    int machine;
} architectures[] = {{"riscv64", EM_RISCV}, {"x86_64", EM_X86_64}, {"aarch64", EM_AARCH64}};

static int bits_of_extension(const char *name)
{
    if (g_str_has_prefix(name, "zvl") || g_str_has_prefix(name, "zve"))
        return (int)MIN(g_ascii_strtoull(name + 3, NULL, 10), LONGEST_VECTOR);
    if (g_str_has_prefix(name, "rv64"))
        return memchr(name + 4, 'v', strcspn(name + 4, "sxz")) ? 128 : 0;
    return name[0] == 'v' && (!name[1] || g_ascii_isdigit(name[1])) ? 128 : 0;
}

int isa_vector_bits(const char *features)
{
    g_autofree char *lower = g_ascii_strdown(features, -1);
    g_auto(GStrv) names = g_strsplit_set(lower, "_,+ ", -1);
    int bits = 0;
    FOR_EACH_WORD (name, names)
        bits = MAX(bits, bits_of_extension(name));
    return bits;
}

static const char *last_value(Words flags, const char *prefix)
{
    const char *value = "";
    FOR_EACH_WORD (flag, flags)
        if (g_str_has_prefix(flag + strspn(flag, "-"), prefix))
            value = flag + strspn(flag, "-") + strlen(prefix);
    return value;
}

Isa isa_of_flags(Words flags)
{
    Isa isa = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(architectures); i++)
        if (g_str_has_prefix(last_value(flags, "iree-llvmcpu-target-triple="),
                             architectures[i].arch))
            isa.arch = architectures[i].arch;
    if (streq(isa.arch, "riscv64"))
        isa.vector_bits = isa_vector_bits(last_value(flags, "iree-llvmcpu-target-cpu-features="));
    return isa;
}

static int bits_in_attributes(const char *elf, size_t size, const Elf64_Ehdr *header)
{
    Elf64_Shdr section;
    for (size_t i = 0, at = header->e_shoff; i < header->e_shnum && at <= size - sizeof section;
         i++, at += sizeof section) {
        memcpy(&section, elf + at, sizeof section);
        if (section.sh_type != SHT_RISCV_ATTRIBUTES || section.sh_offset > size)
            continue;
        size_t length = MIN(section.sh_size, size - section.sh_offset);
        const char *start = elf + section.sh_offset, *name = memmem(start, length, "rv64", 4);
        g_autofree char *features = name ? g_strndup(name, length - (size_t)(name - start)) : NULL;
        return features ? isa_vector_bits(features) : 0;
    }
    return 0;
}

static Isa isa_of_elf(const char *elf, size_t size)
{
    Elf64_Ehdr header;
    if (size < sizeof header)
        return (Isa){0};
    memcpy(&header, elf, sizeof header);
    Isa isa = {"an unknown CPU"};
    for (size_t i = 0; i < G_N_ELEMENTS(architectures); i++)
        if (header.e_machine == architectures[i].machine)
            isa.arch = architectures[i].arch;
    if (header.e_machine == EM_RISCV)
        isa.vector_bits = bits_in_attributes(elf, size, &header);
    return isa;
}

/* A module for several architectures chooses among them by itself. */
Isa isa_of_bytes(const char *bytes, size_t size)
{
    Isa all = {0};
    const char *end = bytes + size;
    for (const char *at = bytes;
         size && (at = memmem(at, (size_t)(end - at), ELF_START, strlen(ELF_START))); at++) {
        Isa one = isa_of_elf(at, (size_t)(end - at));
        if (at == bytes)
            return one;
        if (all.arch && !streq(all.arch, one.arch))
            return (Isa){0};
        all = (Isa){one.arch, MAX(all.vector_bits, one.vector_bits)};
    }
    return all;
}

Isa isa_of_file(const char *path)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    return file && g_mapped_file_get_length(file)
               ? isa_of_bytes(g_mapped_file_get_contents(file), g_mapped_file_get_length(file))
               : (Isa){0};
}

bool isa_check(const char *what, Isa needs, const char *where, Isa has, GError **error)
{
    if (needs.arch && has.arch && !streq(needs.arch, has.arch))
        return fail(error, ENOEXEC,
                    "%s is built for %s, but %s is %s; build it for that, or use another backend",
                    what, needs.arch, where, has.arch);
    if (needs.vector_bits && !has.vector_bits)
        return fail(error, ENOEXEC,
                    "%s needs RISC-V vectors, and %s has none; build a scalar variant", what,
                    where);
    if (needs.vector_bits > has.vector_bits)
        return fail(error, ENOEXEC,
                    "%s is built for vectors of %d bits, but those of %s have %d, so it would give "
                    "wrong numbers; build it with +zvl%db, or choose another --hw",
                    what, needs.vector_bits, where, has.vector_bits, has.vector_bits);
    return true;
}
