#include "targets/iree/script.h"

#include "core/base/files.h"

#define SCRIPT_LIMIT 65536
#define BLANKS " \t"

static const char *const shells[] = {
    "#!/bin/sh",       "#!/bin/bash",     "#!/bin/dash", "#!/usr/bin/sh",
    "#!/usr/bin/bash", "#!/usr/bin/dash", NULL,
};

static const char *const shell_settings[] = {"set -e", "set -u", "set -eu", "set -euo pipefail",
                                             NULL};

/* What the releases of pip, uv and conda write, with ' for either quote. */
static const char *const launcher_lines[] = {
    "import re",
    "import sys",
    "if __name__ == '__main__':",
    "sys.argv[0] = re.sub(r'(-script\\.pyw|\\.exe)?$', '', sys.argv[0])",
    "sys.argv[0] = re.sub(r'(-script\\.pyw?|\\.exe)?$', '', sys.argv[0])",
    "sys.argv[0] = sys.argv[0].removesuffix('.exe')",
    "if sys.argv[0].endswith('-script.pyw'):",
    "sys.argv[0] = sys.argv[0][:-11]",
    "if sys.argv[0].endswith('.exe'):",
    "elif sys.argv[0].endswith('.exe'):",
    "sys.argv[0] = sys.argv[0][:-4]",
    "sys.exit(main())",
    "sys.exit(_cli_main())",
    NULL,
};

static const char *const python_options[] = {"-E", "-I", "-P", "-s", "-sP", "-Es", NULL};

/* What `text` has between the prefix and the suffix; NULL if it is not of that form. */
static char *between(const char *text, const char *prefix, const char *suffix)
{
    size_t around = strlen(prefix) + strlen(suffix);
    if (strlen(text) <= around || !g_str_has_prefix(text, prefix) ||
        !g_str_has_suffix(text, suffix))
        return NULL;
    return g_strndup(text + strlen(prefix), strlen(text) - around);
}

char *script_plain_word(const char *text)
{
    char *word = between(text, "'", "'");
    const char *special = "'";
    if (!word) {
        word = between(text, "\"", "\"");
        special = "\"$`\\";
    }
    if (!word) {
        word = g_strdup(text);
        special = BLANKS "\r\n\"'`$\\|&;<>()*?[]{}#~=!";
    }
    if (!*word || strpbrk(word, special))
        g_clear_pointer(&word, g_free);
    return word;
}

/* Python ends a comment at a CR, so code may follow one on the same line. */
static bool is_blank_or_comment(const char *line)
{
    return !*line || (*line == '#' && !strchr(line, '\r'));
}

/* For a line `[exec] /PROGRAM "$@"`; else NULL. */
static char *wrapped_program(const char *line)
{
    const char *prefix = g_str_has_prefix(line, "exec ") ? "exec " : "";
    g_autofree char *word = between(line, prefix, " \"$@\"");
    if (!word)
        return NULL;
    g_autofree char *program = script_plain_word(word);
    return program && program[0] == '/' ? g_steal_pointer(&program) : NULL;
}

static bool take_shell_line(Script *script, const char *line)
{
    if (script->program)
        return false;
    script->program = wrapped_program(line);
    return script->program || g_strv_contains(shell_settings, line);
}

/* For a line `from iree.MODULE import main`; else NULL. */
static char *imported_module(const char *line)
{
    g_autofree char *module = between(line, "from ", " import main");
    if (!module)
        module = between(line, "from ", " import _cli_main");
    if (!module || !g_str_has_prefix(module, "iree."))
        return NULL;
    bool is_plain_name = strspn(module, G_CSET_a_2_z G_CSET_DIGITS "_.") == strlen(module);
    return is_plain_name ? g_steal_pointer(&module) : NULL;
}

static bool take_python_line(Script *script, const char *line)
{
    g_autofree char *plain = g_strdelimit(g_strdup(line), "\"", '\'');
    if (g_strv_contains(launcher_lines, plain))
        return true;
    if (script->module)
        return false;
    script->module = imported_module(line);
    return script->module != NULL;
}

static bool is_python(const char *program)
{
    g_autofree char *name = g_path_get_basename(program);
    return g_str_has_prefix(name, "python");
}

/* Takes `#!/PATH/python [OPTION]` or `#!/usr/bin/env python`. */
static bool take_python_first_line(Script *script, const char *line)
{
    g_autofree char *command = between(line, "#!", "");
    if (!command || g_strchug(command)[0] != '/')
        return false;
    char *argument = command;
    const char *program = strsep(&argument, " ");
    if (streq(program, "/usr/bin/env") && argument && !strpbrk(argument, BLANKS "/=")) {
        program = argument;
        argument = NULL;
    }
    if (!is_python(program) || (argument && !g_strv_contains(python_options, argument)))
        return false;
    script->interpreter = g_strdup(program);
    script->interpreter_option = g_strdup(argument);
    return true;
}

/* `#!` cannot hold a long path or one with a space, so installers then write three lines that are
 * both shell and Python. In an environment that can be moved, uv's name a Python beside the script.
 */
static char *python_of_three_lines(const char *path, Words lines)
{
    if (!streq(lines[0], "#!/bin/sh") || !lines[1] || !streq(lines[2], "' '''"))
        return NULL;
    g_autofree char *word = between(lines[1], "'''exec' ", " \"$0\" \"$@\"");
    if (!word)
        return NULL;
    g_autofree char *beside = between(word, "\"$(dirname -- \"$(realpath -- \"$0\")\")\"/", "");
    g_autofree char *python = script_plain_word(beside ? beside : word);
    if (!python || !is_python(python))
        return NULL;
    if (!beside)
        return python[0] == '/' ? g_steal_pointer(&python) : NULL;
    g_autofree char *directory = g_path_get_dirname(path);
    return path_join(directory, python);
}

/* Gives how many lines name the interpreter; 0 if that is not a known one. */
static int take_interpreter(Script *script, const char *path, Words lines)
{
    if (!lines[0])
        return 0;
    script->interpreter = python_of_three_lines(path, lines);
    if (script->interpreter)
        return 3;
    if (take_python_first_line(script, lines[0]))
        return 1;
    script->is_for_bash = g_str_has_suffix(lines[0], "/bash");
    return g_strv_contains(shells, lines[0]) ? 1 : 0;
}

static char *trim_blanks(char *line)
{
    size_t length = strlen(line);
    while (length && strchr(BLANKS, line[length - 1]))
        line[--length] = '\0';
    return line + strspn(line, BLANKS);
}

/* Gives the number of the first line that is not understood, or 0. */
static int take_lines(Script *script, const char *path, char **lines)
{
    int index = take_interpreter(script, path, (Words)lines);
    if (!index)
        return 1;
    for (; lines[index]; index++) {
        const char *line = trim_blanks(lines[index]);
        if (is_blank_or_comment(line))
            continue;
        bool is_understood =
            script->interpreter ? take_python_line(script, line) : take_shell_line(script, line);
        if (!is_understood)
            return index + 1;
    }
    return script->program || script->module ? 0 : 1;
}

/* There are none if the file cannot be read, or is not text. */
static GStrv read_lines(const char *path)
{
    g_autoptr(GString) text = file_read(path, SCRIPT_LIMIT, NULL);
    bool is_text = text && strlen(text->str) == text->len;
    return g_strsplit(is_text ? text->str : "", "\n", -1);
}

Script *script_read(const char *path)
{
    g_auto(GStrv) lines = read_lines(path);
    Script *script = g_new0(Script, 1);
    int unknown_line = take_lines(script, path, lines);
    if (!unknown_line)
        return script;
    script_free(script);
    Script *unknown = g_new0(Script, 1);
    unknown->unknown_line = unknown_line;
    return unknown;
}

void script_free(Script *script)
{
    g_free(script->program);
    g_free(script->module);
    g_free(script->interpreter);
    g_free(script->interpreter_option);
    g_free(script);
}
