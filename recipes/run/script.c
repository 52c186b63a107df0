#include "recipes/run/script.h"

#include "core/base/embedded.h"
#include "core/base/text.h"
#include "recipes/run/output/markers.h"

/* FireMarshal's images have coreutils. IREE's tools print some of their errors among their outputs,
 * so the end of those is shown after a failure. */
static const char preamble[] =
    "#!/bin/sh\n"
    "cd \"$(dirname \"$0\")\" || exit\n"
    "output=$PWD/merlinfs-output\n"
    "limit=%d\n"
    "\n"
    "# send_peak STATUS\n"
    "send_peak() {\n"
    "    peak_read \"$1\"\n"
    "    set -- $?\n"
    "    [ -z \"$peak_kib\" ] || printf '\\n" GUEST_PEAK " %%s KiB\\n' \"$peak_kib\"\n"
    "    return \"$1\"\n"
    "}\n"
    "\n"
    "# send STATUS NUMBER\n"
    "send() {\n"
    "    [ \"$1\" = 0 ] || { tail -c 1000 \"$output\"; return \"$1\"; }\n"
    "    encode \"$output\" '" GUEST_OUTPUT "' \"" GUEST_OUTPUT_END " $2\"\n"
    "}\n"
    "\n"
    "# send_files NAME...\n"
    "send_files() {\n"
    "    for name; do\n"
    "        [ ! -f \"$name\" ] || bytes=$((bytes + $(wc -c <\"$name\")))\n"
    "    done\n"
    "    [ $bytes -le $limit ] || { printf '\\n" GUEST_TOO_LARGE " %%s\\n' $bytes; return; }\n"
    "    for name; do\n"
    "        [ -f \"$name\" ] || return\n"
    "        encode \"$name\" '" GUEST_FILE "' \"" GUEST_FILE_END " $files\"\n"
    "        files=$((files + 1))\n"
    "    done\n"
    "}\n"
    "\n"
    "# encode FILE FIRST-LINE LAST-LINE\n"
    "encode() {\n"
    "    printf '\\n%%s\\n' \"$2\"\n"
    "    head -c $limit \"$1\" | base64\n"
    "    printf '\\n%%s %%s\\n' \"$3\" \"$(sha256sum <\"$1\")\"\n"
    "}\n";

void script_begin(GString *script)
{
    g_string_printf(script, preamble, GUEST_OUTPUT_LIMIT);
    g_string_append_printf(script, "\n%s\npeak_prepare \"$PWD/merlinfs-peak\"\n",
                           embedded_text("recipes/run/peak_memory.sh"));
}

/* The subshell keeps the user's variables from all else, and `exec` keeps a wrapper's first word
 * from being taken for one of the shell's own commands. */
static void append_command(GString *script, const Command *command)
{
    g_autoptr(List) argv = command_words(command);
    g_autofree char *words = text_join_words(list_words(argv));
    g_autofree char *env = text_join_words(command->env);
    const char *exec = command->gives_peak_memory ? "peak_exec" : "exec";
    if (*env)
        g_string_append_printf(script, "(export %s; %s %s)", env, exec, words);
    else
        g_string_append_printf(script, "(%s %s)", exec, words);
    if (command->is_captured)
        g_string_append(script, " >\"$output\"");
    if (command->gives_peak_memory)
        g_string_append(script, "; send_peak $?");
}

/* A failure ends the run, unless its exit code is accepted. */
static void append_on_failure(GString *script, const Run *run)
{
    const char *codes = run->backend ? json_get_text(run->backend->config, "accept_exit") : NULL;
    if (!codes || codes[strspn(codes, G_CSET_DIGITS ",")]) {
        g_string_append(script, " || exit\n");
        return;
    }
    g_autofree char *pattern = g_strdelimit(g_strdup(codes), ",", '|');
    g_string_append_printf(
        script, " || { status=$?; case $status in %s) ;; *) exit $status ;; esac; }\n", pattern);
}

/* The runs of a boot share a directory, so the files of an earlier one go first. */
static void append_run_command(GString *script, const Run *run, const Command *command,
                               guint captured)
{
    g_autofree char *written = text_join_words(command->written);
    if (*written)
        g_string_append_printf(script, "    rm -f -- %s || exit\n", written);
    g_string_append(script, "    ");
    append_command(script, command);
    if (command->is_captured)
        g_string_append_printf(script, "; send $? %u || exit\n", captured);
    else
        append_on_failure(script, run);
    if (*written)
        g_string_append_printf(script, "    send_files %s\n", written);
}

void script_add_run(GString *script, const Run *run, const char *variant, const char *directory)
{
    g_autofree char *title = g_strdup_printf("Model: %s, Variant: %s", run->model, variant);
    g_autofree char *quoted_title = text_quote(title);
    g_autofree char *quoted_directory = text_quote(directory);
    g_string_append(script, "\necho '" GUEST_BEGIN "'\n");
    g_string_append_printf(script, "printf '%%s\\n' %s\n", quoted_title);
    g_string_append_printf(script, "(\n    cd %s || exit\n    status=0 files=0 bytes=0\n",
                           quoted_directory);
    guint captured = 0;
    FOR_EACH (const Command, command, run->commands) {
        if (command_index)
            g_string_append(script, "    printf '\\n" GUEST_NEXT "\\n'\n");
        append_run_command(script, run, command, captured);
        captured += command->is_captured;
    }
    g_string_append(script, "    exit $status\n)\nprintf '\\n" GUEST_END " %s\\n' $?\n");
}
