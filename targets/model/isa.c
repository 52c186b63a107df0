#include "targets/model/isa.h"

#include "core/base/elf.h"
#include "core/base/mapping.h"

#include <elf.h>

#define LEAST_VECTOR_OF_V 128
#define LONGEST_VECTOR 65536

static const struct {
    const char *arch;
    int machine;
} architectures[] = {{"riscv64", EM_RISCV}, {"x86_64", EM_X86_64}, {"aarch64", EM_AARCH64}};

/* The least VLEN that one name in an ISA string asks for: `zvl256b`, `zve32x`, `v`, `v1p0`, or the
 * single letters of `rv64gcv`, which end where a longer name begins. */
static int bits_of_extension(const char *name)
{
    if (g_str_has_prefix(name, "zvl") || g_str_has_prefix(name, "zve")) {
        guint64 bits = g_ascii_strtoull(name + strlen("zvl"), NULL, 10);
        return (int)MIN(bits, LONGEST_VECTOR);
    }
    bool has_v = name[0] == 'v' && (!name[1] || g_ascii_isdigit(name[1]));
    if (g_str_has_prefix(name, "rv64")) {
        const char *letters = name + strlen("rv64");
        has_v = memchr(letters, 'v', strcspn(letters, "sxz")) != NULL;
    }
    return has_v ? LEAST_VECTOR_OF_V : 0;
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

/* The value of the last flag that begins with `prefix` after its dashes; "" if there is none. */
static const char *last_value(Words flags, const char *prefix)
{
    const char *value = "";
    FOR_EACH_WORD (flag, flags) {
        const char *bare = flag + strspn(flag, "-");
        if (g_str_has_prefix(bare, prefix))
            value = bare + strlen(prefix);
    }
    return value;
}

Isa isa_of_flags(Words flags)
{
    const char *triple = last_value(flags, "iree-llvmcpu-target-triple=");
    Isa isa = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(architectures); i++)
        if (g_str_has_prefix(triple, architectures[i].arch))
            isa.arch = architectures[i].arch;
    if (streq(isa.arch, "riscv64"))
        isa.vector_bits = isa_vector_bits(last_value(flags, "iree-llvmcpu-target-cpu-features="));
    return isa;
}

static Isa isa_of_elf(const char *bytes, size_t size)
{
    g_autoptr(ElfFile) elf = elf_read_bytes(bytes, size);
    if (!elf)
        return (Isa){0};
    Isa isa = {.arch = "an unknown CPU"};
    for (size_t i = 0; i < G_N_ELEMENTS(architectures); i++)
        if (elf->machine == architectures[i].machine)
            isa.arch = architectures[i].arch;
    if (elf->riscv_isa)
        isa.vector_bits = isa_vector_bits(elf->riscv_isa);
    return isa;
}

Isa isa_of_bytes(const char *bytes, size_t size)
{
    if (!size)
        return (Isa){0};
    const char *image = elf_find(bytes, size);
    if (image == bytes)
        return isa_of_elf(bytes, size);

    /* It is no program but a module, which holds an ELF image for each of its executables. */
    const char *end = bytes + size;
    Isa all = {0};
    while (image) {
        size_t left = (size_t)(end - image);
        Isa one = isa_of_elf(image, left);
        /* A module for several architectures chooses among them by itself. */
        if (all.arch && !streq(all.arch, one.arch))
            return (Isa){0};
        all.arch = one.arch;
        all.vector_bits = MAX(all.vector_bits, one.vector_bits);
        image = elf_find(image + 1, left - 1);
    }
    return all;
}

Isa isa_of_file(const char *path)
{
    g_autoptr(Mapping) file = mapping_open(path, NULL);
    return file ? isa_of_bytes(file->bytes, file->size) : (Isa){0};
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
