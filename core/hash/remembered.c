#include "core/hash/remembered.h"

#include "core/base/system.h"

#define BUCKETS 8192
#define SLOTS_PER_BUCKET 8
#define RULES_VERSION 2 /* raise it if a slot that an earlier release filled may be wrong */

/* `check` is a hash of the slot, the rules and the boot. It rejects a torn slot, one of other
 * rules, and all from before a restart, when files may have lost data. */
typedef struct {
    FileStamp stamp;
    char hex[HASH_DIGITS];
    char check[24];
} Slot;

/* The newest slot comes first. With only one, two files of the same job could push each other out
 * on every run. */
typedef struct {
    Slot slots[SLOTS_PER_BUCKET];
} Bucket;

static Fd table = -1;
static void (*open_table)(void); /* until its first use */

void hash_remember_in(const char *path)
{
    if (table < 0)
        table = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

void hash_remember_later(void (*opener)(void))
{
    open_table = opener;
}

static bool has_table(void)
{
    void (*opener)(void) = open_table;
    open_table = NULL;
    if (opener)
        opener();
    return table >= 0;
}

static Slot make_slot(const FileStamp *stamp, const char *hex)
{
    Slot slot = {.stamp = *stamp};
    memcpy(slot.hex, hex, sizeof slot.hex);
    g_snprintf(slot.check, sizeof slot.check, "%d %s", RULES_VERSION, system_boot_id());
    Hash check = hash_bytes(&slot, sizeof slot);
    memcpy(slot.check, check.hex, sizeof slot.check);
    return slot;
}

/* Inode numbers are hashed, since filesystems give them out in runs that are a power of two apart.
 */
static off_t bucket_offset(const FileStamp *stamp)
{
    uint64_t file[] = {stamp->device, stamp->inode};
    Hash spread = hash_bytes(file, sizeof file);
    return hash_lock_byte(&spread) % BUCKETS * (off_t)sizeof(Bucket);
}

/* What lies past the table's end is empty. */
static Bucket read_bucket(off_t offset)
{
    Bucket bucket = {0};
    G_GNUC_UNUSED ssize_t size = pread(table, &bucket, sizeof bucket, offset);
    return bucket;
}

/* The file's own slot, else the oldest. */
static size_t slot_index(const Bucket *bucket, const FileStamp *stamp)
{
    for (size_t i = 0; i < SLOTS_PER_BUCKET; i++) {
        const FileStamp *stored = &bucket->slots[i].stamp;
        if (stored->device == stamp->device && stored->inode == stamp->inode)
            return i;
    }
    return SLOTS_PER_BUCKET - 1;
}

void remembered_add(const FileStamp *stamp, const Hash *hash)
{
    if (!has_table())
        return;
    off_t offset = bucket_offset(stamp);
    Bucket bucket = read_bucket(offset);
    memmove(&bucket.slots[1], &bucket.slots[0], slot_index(&bucket, stamp) * sizeof(Slot));
    bucket.slots[0] = make_slot(stamp, hash->hex);
    G_GNUC_UNUSED ssize_t size = pwrite(table, &bucket, sizeof bucket, offset);
}

bool remembered_find(const FileStamp *stamp, Hash *hash)
{
    if (!has_table())
        return false;
    Bucket bucket = read_bucket(bucket_offset(stamp));
    const Slot *stored = &bucket.slots[slot_index(&bucket, stamp)];
    Slot expected = make_slot(stamp, stored->hex);
    *hash = (Hash){0};
    memcpy(hash->hex, stored->hex, sizeof stored->hex);
    return memcmp(stored, &expected, sizeof expected) == 0;
}
