/* Finds a player among the embedded files, and writes it with a new last segment. */
#include "core/base/atomic_file.h"
#include "core/base/embedded.h"
#include "recipes/player/parts.h"

#include <elf.h>

#define LARGEST_PAGE 65536
#define WIDEST_BEAT 64 /* FireSim's loader can lose the bytes of a last beat that is not whole */

/* The file being written, and where an address lies in it. */
typedef struct {
    AtomicFile *file;
    Elf64_Phdr segment;
} Writer;

static Elf64_Phdr read_segment(const Player *player, size_t offset)
{
    Elf64_Phdr segment;
    memcpy(&segment, player->bytes + offset, sizeof segment);
    return segment;
}

bool player_find(Platform platform, const char *arch, Player *player, GError **error)
{
    bool is_bare = platform == PLATFORM_BARE_METAL;
    g_autofree char *path =
        g_strdup_printf("recipes/player/program/%s_%s.elf", is_bare ? "bare" : "linux", arch);
    const Embedded *file = embedded_file(path);
    if (!file && is_bare)
        return fail(error, ENOTSUP,
                    "the code is for %s, and only RISC-V code runs on bare metal; compile the "
                    "model for a RISC-V target",
                    arch);
    if (!file)
        return fail(error, ENOTSUP,
                    "the code is for %s, and this merlinfs has players only for RISC-V and for its "
                    "own machine; pack it on a machine of that kind",
                    arch);

    Elf64_Ehdr header;
    memcpy(&header, file->text, sizeof header);
    *player = (Player){.bytes = file->text, .size = file->size, .start = UINT64_MAX};
    for (size_t i = 0; i < header.e_phnum; i++) {
        size_t offset = header.e_phoff + i * sizeof(Elf64_Phdr);
        Elf64_Phdr segment = read_segment(player, offset);
        if (segment.p_type != PT_LOAD)
            continue;
        player->start = MIN(player->start, segment.p_vaddr);
        player->placeholder = offset;
        player->image = segment.p_vaddr;
    }
    return true;
}

/* What is never written reads as zeros. */
static bool write_at(AtomicFile *file, uint64_t offset, const void *data, size_t size,
                     GError **error)
{
    if (lseek(file->fd, (off_t)offset, SEEK_SET) < 0)
        return fail_errno(error, "cannot write %s", file->path);
    return atomic_file_write(file, data, size, error);
}

static bool store(const Writer *writer, Address address, const void *data, size_t size,
                  GError **error)
{
    uint64_t offset = writer->segment.p_offset + (address - writer->segment.p_vaddr);
    return write_at(writer->file, offset, data, size, error);
}

static bool store_bytes(const Writer *writer, Address address, GBytes *bytes, GError **error)
{
    return store(writer, address, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), error);
}

static bool store_code(const Writer *writer, const Layout *layout, GError **error)
{
    FOR_EACH (const Executable, executable, layout->executables) {
        Address address = layout_executable(layout, executable);
        g_autoptr(GBytes) code =
            executable_place(stand_in_for(layout->stand_ins, executable), address);
        if (!store_bytes(writer, address, code, error))
            return false;
    }
    return true;
}

static bool store_blocks(const Writer *writer, const Layout *layout, GError **error)
{
    FOR_EACH (const Block, block, layout->stored_blocks)
        for (guint i = 0; i < block->pieces->len; i++) {
            const Piece *piece = &g_array_index(block->pieces, Piece, i);
            Address address = layout_block(layout, block) + piece->offset;
            if (!store_bytes(writer, address, piece->bytes, error))
                return false;
        }
    return true;
}

bool player_write(const Player *player, const Segment *segment, const char *path, GError **error)
{
    g_autoptr(AtomicFile) file = atomic_file_open(path, 0777, error);
    if (!file)
        return false;
    uint64_t alignment = player->image % LARGEST_PAGE ? PAGE : LARGEST_PAGE;
    static const char padding[WIDEST_BEAT];
    Address head_end = segment->head_address + segment->head->len;
    Address file_end = round_up(head_end, WIDEST_BEAT);
    Elf64_Phdr header = {
        .p_type = PT_LOAD,
        .p_flags = PF_R | PF_W | PF_X,
        .p_offset = round_up(player->size, alignment),
        .p_vaddr = player->image,
        .p_paddr = player->image,
        .p_filesz = file_end - player->image,
        .p_memsz = MAX(segment->end, file_end) - player->image,
        .p_align = alignment,
    };
    Writer writer = {.file = file, .segment = header};
    return write_at(file, 0, player->bytes, player->size, error) &&
           write_at(file, player->placeholder, &header, sizeof header, error) &&
           store(&writer, player->image, segment->actions->str, segment->actions->len, error) &&
           store_code(&writer, segment->layout, error) &&
           store_blocks(&writer, segment->layout, error) &&
           store(&writer, segment->head_address, segment->head->str, segment->head->len, error) &&
           store(&writer, head_end, padding, file_end - head_end, error) &&
           atomic_file_commit(file, ATOMIC_UNSYNCED, error);
}

bool pack_has_player(const char *arch)
{
    Player player;
    return player_find(PLATFORM_LINUX, arch, &player, NULL);
}
