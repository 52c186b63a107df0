#include "core/base/elf.h"

#include <elf.h>
#include <fcntl.h>

#define MOST_SEGMENTS 32
#define MOST_TAGS 512

typedef struct {
    Fd fd;
    Elf64_Phdr segments[MOST_SEGMENTS];
    size_t count;
} Reader;

static size_t read_items(int fd, void *items, size_t size, size_t most, uint64_t offset)
{
    ssize_t count = offset > G_MAXINT64 ? 0 : pread(fd, items, size * most, (off_t)offset);
    return count > 0 ? (size_t)count / size : 0;
}

static char *string_at(const Reader *reader, uint64_t address)
{
    char text[8192] = {0};
    for (const Elf64_Phdr *segment = reader->segments; segment < reader->segments + reader->count;
         segment++)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            read_items(reader->fd, text, 1, sizeof text - 1,
                       address - segment->p_vaddr + segment->p_offset);
    return g_strdup(text);
}

static void read_dynamic(const Reader *reader, const Elf64_Phdr *segment, ElfFile *elf)
{
    Elf64_Dyn tags[MOST_TAGS];
    size_t count = read_items(reader->fd, tags, sizeof *tags,
                              MIN(MOST_TAGS, segment->p_filesz / sizeof *tags), segment->p_offset);
    uint64_t strings = 0;
    for (size_t i = 0; i < count; i++)
        if (tags[i].d_tag == DT_STRTAB)
            strings = tags[i].d_un.d_ptr;
    for (size_t i = 0; i < count; i++) {
        char **search = tags[i].d_tag == DT_RPATH     ? &elf->rpath
                        : tags[i].d_tag == DT_RUNPATH ? &elf->runpath
                                                      : NULL;
        if (tags[i].d_tag == DT_NEEDED)
            g_ptr_array_add(elf->libraries, string_at(reader, strings + tags[i].d_un.d_val));
        else if (search && !*search)
            *search = string_at(reader, strings + tags[i].d_un.d_val);
    }
}

ElfFile *elf_read(const char *path)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    Elf64_Ehdr header;
    if (!read_items(fd, &header, sizeof header, 1, 0) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB)
        return NULL;
    Reader reader = {fd};
    reader.count = read_items(fd, reader.segments, sizeof *reader.segments,
                              MIN(MOST_SEGMENTS, header.e_phnum), header.e_phoff);
    ElfFile *elf = g_new(ElfFile, 1);
    *elf = (ElfFile){header.e_machine, list_new()};
    for (size_t i = 0; i < reader.count; i++)
        if (reader.segments[i].p_type == PT_DYNAMIC)
            read_dynamic(&reader, &reader.segments[i], elf);
    return elf;
}

void elf_free(ElfFile *elf)
{
    g_ptr_array_unref(elf->libraries);
    g_free(elf->rpath);
    g_free(elf->runpath);
    g_free(elf);
}
