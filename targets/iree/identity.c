#include "targets/iree/identity.h"

#include "targets/iree/parts.h"
#include "targets/iree/script.h"

/* Where IREE looks for its linker before PATH, from its library and from its program. */
static const char *const linker_directories[] = {
    ".", "../bin", "llvm/bin", "../tools", "../llvm-project/bin", NULL,
};

static const char *const linker_names[] = {"iree-lld", "lld", "ld.lld", "lld-link", NULL};

/* A variable's value may be a secret, so the key gets only its hash. */
static void add_variable(ToolParts *parts, const char *name)
{
    g_autofree char *value = workspace_getenv(parts->ws, name);
    if (!value)
        return;
    g_autofree char *part = g_strconcat("$", name, NULL);
    Hash hash = hash_text(value);
    inputs_add_text(parts->inputs, part, hash.hex);
}

/* Gives whether there is one. Unlike merlinfs, IREE and the shell also search PATH's relative
 * entries. */
static bool add_first_on_path(ToolParts *parts, Words names)
{
    g_autofree char *variable = workspace_getenv(parts->ws, "PATH");
    g_auto(GStrv) directories = g_strsplit(variable ? variable : "/usr/bin:/bin", ":", -1);
    FOR_EACH_WORD (name, names) {
        FOR_EACH_WORD (directory, directories) {
            g_autofree char *path = path_join(directory, name);
            if (file_is_program(path)) {
                tool_parts_add_program(parts, path);
                return true;
            }
        }
    }
    return false;
}

/* IREE gives this command to a shell, so only a single plain word is understood. */
static void add_linker_command(ToolParts *parts, const char *command)
{
    g_autofree char *program = script_plain_word(command);
    if (program && strchr(program, '/'))
        tool_parts_add_program(parts, program);
    else if (!program || !add_first_on_path(parts, WORDS(program)))
        inputs_doubt(parts->inputs, "what the linker `%s` runs cannot be told", command);
}

/* Gives whether there are any. */
static bool add_programs_in(ToolParts *parts, const char *home, const char *directory, Words names)
{
    bool found = false;
    FOR_EACH_WORD (name, names) {
        g_autofree char *path = path_join(home, directory, name);
        if (!file_exists(path))
            continue;
        tool_parts_add_program(parts, path);
        found = true;
    }
    return found;
}

/* Releases of IREE differ in which linker beside them they prefer, so all of those are added. */
static void add_default_linkers(ToolParts *parts)
{
    g_autoptr(List) homes = list_of(list_words(parts->homes));
    list_sort(homes);
    bool found = false;
    FOR_EACH (const char, home, homes) {
        add_programs_in(parts, home, ".", WORDS("wasm-ld"));
        FOR_EACH_WORD (directory, linker_directories)
            found |= add_programs_in(parts, home, directory, linker_names);
    }
    if (!found)
        add_first_on_path(parts, linker_names);
}

static void add_system_linker(ToolParts *parts)
{
    add_first_on_path(parts, WORDS("ld.lld", "ld"));
    FOR_EACH_WORD (name, WORDS("ANDROID_NDK", "LD_RUN_PATH", "LDEMULATION"))
        add_variable(parts, name);
}

static void add_plugins(ToolParts *parts, const char *value, const char *separators)
{
    g_auto(GStrv) names = g_strsplit_set(value, separators, -1);
    FOR_EACH_WORD (name, names)
        if (*name)
            tool_parts_add_plugin(parts, name);
}

/* A variable that only a fork of IREE knows may name files, in any kind of list. */
static void add_files_in_value(ToolParts *parts, const char *value)
{
    g_auto(GStrv) pieces = g_strsplit_set(value, ",:;= ", -1);
    g_autoptr(List) paths = list_of((Words)pieces);
    list_add(paths, value);
    FOR_EACH (const char, path, paths) {
        if (file_is_program(path))
            tool_parts_add_program(parts, path);
        else if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            tool_parts_add_library(parts, path);
    }
}

static void add_variable_if_read(ToolParts *parts, const char *name, const char *value)
{
    bool is_for_loader = streq(name, "LD_PRELOAD") || streq(name, "LD_AUDIT");
    if (!is_for_loader && !g_str_has_prefix(name, "IREE_") && !g_str_has_prefix(name, "MLIR_"))
        return;
    add_variable(parts, name);
    if (is_for_loader)
        add_plugins(parts, value, ": ");
    else if (streq(name, "IREE_LOAD_PLUGINS"))
        add_plugins(parts, value, ",");
    else if (strstr(name, "LINKER"))
        add_linker_command(parts, value);
    else
        add_files_in_value(parts, value);
}

/* The variables are sorted, since a key tells files of the same name apart by their order. */
static void add_environment(ToolParts *parts)
{
    g_auto(GStrv) env = workspace_environ(parts->ws);
    g_autoptr(List) variables = list_of((Words)env);
    list_sort(variables);
    FOR_EACH (char, variable, variables) {
        char *value = variable;
        const char *name = strsep(&value, "=");
        if (value && *value)
            add_variable_if_read(parts, name, value);
    }
}

/* A compiler may open its library only once it has started, and then does not list it as needed. */
static void add_library_beside(ToolParts *parts)
{
    if (!parts->homes->len)
        return;
    const char *home = parts->homes->pdata[0];
    FOR_EACH_WORD (name, WORDS(COMPILER_LIBRARY, "../lib/" COMPILER_LIBRARY)) {
        g_autofree char *path = path_join(home, name);
        if (file_exists(path))
            tool_parts_add_library(parts, path);
    }
}

void identity_add_extended_compiler(Inputs *inputs, const Workspace *ws, const Tool *compiler,
                                    const CompilerExtras *extras)
{
    ToolParts *parts = tool_parts_new(inputs, ws, "compiler");
    tool_parts_add_tool(parts, compiler->path);
    add_library_beside(parts);
    add_default_linkers(parts);
    FOR_EACH_WORD (command, extras->linkers)
        add_linker_command(parts, command);
    if (extras->links_with_system)
        add_system_linker(parts);
    add_environment(parts);
    FOR_EACH_WORD (plugin, extras->plugins)
        tool_parts_add_plugin(parts, plugin);
    tool_parts_finish(parts);
}

void identity_add_compiler(Inputs *inputs, const Workspace *ws, const Tool *compiler,
                           bool links_with_system)
{
    CompilerExtras extras = {.links_with_system = links_with_system};
    identity_add_extended_compiler(inputs, ws, compiler, &extras);
}

void identity_add_whole_importer(Inputs *inputs, const Workspace *ws, const Tool *importer)
{
    ToolParts *parts = tool_parts_new(inputs, ws, "importer");
    tool_parts_add_tool(parts, importer->path);
    tool_parts_finish(parts);
}

void identity_add_importer(Inputs *inputs, const Workspace *ws, const Tool *importer)
{
    ToolParts *parts = tool_parts_new(inputs, ws, "importer");
    parts->is_portable = true;
    tool_parts_add_tool(parts, importer->path);
    tool_parts_finish(parts);
}

Hash identity_of_compiler(const Workspace *ws, const Tool *compiler)
{
    g_autoptr(Inputs) inputs = inputs_new();
    identity_add_compiler(inputs, ws, compiler, false);
    return inputs_key(inputs);
}
