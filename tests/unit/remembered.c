/* The table of remembered hashes. */
#include "core/hash/remembered.h"

#define FILES 4000
#define FILES_PER_DIRECTORY 100
#define EXT4_GROUP_INODES (16 * 8192) /* how far apart it puts the inodes of two directories */

static FileStamp stamp_of(uint64_t file, int64_t edit)
{
    uint64_t directory = file / FILES_PER_DIRECTORY;
    uint64_t inode = directory * EXT4_GROUP_INODES + file % FILES_PER_DIRECTORY;
    return (FileStamp){.device = 1, .inode = inode, .modified = edit, .changed = edit};
}

static void add(FileStamp stamp)
{
    Hash hash = hash_bytes(&stamp, sizeof stamp);
    remembered_add(&stamp, &hash);
}

static bool is_remembered(FileStamp stamp)
{
    Hash found;
    if (!remembered_find(&stamp, &found))
        return false;
    Hash added = hash_bytes(&stamp, sizeof stamp);
    g_assert_cmpstr(found.hex, ==, added.hex);
    return true;
}

static void keeps_the_latest_hash_of_every_file(void)
{
    const int64_t last_edit = 10;
    for (uint64_t file = 0; file < FILES; file++)
        for (int64_t edit = 1; edit <= last_edit; edit++)
            add(stamp_of(file, edit));
    for (uint64_t file = 0; file < FILES; file++) {
        g_assert_true(is_remembered(stamp_of(file, last_edit)));
        g_assert_false(is_remembered(stamp_of(file, last_edit - 1)));
        g_assert_false(is_remembered(stamp_of(FILES + file, last_edit)));
    }
}

static void a_full_table_forgets_the_oldest(void)
{
    const uint64_t many = 200000;
    for (uint64_t file = 0; file < many; file++)
        add(stamp_of(file, 1));
    g_assert_false(is_remembered(stamp_of(0, 1)));
    for (uint64_t file = many - FILES; file < many; file++)
        g_assert_true(is_remembered(stamp_of(file, 1)));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_autofree char *scratch = g_dir_make_tmp("merlinfs-XXXXXX", NULL);
    g_autofree char *table = path_join(scratch, "stamps");
    hash_remember_in(table);
    g_test_add_func("/remembered/latest", keeps_the_latest_hash_of_every_file);
    g_test_add_func("/remembered/full", a_full_table_forgets_the_oldest);
    int status = g_test_run();
    file_remove_tree(scratch, NULL);
    return status;
}
