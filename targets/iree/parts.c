#include "targets/iree/parts.h"

#include "core/base/elf.h"
#include "targets/iree/loader.h"
#include "targets/iree/python.h"
#include "targets/iree/tool.h"

static const char *const understood_modules[] = {
    "iree.compiler.tools.import_onnx.__main__",
    "iree.compiler.tools.scripts.iree_compile.__main__",
    "iree.compiler.tools.scripts.ireec.__main__",
    NULL,
};

ToolParts *tool_parts_new(Inputs *inputs, const Workspace *ws, const char *role)
{
    ToolParts *parts = g_new(ToolParts, 1);
    *parts = (ToolParts){
        .inputs = inputs,
        .ws = ws,
        .role = role,
        .homes = list_new(),
        .seen = list_new(),
        .library_directories = list_new(),
        .libraries_found = list_new(),
        .libraries_missing = list_new(),
    };
    return parts;
}

/* A library that one file cannot find is no fault if another has found it, since the loader does
 * not look again for one that it already has. */
void tool_parts_finish(ToolParts *parts)
{
    FOR_EACH (const char, name, parts->libraries_missing)
        if (!list_has(parts->libraries_found, name))
            inputs_doubt(parts->inputs, "the %s's %s was not found", parts->role, name);
    g_ptr_array_unref(parts->homes);
    g_ptr_array_unref(parts->seen);
    g_ptr_array_unref(parts->library_directories);
    g_ptr_array_unref(parts->libraries_found);
    g_ptr_array_unref(parts->libraries_missing);
    g_free(parts);
}

/* A name that the key does not have yet: a second file of one name gets an apostrophe. */
static char *unused_name(const ToolParts *parts, const char *what)
{
    GString *name = g_string_new(NULL);
    g_string_printf(name, "the %s's %s", parts->role, what);
    while (json_object_get(parts->inputs->parts, name->str))
        g_string_append_c(name, '\'');
    return g_string_free(name, FALSE);
}

static void add_file(ToolParts *parts, const char *path)
{
    g_autofree char *base = g_path_get_basename(path);
    g_autofree char *name = unused_name(parts, base);
    inputs_add_path(parts->inputs, name, path);
}

/* Gives the real path, or NULL if the file was seen before or cannot be added. */
static char *first_visit(ToolParts *parts, const char *path)
{
    /* Most paths are real already, and realpath() costs a system call for each component. */
    if (list_has(parts->seen, path))
        return NULL;
    g_autofree char *real = realpath(path, NULL);
    if (real && list_has(parts->seen, real))
        return NULL;
    if (!real || !g_file_test(real, G_FILE_TEST_IS_REGULAR)) {
        inputs_doubt(parts->inputs, "the %s's %s was not found", parts->role, path);
        return NULL;
    }
    if (parts->seen->len >= MOST_TOOL_PARTS) {
        inputs_doubt(parts->inputs, "the %s has more than %d files", parts->role, MOST_TOOL_PARTS);
        return NULL;
    }
    list_add(parts->seen, real);
    return g_steal_pointer(&real);
}

static void add_library(ToolParts *parts, const char *path, const List *inherited_rpaths);

/* The distribution's libraries stay out of a key, unless they could hold a part of the compiler. */
static bool is_system_library(const char *path)
{
    FOR_EACH_WORD (word, WORDS("IREE", "LLVM", "MLIR", "lld"))
        if (strstr(path, word))
            return false;
    return g_str_has_prefix(path, "/lib") || g_str_has_prefix(path, "/usr/lib");
}

static void add_needed_library(ToolParts *parts, const char *name, const List *directories,
                               const List *rpaths)
{
    g_autofree char *in_directories = loader_find(name, directories);
    if (in_directories) {
        list_add(parts->libraries_found, name);
        add_library(parts, in_directories, rpaths);
        return;
    }
    if (list_has(parts->libraries_found, name))
        return;
    g_autoptr(List) registered = loader_find_registered(name);
    list_add(registered->len ? parts->libraries_found : parts->libraries_missing, name);
    FOR_EACH (const char, path, registered)
        if (!is_system_library(path))
            add_library(parts, path, rpaths);
}

/* The loader searches the RPATH of the file and of those that loaded it, then LD_LIBRARY_PATH, then
 * the RUNPATH. A file that has a RUNPATH uses no RPATH. */
static void add_needed_libraries(ToolParts *parts, const ElfFile *elf, const char *path,
                                 const List *inherited_rpaths)
{
    g_autofree char *origin = g_path_get_dirname(path);
    g_autofree char *variable = workspace_getenv(parts->ws, "LD_LIBRARY_PATH");
    bool is_known = true;

    g_autoptr(List) rpaths = list_new();
    if (!elf->runpath)
        is_known &= loader_add_directories(rpaths, elf->rpath, origin);
    list_add_all(rpaths, list_words(inherited_rpaths));

    g_autoptr(List) directories = list_new();
    if (!elf->runpath)
        list_add_all(directories, list_words(rpaths));
    is_known &= loader_add_directories(directories, variable, origin);
    is_known &= loader_add_directories(directories, elf->runpath, origin);
    if (!is_known)
        inputs_doubt(parts->inputs, "where %s finds its libraries cannot be told", path);

    list_add_all(parts->library_directories, list_words(directories));
    FOR_EACH (const char, name, elf->libraries)
        add_needed_library(parts, name, directories, rpaths);
}

static void add_library(ToolParts *parts, const char *path, const List *inherited_rpaths)
{
    g_autofree char *real = first_visit(parts, path);
    if (!real)
        return;
    add_file(parts, real);
    if (strstr(path, "/" COMPILER_LIBRARY))
        g_ptr_array_add(parts->homes, g_path_get_dirname(path));
    g_autoptr(ElfFile) elf = elf_read(real);
    if (elf)
        add_needed_libraries(parts, elf, path, inherited_rpaths);
}

void tool_parts_add_library(ToolParts *parts, const char *path)
{
    add_library(parts, path, NULL);
}

/* Which library opens a plugin is not known, so a bare name stands for every file that it may mean.
 */
static List *find_plugin(const ToolParts *parts, const char *name)
{
    bool is_bare = !strchr(name, '/');
    List *paths = is_bare ? loader_find_registered(name) : list_new();
    if (file_exists(name))
        list_add(paths, name);
    if (!is_bare)
        return paths;
    FOR_EACH (const char, directory, parts->library_directories) {
        g_autofree char *path = path_join(directory, name);
        if (file_exists(path))
            list_add(paths, path);
    }
    return paths;
}

void tool_parts_add_plugin(ToolParts *parts, const char *name)
{
    g_autoptr(List) paths = find_plugin(parts, name);
    if (!paths->len)
        inputs_doubt(parts->inputs, "the plugin %s was not found", name);
    FOR_EACH (const char, path, paths)
        tool_parts_add_library(parts, path);
}

/* Adds one part for many files, from a list of their hashes. */
static void add_listing(ToolParts *parts, const char *what, const GString *listing)
{
    g_autofree char *name = unused_name(parts, what);
    Hash hash = hash_text(listing->str);
    inputs_add_text(parts->inputs, name, hash.hex);
}

static void add_python_package(ToolParts *parts, const char *package, const char *version,
                               Json *sources)
{
    g_autoptr(GString) listing = g_string_new(version);
    const char *module = NULL;
    Json *path = NULL;
    json_object_foreach (sources, module, path) {
        Hash hash = inputs_hash_file(parts->inputs, json_string_value(path));
        g_string_append_printf(listing, "\n%s %s", hash.hex, module);
    }
    add_listing(parts, package, listing);
}

static void add_python_packages(ToolParts *parts, const Json *survey)
{
    const Json *versions = json_object_get(survey, "versions");
    const char *package = NULL;
    Json *sources = NULL;
    json_object_foreach (json_object_get(survey, "sources"), package, sources)
        if (!parts->is_portable || g_strv_contains(WORDS("iree", "onnx"), package))
            add_python_package(parts, package, json_get_text(versions, package), sources);
}

/* The interpreter, the native libraries that it loads, and the installers' records. */
static void add_python_install(ToolParts *parts, const Json *survey)
{
    g_autoptr(List) paths = json_to_list(json_object_get(survey, "others"));
    g_autoptr(GString) listing = g_string_new(NULL);
    FOR_EACH (const char, path, paths) {
        if (strstr(path, "/" COMPILER_LIBRARY)) {
            add_file(parts, path);
        } else if (!parts->is_portable) {
            Hash hash = inputs_hash_file(parts->inputs, path);
            g_string_append(listing, hash.hex);
        }
    }
    if (!parts->is_portable)
        add_listing(parts, "set of installed packages", listing);
}

/* Gives the program that the launcher goes on to execute, or NULL. */
static char *add_python_launcher(ToolParts *parts, const char *path, const Script *launcher)
{
    /* A launcher holds the path of its install, which differs from machine to machine. */
    if (!parts->is_portable)
        add_file(parts, path);
    if (!g_strv_contains(understood_modules, launcher->module)) {
        inputs_doubt(parts->inputs, "%s runs %s, and what that reads cannot be told", path,
                     launcher->module);
        return NULL;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(Json) survey = python_survey(parts->ws, path, launcher, &error);
    if (!survey) {
        inputs_doubt(parts->inputs, "the Python packages of %s were not found: %s", path,
                     error->message);
        return NULL;
    }
    add_python_packages(parts, survey);
    add_python_install(parts, survey);
    return g_strdup(json_get_text(survey, "program"));
}

/* Gives the program that the script goes on to execute, or NULL. */
static char *add_script(ToolParts *parts, const char *path)
{
    g_autoptr(Script) script = script_read(path);
    if (script->module)
        return add_python_launcher(parts, path, script);
    add_file(parts, path);
    if (!script->program) {
        inputs_doubt(parts->inputs,
                     "%s is a script, and what its line %d does cannot be told; name the program "
                     "itself, and give it flags from the target's file",
                     path, script->unknown_line);
        return NULL;
    }
    g_autofree char *startup_file = workspace_getenv(parts->ws, "BASH_ENV");
    if (script->is_for_bash && startup_file) {
        inputs_doubt(parts->inputs, "%s is a script, and what $BASH_ENV does to it cannot be told",
                     path);
        return NULL;
    }
    return g_strdup(script->program);
}

static void add_program(ToolParts *parts, const char *path, bool is_the_tool)
{
    g_autofree char *real = first_visit(parts, path);
    if (!real)
        return;
    g_autoptr(ElfFile) elf = elf_read(real);
    if (!elf) {
        g_autofree char *next = add_script(parts, real);
        if (next)
            add_program(parts, next, is_the_tool);
        return;
    }
    add_file(parts, real);
    if (is_the_tool)
        g_ptr_array_add(parts->homes, g_path_get_dirname(real));
    add_needed_libraries(parts, elf, real, NULL);
}

void tool_parts_add_tool(ToolParts *parts, const char *path)
{
    add_program(parts, path, true);
}

void tool_parts_add_program(ToolParts *parts, const char *path)
{
    add_program(parts, path, false);
}
