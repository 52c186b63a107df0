#include "targets/compile/flag_files.h"

#include "core/base/files.h"
#include "targets/compile/flag_kinds.h"
#include "targets/compile/path_search.h"
#include "targets/model/side_files.h"

struct FlagFiles {
    PathSearch *paths;
    GHashTable *given; /* the paths whose MLIR files were given */
};

FlagFiles *flag_files_new(void)
{
    FlagFiles *search = g_new(FlagFiles, 1);
    search->paths = path_search_new();
    search->given = text_set_new();
    return search;
}

void flag_files_free(FlagFiles *search)
{
    path_search_free(search->paths);
    g_hash_table_unref(search->given);
    g_free(search);
}

List *flag_files_named(FlagFiles *search, const Flag *flag)
{
    return path_search_find(search->paths, flag->value, flag_reads_files(flag));
}

static bool has_mlir_extension(const char *path)
{
    return g_str_has_suffix(path, ".mlir") || g_str_has_suffix(path, ".mlirbc");
}

List *flag_files_new_mlir(FlagFiles *search, const Flag *flag, const char *path)
{
    bool is_directory = g_file_test(path, G_FILE_TEST_IS_DIR);
    if (!is_directory && !flag_takes_mlir(flag) && !has_mlir_extension(path))
        return list_new();
    if (!g_hash_table_add(search->given, g_strdup(path)))
        return list_new();
    if (!is_directory)
        return list_of(WORDS(path));
    g_autoptr(List) names = directory_list(path, "");
    List *files = list_new();
    FOR_EACH (const char, name, names)
        if (has_mlir_extension(name))
            g_ptr_array_add(files, path_join(path, name));
    return files;
}

static void add_paths_of_flag(List *paths, FlagFiles *search, const Workspace *ws, const Flag *flag)
{
    g_autoptr(List) named = flag_files_named(search, flag);
    FOR_EACH (const char, path, named) {
        list_add(paths, path);
        g_autoptr(List) files = flag_files_new_mlir(search, flag, path);
        FOR_EACH (const char, file, files) {
            g_autoptr(List) objects = model_side_paths(ws, file, false);
            list_add_all(paths, list_words(objects));
        }
    }
}

List *flags_list_paths(const Workspace *ws, Words flags, Words own)
{
    g_autoptr(ParsedFlags) parsed = flags_parse(flags, NULL);
    if (!parsed)
        return list_new();
    List *paths = list_of(list_words(parsed->flag_files));
    g_autoptr(FlagFiles) search = flag_files_new();
    FOR_EACH (const Flag, flag, parsed->flags)
        if (!g_strv_contains(own, flag->text))
            add_paths_of_flag(paths, search, ws, flag);
    list_sort(paths);
    return paths;
}
