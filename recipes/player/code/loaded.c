#include "recipes/player/code/loaded.h"

#include <elf.h>

#define LARGEST_CODE_MIB 256
#define MOST_SEGMENTS 64
#define STRICTEST_ALIGNMENT 65536 /* that linkers give segments, for the sake of large pages */
#define LONGEST_SYMBOL 200
#define DT_RELATIVE_BITMAP 36 /* DT_RELR, which older C libraries do not name */

static const struct {
    int machine;
    uint32_t relative;
} relocation_types[] = {
    {EM_X86_64, R_X86_64_RELATIVE}, {EM_AARCH64, R_AARCH64_RELATIVE}, {EM_RISCV, R_RISCV_RELATIVE}};

static const struct {
    int64_t tag;
    const char *meaning;
} refused_tags[] = {
    {DT_INIT, "initialisers"},
    {DT_INIT_ARRAYSZ, "initialisers"},
    {DT_PREINIT_ARRAYSZ, "initialisers"},
    {DT_RELSZ, "relocations without addends"},
    {DT_RELATIVE_BITMAP, "packed relocations"},
};

/* The values of the dynamic section's standard tags; 0 for one that is absent. */
typedef struct {
    uint64_t of[DT_RELATIVE_BITMAP + 1];
} Tags;

static uint32_t relative_type(int machine)
{
    for (size_t i = 0; i < G_N_ELEMENTS(relocation_types); i++)
        if (relocation_types[i].machine == machine)
            return relocation_types[i].relative;
    return 0;
}

static bool read_header(Span elf, Elf64_Ehdr *header, GError **error)
{
    if (!span_copy(elf, 0, header, sizeof *header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return fail_damaged_code(error, "it is no ELF file");
    if (header->e_ident[EI_CLASS] == ELFCLASS32)
        return fail_unplayable_code(error, "is for a 32-bit CPU");
    if (header->e_ident[EI_DATA] == ELFDATA2MSB)
        return fail_unplayable_code(error, "is for a big-endian CPU");
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_type != ET_DYN)
        return fail_damaged_code(error, "it is no shared object");
    if (!relative_type(header->e_machine))
        return fail_unplayable_code(error, "is for the CPU that ELF numbers %d", header->e_machine);
    if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > MOST_SEGMENTS ||
        !span_has(elf, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)))
        return fail_damaged_code(error, "its table of segments is cut short");
    return true;
}

static bool load_segment(Loaded *loaded, Span elf, const Elf64_Phdr *segment, GError **error)
{
    uint64_t start = loaded->memory->len;
    Span room = {.size = (uint64_t)LARGEST_CODE_MIB << 20};
    if (!span_has(elf, segment->p_offset, segment->p_filesz) ||
        segment->p_filesz > segment->p_memsz)
        return fail_damaged_code(error, "a segment is cut short");
    if (segment->p_vaddr < start || segment->p_vaddr - start > 2 * STRICTEST_ALIGNMENT)
        return fail_damaged_code(error, "a segment is out of place");
    if (!span_has(room, segment->p_vaddr, segment->p_memsz))
        return fail_unplayable_code(error, "takes more than %d MiB", LARGEST_CODE_MIB);
    if (segment->p_memsz == 0)
        return true;
    if (segment->p_flags & PF_X) {
        if (loaded->code_end)
            return fail_unplayable_code(error, "has several executable segments");
        loaded->code_start = segment->p_vaddr;
        loaded->code_end = segment->p_vaddr + segment->p_filesz;
    }
    g_byte_array_set_size(loaded->memory, (guint)(segment->p_vaddr + segment->p_memsz));
    memset(loaded->memory->data + start, 0, loaded->memory->len - start);
    memcpy(loaded->memory->data + segment->p_vaddr, elf.data + segment->p_offset,
           segment->p_filesz);
    return true;
}

static bool read_tags(Span elf, const Elf64_Phdr *segment, Tags *tags, GError **error)
{
    if (!span_has(elf, segment->p_offset, segment->p_filesz))
        return fail_damaged_code(error, "its dynamic section is cut short");
    Span section = {.data = elf.data + segment->p_offset, .size = segment->p_filesz};
    Elf64_Dyn tag;
    for (uint64_t at = 0; span_copy(section, at, &tag, sizeof tag) && tag.d_tag; at += sizeof tag)
        if ((uint64_t)tag.d_tag < G_N_ELEMENTS(tags->of))
            tags->of[tag.d_tag] = tag.d_un.d_val;
    return true;
}

static bool read_segments(Loaded *loaded, Span elf, const Elf64_Ehdr *header, Tags *tags,
                          GError **error)
{
    for (unsigned i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        span_copy(elf, header->e_phoff + i * sizeof segment, &segment, sizeof segment);
        if (segment.p_type == PT_TLS)
            return fail_unplayable_code(error, "has thread-local storage");
        if (segment.p_type == PT_LOAD && !load_segment(loaded, elf, &segment, error))
            return false;
        if (segment.p_type == PT_DYNAMIC && !read_tags(elf, &segment, tags, error))
            return false;
    }
    return true;
}

static char *printable_name(const Loaded *loaded, const Tags *tags, uint64_t offset)
{
    g_autofree char *name =
        span_text(loaded_span(loaded), tags->of[DT_STRTAB] + offset, LONGEST_SYMBOL);
    return g_strescape(name ? name : "a nameless symbol", NULL);
}

static bool refuse_relocation(const Loaded *loaded, const Tags *tags, const Elf64_Rela *relocation,
                              GError **error)
{
    Elf64_Sym symbol;
    uint64_t index = ELF64_R_SYM(relocation->r_info);
    span_copy(loaded_span(loaded), tags->of[DT_SYMTAB] + index * sizeof symbol, &symbol,
              sizeof symbol);
    if (index == 0 || symbol.st_shndx != SHN_UNDEF)
        return fail_unplayable_code(error, "has a relocation of type %u",
                                    (unsigned)ELF64_R_TYPE(relocation->r_info));
    g_autofree char *name = printable_name(loaded, tags, symbol.st_name);
    return fail_unplayable_code(error, "imports %s", name);
}

static bool relocate(Loaded *loaded, const Tags *tags, uint64_t table, uint64_t size,
                     GError **error)
{
    Span memory = loaded_span(loaded);
    Elf64_Rela relocation;
    if (!span_has(memory, table, size) || size % sizeof relocation != 0)
        return fail_damaged_code(error, "its relocations are cut short");
    for (uint64_t at = table; at < table + size; at += sizeof relocation) {
        span_copy(memory, at, &relocation, sizeof relocation);
        if (ELF64_R_TYPE(relocation.r_info) != relative_type(loaded->machine))
            return refuse_relocation(loaded, tags, &relocation, error);
        if (!span_has(memory, relocation.r_offset, POINTER_SIZE))
            return fail_damaged_code(error, "a relocation lies outside it");
        memcpy(loaded->memory->data + relocation.r_offset, &relocation.r_addend, POINTER_SIZE);
        g_array_append_val(loaded->pointers, relocation.r_offset);
    }
    return true;
}

static bool check_tags(const Loaded *loaded, const Tags *tags, GError **error)
{
    if (tags->of[DT_NEEDED]) {
        g_autofree char *name = printable_name(loaded, tags, tags->of[DT_NEEDED]);
        return fail_unplayable_code(error, "needs the library %s", name);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(refused_tags); i++)
        if (tags->of[refused_tags[i].tag])
            return fail_unplayable_code(error, "has %s", refused_tags[i].meaning);
    return true;
}

static int compare_addresses(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

Loaded *loaded_read(Span elf, GError **error)
{
    Elf64_Ehdr header;
    if (!read_header(elf, &header, error))
        return NULL;
    g_autoptr(Loaded) loaded = g_new(Loaded, 1);
    *loaded = (Loaded){.machine = header.e_machine,
                       .memory = g_byte_array_new(),
                       .pointers = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
                       .truncations = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    Tags tags = {0};
    if (!read_segments(loaded, elf, &header, &tags, error) || !check_tags(loaded, &tags, error) ||
        !relocate(loaded, &tags, tags.of[DT_RELA], tags.of[DT_RELASZ], error) ||
        !relocate(loaded, &tags, tags.of[DT_JMPREL], tags.of[DT_PLTRELSZ], error))
        return NULL;
    g_array_sort(loaded->pointers, compare_addresses);
    return g_steal_pointer(&loaded);
}

void loaded_free(Loaded *loaded)
{
    g_byte_array_unref(loaded->memory);
    g_array_unref(loaded->pointers);
    g_array_unref(loaded->truncations);
    g_free(loaded);
}

uint64_t loaded_follow(const Loaded *loaded, uint64_t address)
{
    if (!g_array_binary_search(loaded->pointers, &address, compare_addresses, NULL))
        return 0;
    uint64_t target = span_number(loaded_span(loaded), address, POINTER_SIZE);
    return target < loaded->memory->len ? target : 0;
}
