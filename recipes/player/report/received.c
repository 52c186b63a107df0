#include "recipes/player/report/received.h"

#include "recipes/player/program/image.h"

#define MOST_NUMBERS (1 << 20)
#define MOST_BYTES ((size_t)4 << 30) /* of all data together */

typedef struct {
    uint64_t hash;
    GBytes *bytes; /* NULL unless they have that hash */
} Hashed;

struct Received {
    GHashTable *hashed; /* by number */
    size_t kept;        /* bytes in those */

    /* A player sends one thing at a time. */
    uint32_t number;
    uint8_t *bytes;
    size_t length;
    size_t room;
};

static void hashed_free(void *item)
{
    Hashed *hashed = item;
    g_bytes_unref(hashed->bytes);
    g_free(hashed);
}

Received *received_new(void)
{
    Received *received = g_new0(Received, 1);
    received->hashed = g_hash_table_new_full(NULL, NULL, NULL, hashed_free);
    return received;
}

void received_free(Received *received)
{
    g_hash_table_unref(received->hashed);
    g_free(received->bytes);
    g_free(received);
}

static Hashed *find(const Received *received, uint32_t number)
{
    return g_hash_table_lookup(received->hashed, GUINT_TO_POINTER(number));
}

static bool make_room(Received *received, size_t length)
{
    if (received->kept + length > MOST_BYTES)
        return false;
    if (length <= received->room)
        return true;
    size_t room = MIN(2 * length, MOST_BYTES);
    uint8_t *bytes = g_try_realloc(received->bytes, room);
    if (!bytes)
        return false;
    received->bytes = bytes;
    received->room = room;
    return true;
}

/* What finds no room is left out, and the hash then shows that. */
void received_add_data(Received *received, uint32_t number, const uint8_t *bytes, size_t length)
{
    if (number != received->number)
        received->length = 0;
    received->number = number;
    if (!length || find(received, number) || !make_room(received, received->length + length))
        return;
    memcpy(received->bytes + received->length, bytes, length);
    received->length += length;
}

static GBytes *take_data(Received *received, uint32_t number)
{
    size_t length = number == received->number ? received->length : 0;
    void *bytes = g_realloc(g_steal_pointer(&received->bytes), MAX(length, 1));
    received->length = 0;
    received->room = 0;
    return g_bytes_new_take(bytes, length);
}

void received_add_hash(Received *received, uint32_t number, uint64_t hash)
{
    g_autoptr(GBytes) bytes = take_data(received, number);
    if (find(received, number) || g_hash_table_size(received->hashed) == MOST_NUMBERS)
        return;
    Hashed *hashed = g_new0(Hashed, 1);
    hashed->hash = hash;
    g_hash_table_insert(received->hashed, GUINT_TO_POINTER(number), hashed);
    received_offer(received, number, bytes);
}

void received_offer(Received *received, uint32_t number, GBytes *bytes)
{
    Hashed *hashed = find(received, number);
    size_t length = 0;
    const uint8_t *data = g_bytes_get_data(bytes, &length);
    if (!hashed || hashed->bytes || image_hash(data, length) != hashed->hash)
        return;
    hashed->bytes = g_bytes_ref(bytes);
    received->kept += length;
}

GBytes *received_data(const Received *received, uint32_t number)
{
    const Hashed *hashed = find(received, number);
    return hashed && hashed->bytes ? g_bytes_ref(hashed->bytes) : NULL;
}

bool received_hash(const Received *received, uint32_t number, uint64_t *hash)
{
    const Hashed *hashed = find(received, number);
    if (hashed)
        *hash = hashed->hash;
    return hashed != NULL;
}
