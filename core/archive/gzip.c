#include "core/archive/gzip.h"

#include "core/base/files.h"
#include "core/base/machine.h"

#include <zlib.h>

#define LEVEL 6
#define MEMORY_LEVEL 8
#define WINDOW (32 << 10)
#define BLOCK (1 << 20)
#define SAMPLE (2 * WINDOW)
#define MOST_BLOCKS 32

typedef struct {
    GThread *thread; /* while it is being deflated */
    bool is_last;
    uInt known, size, deflated; /* bytes of the window, the input and the output */
    uLong crc;
    Bytef window[WINDOW], input[BLOCK], output[BLOCK + BLOCK / 8];
} Block;

struct Gzip {
    int fd;
    Block *blocks; /* a ring, written out in order */
    size_t count, started;
    uLong crc;
    uint64_t size;
};

static bool uses_all_bytes_evenly(const Block *block)
{
    uInt counts[256] = {0}, most = 0;
    for (uInt i = 0; i < block->size; i++)
        counts[block->input[i]]++;
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        most = MAX(most, counts[i]);
    return most < block->size / 230;
}

/* Data that is compressed already is only stored: deflating it takes long and gains nothing. */
static void *deflate_block(void *data)
{
    Block *block = data;
    z_stream stream = {.next_in = block->input,
                       .avail_in = MIN(block->size, SAMPLE),
                       .next_out = block->output,
                       .avail_out = sizeof block->output};
    if (deflateInit2(&stream, LEVEL, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY))
        g_error("out of memory");
    deflateSetDictionary(&stream, block->window, block->known);
    deflate(&stream, Z_BLOCK);
    if (stream.total_out >= SAMPLE && uses_all_bytes_evenly(block))
        deflateParams(&stream, Z_NO_COMPRESSION, Z_DEFAULT_STRATEGY);
    stream.avail_in = block->size - MIN(block->size, SAMPLE);
    deflate(&stream, block->is_last ? Z_FINISH : Z_SYNC_FLUSH);
    block->deflated = (uInt)stream.total_out;
    block->crc = crc32(0, block->input, block->size);
    deflateEnd(&stream);
    return NULL;
}

static bool write_block(Gzip *gzip, Block *block)
{
    static const char header[] = {0x1f, (char)0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3};
    if (!block->thread)
        return true;
    g_thread_join(g_steal_pointer(&block->thread));
    bool is_first = !gzip->size;
    gzip->crc = crc32_combine(gzip->crc, block->crc, block->size);
    gzip->size += block->size;
    return (!is_first || fd_write(gzip->fd, header, sizeof header)) &&
           fd_write(gzip->fd, block->output, block->deflated);
}

static Block *block_at(const Gzip *gzip, size_t ahead)
{
    return &gzip->blocks[(gzip->started + ahead) % gzip->count];
}

static bool start_full_block(Gzip *gzip)
{
    Block *full = block_at(gzip, 0), *next = block_at(gzip, 1);
    full->thread = g_thread_new("deflate", deflate_block, full);
    gzip->started++;
    if (!write_block(gzip, next))
        return false;
    memcpy(next->window, full->input + BLOCK - WINDOW, WINDOW);
    next->known = WINDOW;
    next->size = 0;
    return true;
}

Gzip *gzip_new(int fd)
{
    size_t count = (size_t)MIN(2 * machine_cores() + 1, MOST_BLOCKS);
    return g_memdup2(&(Gzip){fd, g_new0(Block, count), count}, sizeof(Gzip));
}

bool gzip_write(Gzip *gzip, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        Block *block = block_at(gzip, 0);
        size_t piece = MIN(size - done, BLOCK - block->size);
        memcpy(block->input + block->size, (const char *)bytes + done, piece);
        block->size += piece;
        done += piece;
        if (block->size == BLOCK && !start_full_block(gzip))
            return false;
    }
    return true;
}

bool gzip_finish(Gzip *gzip)
{
    Block *last = block_at(gzip, 0);
    last->is_last = true;
    last->thread = g_thread_new("deflate", deflate_block, last);
    for (size_t ahead = 1; ahead <= gzip->count; ahead++)
        if (!write_block(gzip, block_at(gzip, ahead)))
            return false;
    uint32_t trailer[] = {GUINT32_TO_LE(gzip->crc), GUINT32_TO_LE(gzip->size)};
    return fd_write(gzip->fd, trailer, sizeof trailer);
}

void gzip_free(Gzip *gzip)
{
    for (size_t i = 0; i < gzip->count; i++)
        if (gzip->blocks[i].thread)
            g_thread_join(gzip->blocks[i].thread);
    g_free(gzip->blocks);
    g_free(gzip);
}
