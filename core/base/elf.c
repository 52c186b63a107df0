#include "core/base/elf.h"

#include "core/base/files.h"

#include <gelf.h>

#define IMAGE_START ELFMAG "\2\1\1" /* 64 bits, little-endian, version 1 */
#define LONGEST_STRING 8191
#define MOST_TAGS 512
#define LARGEST_ATTRIBUTES 65536

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

typedef struct {
    Elf *elf;
    size_t size; /* of the file */
    GArray *segments;
} Image;

/* Up to `size` bytes, as far as the file has them; NULL if it has none. They last as long as the
 * image, and may be unaligned. */
static const Elf_Data *bytes_at(const Image *image, uint64_t offset, uint64_t size)
{
    if (offset >= image->size || size == 0)
        return NULL;
    size = MIN(size, image->size - offset);
    return elf_getdata_rawchunk(image->elf, (int64_t)offset, size, ELF_T_BYTE);
}

static char *string_at(const Image *image, uint64_t address)
{
    for (guint i = 0; i < image->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(image->segments, GElf_Phdr, i);
        uint64_t within = address - segment->p_vaddr;
        if (segment->p_type != PT_LOAD || within >= segment->p_filesz)
            continue;
        const Elf_Data *text = bytes_at(image, segment->p_offset + within, LONGEST_STRING);
        if (text)
            return g_strndup(text->d_buf, text->d_size);
    }
    return g_strdup("");
}

/* This goes by segments, as the loader does: a program may have been stripped of its sections. */
static void read_dynamic(const Image *image, const GElf_Phdr *segment, ElfFile *file)
{
    GElf_Dyn tags[MOST_TAGS];
    const Elf_Data *data = bytes_at(image, segment->p_offset, MIN(segment->p_filesz, sizeof tags));
    if (!data)
        return;
    memcpy(tags, data->d_buf, data->d_size);
    size_t count = data->d_size / sizeof *tags;
    uint64_t strings = 0;
    for (size_t i = 0; i < count; i++)
        if (tags[i].d_tag == DT_STRTAB)
            strings = tags[i].d_un.d_ptr;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = strings + tags[i].d_un.d_val;
        if (tags[i].d_tag == DT_NEEDED)
            g_ptr_array_add(file->libraries, string_at(image, address));
        else if (tags[i].d_tag == DT_RPATH && !file->rpath)
            file->rpath = string_at(image, address);
        else if (tags[i].d_tag == DT_RUNPATH && !file->runpath)
            file->runpath = string_at(image, address);
    }
}

/* libelf does not parse attributes. The ISA is the one string among them that begins with rv64. */
static char *read_riscv_isa(const Image *image)
{
    size_t count = 0;
    elf_getshdrnum(image->elf, &count);
    for (size_t i = 0; i < count; i++) {
        GElf_Shdr section;
        if (!gelf_getshdr(elf_getscn(image->elf, i), &section) ||
            section.sh_type != SHT_RISCV_ATTRIBUTES)
            continue;
        const Elf_Data *data =
            bytes_at(image, section.sh_offset, MIN(section.sh_size, LARGEST_ATTRIBUTES));
        if (!data)
            continue;
        const char *start = data->d_buf;
        const char *isa = memmem(start, data->d_size, "rv64", strlen("rv64"));
        return isa ? g_strndup(isa, data->d_size - (size_t)(isa - start)) : NULL;
    }
    return NULL;
}

static GArray *read_segments(Elf *elf)
{
    GArray *segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        g_array_append_val(segments, segment);
    return segments;
}

static uint64_t end_of_loaded(const GArray *segments)
{
    uint64_t end = 0;
    for (guint i = 0; i < segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(segments, GElf_Phdr, i);
        if (segment->p_type == PT_LOAD)
            end = MAX(end, segment->p_offset + segment->p_filesz);
    }
    return end;
}

/* `elf` may be NULL, which libelf's functions pass on. */
static ElfFile *describe(Elf *elf, size_t size)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB)
        return NULL;
    ElfFile *file = g_new(ElfFile, 1);
    *file = (ElfFile){.machine = header.e_machine,
                      .type = header.e_type,
                      .entry = header.e_entry,
                      .libraries = list_new()};
    g_autoptr(GArray) segments = read_segments(elf);
    Image image = {.elf = elf, .size = size, .segments = segments};
    for (guint i = 0; i < segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(segments, GElf_Phdr, i);
        if (segment->p_type == PT_DYNAMIC) {
            read_dynamic(&image, segment, file);
            break;
        }
    }
    file->loaded_size = MIN(end_of_loaded(segments), size);
    if (file->machine == EM_RISCV)
        file->riscv_isa = read_riscv_isa(&image);
    return file;
}

ElfFile *elf_read(const char *path)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0 || !S_ISREG(info.st_mode))
        return NULL;
    elf_version(EV_CURRENT);
    /* A mapping would raise SIGBUS if a linker truncated the file meanwhile. */
    g_autoptr(Elf) elf = elf_begin(fd, ELF_C_READ, NULL);
    return describe(elf, (size_t)info.st_size);
}

ElfFile *elf_read_bytes(const char *bytes, size_t size)
{
    elf_version(EV_CURRENT);
    g_autoptr(Elf) elf = elf_memory((char *)bytes, size); /* which only reads them */
    return describe(elf, size);
}

void elf_free(ElfFile *elf)
{
    g_ptr_array_unref(elf->libraries);
    g_free(elf->rpath);
    g_free(elf->runpath);
    g_free(elf->riscv_isa);
    g_free(elf);
}

const char *elf_find(const char *bytes, size_t size)
{
    return size ? memmem(bytes, size, IMAGE_START, strlen(IMAGE_START)) : NULL;
}

bool elf_has_magic(const char *path)
{
    g_autoptr(GString) start = file_read_start(path, SELFMAG, NULL);
    return start && streq(start->str, ELFMAG);
}
