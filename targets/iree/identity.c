#include "targets/iree/identity.h"

#include "core/base/elf.h"
#include "core/store/cache.h"
#include "core/store/objects.h"

#define COMPILER_LIBRARY "libIREECompiler.so"
#define SCRIPT_LIMIT 65536
#define MOST_PARTS 500

typedef struct {
    Inputs *inputs;
    const Workspace *ws;
    const char *role;
    List *seen; /* real paths */
} Search;

static void add_program(Search *search, const char *path, bool is_script);

static char *find_library(const char *name, const char *origin, Words searches)
{
    FOR_EACH_WORD (search, searches) {
        g_autoptr(GString) expanded = g_string_new(search);
        g_string_replace(expanded, "${ORIGIN}", origin, 0);
        g_string_replace(expanded, "$ORIGIN", origin, 0);
        g_auto(GStrv) directories = g_strsplit(expanded->str, ":", -1);
        FOR_EACH_WORD (directory, directories) {
            g_autofree char *path = name[0] == '/' ? g_strdup(name) : path_join(directory, name);
            if (file_exists(path))
                return g_steal_pointer(&path);
        }
    }
    return NULL;
}

/* In the loader's order. The system's own libraries are left out, unless they hold the compiler. */
static void add_libraries(Search *search, const ElfFile *elf, const char *directory)
{
    g_autofree char *variable = workspace_getenv(search->ws, "LD_LIBRARY_PATH");
    Words searches = WORDS(elf->rpath && !elf->runpath ? elf->rpath : "", variable ? variable : "",
                           elf->runpath ? elf->runpath : "");
    FOR_EACH (const char, name, elf->libraries) {
        g_autofree char *path = find_library(name, directory, searches);
        bool essential = g_str_has_prefix(name, COMPILER_LIBRARY);
        if (!path && essential &&
            !(path = find_library(name, directory, WORDS("/usr/local/lib:/usr/lib:/usr/lib64"))))
            inputs_doubt(search->inputs, "the compiler's %s was not found", name);
        if (path)
            add_program(search, path, false);
    }
}

/* By its hash, since it may be a secret. */
static void add_variable(Search *search, const char *name)
{
    g_autofree char *value = workspace_getenv(search->ws, name);
    g_autofree char *part = g_strconcat("$", name, NULL);
    Hash hash = hash_text(value ? value : "");
    if (value)
        inputs_add_text(search->inputs, part, hash.hex);
}

static void add_mentioned_variables(Search *search, const char *line)
{
    g_autofree char *spaced =
        g_strcanon(g_strdup(line), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_", ' ');
    g_auto(GStrv) words = g_strsplit(spaced, " ", -1);
    FOR_EACH_WORD (word, words)
        if (*word && !g_strv_contains(WORDS("_", "PWD"), word))
            add_variable(search, word);
}

/* Gives false if the word runs or reads something that cannot be found. A tool's bare name is such
 * a word, since the script may set a PATH of its own or enter a container. */
static bool add_script_word(Search *search, const char *previous, const char *word, bool *runs)
{
    bool is_tool = g_str_has_suffix(word, IREE_COMPILE) || g_str_has_suffix(word, IREE_IMPORT_ONNX);
    bool is_sourced = streq(previous, ".") || streq(previous, "source");
    bool is_read = is_sourced || streq(previous, "cat") || word[0] == '@';
    word += word[0] == '@';
    if (word[0] != '/' ||
        !(is_read ? g_file_test(word, G_FILE_TEST_IS_REGULAR) : file_is_program(word)))
        return !is_tool && !is_sourced && !(strchr(word, '$') && streq(previous, "exec"));
    add_program(search, word, is_sourced);
    *runs |= !is_read;
    return true;
}

/* A wrapper is followed to the files that it names in full, and the variables that it mentions. */
static void add_script(Search *search, const char *path)
{
    g_autoptr(List) lines = file_read_lines(path, SCRIPT_LIMIT, NULL);
    bool clear = lines != NULL, runs = false;
    FOR_EACH (const char, line, lines) {
        g_auto(GStrv) words = g_strsplit_set(line, " \t\"'=;,()[]|&<>", -1);
        const char *previous = "";
        add_mentioned_variables(search, line);
        FOR_EACH_WORD (word, words) {
            clear &= !*word || add_script_word(search, previous, word, &runs);
            previous = *word ? word : previous;
        }
        /* Whatever is given the arguments must be known. */
        clear &= runs || !strstr(line, "$@") ||
                 g_strv_contains(WORDS("echo", "printf", "for", "set"), words[0]);
        runs &= g_str_has_suffix(line, "\\");
    }
    if (!clear)
        inputs_doubt(search->inputs, "%s is a script, and what it runs cannot be told", path);
}

static void add_beside(Search *search, const char *directory, Words names)
{
    FOR_EACH_WORD (name, names) {
        g_autofree char *path = path_join(directory, name);
        if (file_exists(path))
            add_program(search, path, false);
    }
}

static void add_file(Search *search, const char *path)
{
    g_autofree char *base = g_path_get_basename(path);
    g_autoptr(GString) name = g_string_new(NULL);
    g_string_printf(name, "the %s's %s", search->role, base);
    while (json_object_get(search->inputs->parts, name->str))
        g_string_append_c(name, '\'');
    inputs_add_path(search->inputs, name->str, path);
}

/* Only sources: Python writes its caches beside them. Gives whether IREE's importer is there. */
static bool add_python_packages(Search *search, const char *packages)
{
    bool found = false;
    FOR_EACH_WORD (part, WORDS("iree/compiler/tools/import_onnx", "iree/compiler/extras")) {
        g_autofree char *directory = path_join(packages, part);
        g_autoptr(List) names = directory_list(directory, ".py");
        FOR_EACH (const char, name, names) {
            g_autofree char *path = g_strdup_printf("%s/%s.py", directory, name);
            add_file(search, path);
            found = true;
        }
    }
    add_beside(search, packages,
               WORDS("iree/compiler/_mlir_libs/" COMPILER_LIBRARY,
                     "iree/compiler/_mlir_libs/" IREE_COMPILE, "onnx/version.py"));
    return found;
}

/* What pip installs in `bin` stays the same from one release to the next. */
static void add_launched(Search *search, const char *path, const char *directory)
{
    g_autofree char *name = g_path_get_basename(path);
    g_autoptr(Tool) tool = tool_find_below(directory, name);
    g_autofree char *variable = workspace_getenv(search->ws, "PYTHONPATH");
    g_auto(GStrv) directories = g_strsplit(variable ? variable : "", ":", -1);
    bool found = tool && tool->packages && add_python_packages(search, tool->packages);
    FOR_EACH_WORD (packages, directories)
        found |= add_python_packages(search, *packages ? packages : ".");
    if (!found)
        inputs_doubt(search->inputs, "the Python packages of %s were not found", path);
}

static void add_program(Search *search, const char *path, bool is_script)
{
    if (list_has(search->seen, path)) /* which spares a system call for each of its parts */
        return;
    g_autofree char *real = realpath(path, NULL);
    if (real && list_has(search->seen, real))
        return;
    if (!real || search->seen->len >= MOST_PARTS) {
        inputs_doubt(search->inputs, "%s cannot be followed", path);
        return;
    }
    list_add(search->seen, real);
    add_file(search, real);
    g_autofree char *directory = g_path_get_dirname(real);
    g_autoptr(ElfFile) elf = elf_read(real);
    g_autoptr(GString) start = elf ? NULL : file_read_start(real, 1024, NULL);
    bool is_interpreted = start && g_str_has_prefix(start->str, "#!");
    if (elf)
        add_libraries(search, elf, directory);
    else if (is_script || is_interpreted)
        add_script(search, real);
    if (is_interpreted && strstr(start->str, "iree.compiler"))
        add_launched(search, real, directory);
    /* Where IREE looks for its linker, and where a wrapper's compiler would be. */
    if (search->seen->len == 1 || g_str_has_suffix(real, "/" IREE_COMPILE) ||
        strstr(real, "/" COMPILER_LIBRARY))
        add_beside(search, directory,
                   WORDS(COMPILER_LIBRARY, "../lib/" COMPILER_LIBRARY, "iree-lld",
                         "../tools/iree-lld", "../bin/iree-lld", "lld", "ld.lld"));
}

/* Gives whether any was found. */
static bool add_on_path(Search *search, Words names)
{
    bool found = false;
    FOR_EACH_WORD (name, names) {
        g_autofree char *path = workspace_find_program(search->ws, name);
        if (path)
            add_program(search, path, false);
        found |= path != NULL;
    }
    return found;
}

static bool has_linker(const Search *search)
{
    FOR_EACH (const char, path, search->seen)
        if (g_str_has_suffix(path, "lld"))
            return true;
    return false;
}

/* All of IREE's variables, since forks add their own. One that names a file stands for that file.
 */
static void add_environment(Search *search)
{
    g_auto(GStrv) env = workspace_environ(search->ws);
    FOR_EACH_WORD (variable, env) {
        bool loads = g_str_has_prefix(variable, "LD_PRELOAD=");
        if (!strchr(variable, '=') || (!loads && !g_str_has_prefix(variable, "IREE_") &&
                                       !g_str_has_prefix(variable, "MLIR_")))
            continue;
        g_autofree char *name = g_strndup(variable, strcspn(variable, "="));
        const char *value = variable + strlen(name) + 1;
        add_variable(search, name);
        g_auto(GStrv) pieces = g_strsplit_set(value, loads ? ": " : ":;", -1);
        FOR_EACH_WORD (piece, pieces) {
            if (g_file_test(piece, G_FILE_TEST_IS_REGULAR))
                add_program(search, piece, false);
            else if (*piece && strstr(name, "LINKER") && !add_on_path(search, WORDS(piece)))
                inputs_doubt(search->inputs, "what $%s runs cannot be told", name);
        }
    }
}

void identity_add_compiler(Inputs *inputs, const Workspace *ws, const Tool *compiler,
                           bool links_with_system)
{
    g_autoptr(List) seen = list_new();
    Search search = {inputs, ws, "compiler", seen};
    add_program(&search, compiler->path, false);
    add_environment(&search);
    if (links_with_system)
        add_variable(&search, "ANDROID_NDK");
    if (links_with_system || !has_linker(&search))
        add_on_path(&search, WORDS("iree-lld", "lld", "ld.lld", links_with_system ? "ld" : NULL));
}

void identity_add_importer(Inputs *inputs, const Workspace *ws, const Tool *importer)
{
    g_autoptr(List) seen = list_new();
    Search search = {inputs, ws, "importer", seen};
    add_program(&search, importer->path, false);
}

static char *ask_version(Step *step, const Tool *tool)
{
    g_autoptr(ElfFile) elf = tool->release ? NULL : elf_read(tool->path);
    if (!elf || !list_has(elf->libraries, COMPILER_LIBRARY))
        return g_strdup(tool->release);
    g_autoptr(Json) parts = json_object();
    g_autoptr(GString) text = g_string_new("the version of ");
    g_autoptr(GString) printed = g_string_new(NULL);
    Inputs inputs = {parts, printed};
    g_free(objects_open(step->plan->ws));
    identity_add_compiler(&inputs, step->plan->ws, tool, false);
    g_free(inputs.doubt);
    json_append(text, parts, JSON_SORT_KEYS);
    Hash key = hash_text(text->str);
    char *version = cache_recall_note(step->plan->ws, &key);
    Spawn probe = {WORDS(tool->path, "--version"), .out = g_string_truncate(printed, 0),
                   .silent = true, .timeout_s = 30};
    const char *found = !version && step_spawn(step, &probe, NULL)
                            ? strstr(printed->str, "compiler version ")
                            : NULL;
    if (found) {
        found += strlen("compiler version ");
        cache_keep_note(step->plan->ws, &key, version = g_strndup(found, strcspn(found, "\n")));
    }
    return version;
}

Json *identity_summary(Step *step, const Tool *tool)
{
    g_autofree char *version = ask_version(step, tool);
    return json_pack("{so so so}", "path", json_text(tool->path), "from", json_text(tool->origin),
                     "version", json_text(version));
}
