/* The file walker, the atomic writer and the ELF reader, on real files. */
#include "core/base/atomic_file.h"
#include "core/base/elf.h"
#include "core/base/mapping.h"
#include "core/base/walk.h"

#define PROGRAM "/bin/sh"

static char *scratch;

static void enter_empty_directory(const char *name)
{
    g_autofree char *path = path_join(scratch, name);
    g_assert_true(directory_make(path, NULL));
    g_assert_no_errno(chdir(path));
}

static void make_files(Words paths)
{
    FOR_EACH_WORD (path, paths)
        g_assert_true(file_replace(path, "old", 0600, NULL));
}

static WalkAction note_entry(const WalkEntry *entry, void *seen)
{
    static const char *const kinds[] = {
        [WALK_FILE] = "file",       [WALK_DIRECTORY] = "dir", [WALK_OTHER] = "other",
        [WALK_MISSING] = "missing", [WALK_LOOP] = "loop",     [WALK_UNLISTABLE] = "unlistable"};
    list_addf(seen, "%s %s", kinds[entry->kind], entry->name);
    if (streq(entry->base_name, "stop"))
        return WALK_STOP;
    return streq(entry->base_name, "skip") ? WALK_SKIP : WALK_CONTINUE;
}

static void note_if_empty(const WalkEntry *directory, void *seen)
{
    if (directory->is_empty)
        list_addf(seen, "empty %s", directory->name);
}

static void expect_walk(const char *top, Walk walk, const char *expected)
{
    g_autoptr(List) seen = list_new();
    walk.visit = note_entry;
    walk.leave = note_if_empty;
    walk.data = seen;
    bool finished = walk_tree(".", top, &walk);
    g_autofree char *text = list_join(seen, ", ");
    g_assert_cmpstr(text, ==, expected);
    g_assert_cmpint(finished, ==, !g_str_has_suffix(text, "stop"));
}

static void walks_in_order_and_prunes(void)
{
    enter_empty_directory("order");
    make_files(WORDS("a/10", "a/9", "a/skip/x", "b/stop", "b/z"));
    g_assert_true(directory_make("a/none", NULL));
    expect_walk("a", (Walk){0}, "dir a, file a/9, file a/10, dir a/none, empty a/none, dir a/skip");
    expect_walk("a", (Walk){.in_byte_order = true},
                "dir a, file a/10, file a/9, dir a/none, empty a/none, dir a/skip");
    expect_walk("b", (Walk){0}, "dir b, file b/stop");
    expect_walk("a", (Walk){.names_left = &(size_t){3}}, "dir a, unlistable a");
    expect_walk("c", (Walk){0}, "missing c");
}

static void follows_links_as_told(void)
{
    enter_empty_directory("links");
    make_files(WORDS("a/f"));
    g_assert_no_errno(symlink("a", "top"));
    g_assert_no_errno(symlink(".", "a/self"));
    g_assert_no_errno(symlink("nothing", "a/void"));
    expect_walk("top", (Walk){.links = FOLLOW_NO_LINKS}, "other top");
    expect_walk("top", (Walk){.links = FOLLOW_TOP_LINK},
                "dir top, file top/f, other top/self, other top/void");
    expect_walk("top", (Walk){.links = FOLLOW_ALL_LINKS},
                "dir top, file top/f, loop top/self, missing top/void");
}

static void expect_only_file(const char *name, const char *content)
{
    g_autoptr(List) names = directory_names(".");
    g_autofree char *all = list_join(names, " ");
    g_assert_cmpstr(all, ==, name);
    g_autofree char *found = file_read_value(name);
    g_assert_cmpstr(found, ==, content);
}

static void an_abandoned_file_leaves_nothing(void)
{
    enter_empty_directory("abandoned");
    make_files(WORDS("f", "left-by-a-killed-writer"));
    AtomicFile *file = atomic_file_open_via("f", "left-by-a-killed-writer", 0600, NULL);
    g_assert_true(atomic_file_write(file, "half", 4, NULL));
    atomic_file_free(file);
    expect_only_file("f", "old");
}

/* Gives the errno, or 0. */
static int put_new(const char *path, unsigned flags)
{
    g_autoptr(GString) content = g_string_new("new");
    g_autoptr(GError) error = NULL;
    return atomic_file_put(path, content, 0600, flags, &error) ? 0 : error->code;
}

static void replaces_unless_told_to_keep(void)
{
    enter_empty_directory("replaced");
    make_files(WORDS("f"));
    g_assert_cmpint(put_new("f", ATOMIC_KEEP_EXISTING), ==, 0);
    expect_only_file("f", "old");
    g_assert_cmpint(put_new("f", ATOMIC_UNSYNCED), ==, 0);
    expect_only_file("f", "new");
}

static void a_failed_commit_leaves_nothing(void)
{
    enter_empty_directory("failed");
    make_files(WORDS("directory/f"));
    g_assert_cmpint(put_new("directory", ATOMIC_UNSYNCED), ==, EISDIR);
    expect_only_file("directory", NULL);
}

/* The headers of a program, and what the loader reads, lie in its first pages. */
static void damage(GString *program)
{
    if (g_test_rand_bit())
        g_string_truncate(program, (size_t)g_test_rand_int_range(1, (int)program->len));
    int reach = g_test_rand_bit() ? (int)sizeof(Elf64_Ehdr) : 4096;
    for (int count = g_test_rand_int_range(0, 6); count > 0; count--)
        program->str[g_test_rand_int_range(0, MIN(reach, (int)program->len))] =
            (char)g_test_rand_int();
}

static void reads_a_programs_libraries(void)
{
    g_autoptr(ElfFile) program = elf_read(PROGRAM);
    g_assert_true(list_has(program->libraries, "libc.so.6"));
}

static void reads_a_header_alone(void)
{
    g_autoptr(ElfFile) intact = elf_read(PROGRAM);
    g_autoptr(GString) header = file_read_start(PROGRAM, sizeof(Elf64_Ehdr), NULL);
    g_autoptr(ElfFile) cut = elf_read_bytes(header->str, header->len);
    g_assert_cmpint(cut->machine, ==, intact->machine);
    g_assert_cmpuint(cut->entry, ==, intact->entry);
}

static void write_program(const GString *program)
{
    unlink("program");
    g_assert_true(file_create("program", program->str, program->len, 0600, NULL));
}

static void read_from_memory_and_disk(const GString *program)
{
    g_autofree char *exact = g_memdup2(program->str, program->len);
    g_autoptr(ElfFile) in_memory = elf_read_bytes(exact, program->len);
    write_program(program);
    g_autoptr(ElfFile) on_disk = elf_read("program");
    if (in_memory && on_disk)
        g_assert_cmpint(in_memory->machine, ==, on_disk->machine);
    bool was_read = in_memory || on_disk;
    bool begins_right = elf_find(exact, program->len) == exact;
    g_assert_cmpint(was_read, <=, begins_right);
}

static void reads_damaged_programs(void)
{
    enter_empty_directory("elf");
    g_autoptr(GString) whole = file_read(PROGRAM, 64 << 20, NULL);
    for (int round = 0; round < 1000; round++) {
        g_autoptr(GString) program = g_string_new_len(whole->str, (gssize)whole->len);
        damage(program);
        read_from_memory_and_disk(program);
    }
}

static void a_mapped_file_may_be_cut_short(void)
{
    enter_empty_directory("mapped");
    g_autofree char *text = g_strnfill(1 << 20, 'x');
    g_assert_true(file_create("model", text, strlen(text), 0600, NULL));
    g_autoptr(Mapping) cut = mapping_open("model", NULL);
    g_autoptr(Mapping) whole = mapping_open(PROGRAM, NULL);
    g_assert_cmpint(cut->bytes[0], ==, 'x');
    g_assert_true(mapping_check(cut, NULL));
    g_assert_cmpint(truncate("model", 0), ==, 0);
    g_assert_cmpint(cut->bytes[cut->size - 1], ==, 0);
    g_assert_false(mapping_check(cut, NULL));
    g_assert_true(mapping_check(whole, NULL));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    scratch = g_dir_make_tmp("merlinfs-XXXXXX", NULL);
    g_test_add_func("/walk/order", walks_in_order_and_prunes);
    g_test_add_func("/walk/links", follows_links_as_told);
    g_test_add_func("/atomic-file/abandoned", an_abandoned_file_leaves_nothing);
    g_test_add_func("/atomic-file/replaced", replaces_unless_told_to_keep);
    g_test_add_func("/atomic-file/failed", a_failed_commit_leaves_nothing);
    g_test_add_func("/mapping/cut", a_mapped_file_may_be_cut_short);
    g_test_add_func("/elf/libraries", reads_a_programs_libraries);
    g_test_add_func("/elf/header", reads_a_header_alone);
    g_test_add_func("/elf/damaged", reads_damaged_programs);
    int status = g_test_run();
    file_remove_tree(scratch, NULL);
    return status;
}
