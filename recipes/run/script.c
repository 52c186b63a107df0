#include "recipes/run/script.h"

#include "core/base/text.h"
#include "recipes/run/output/markers.h"

/* FireMarshal's images have coreutils. IREE's tools print some of their errors among their outputs,
 * so the end of those is shown after a failure. */
static const char preamble[] =
    "#!/bin/sh\n"
    "cd \"$(dirname \"$0\")\" || exit\n"
    "output=$PWD/merlinfs-output\n"
    "\n"
    "# send STATUS NUMBER\n"
    "send() {\n"
    "    [ \"$1\" = 0 ] || { tail -c 1000 \"$output\"; return \"$1\"; }\n"
    "    printf '\\n" GUEST_OUTPUT "\\n'\n"
    "    head -c %d \"$output\" | base64\n"
    "    printf '\\n" GUEST_OUTPUT_END " %%s %%s\\n' \"$2\" \"$(sha256sum <\"$output\")\"\n"
    "}\n";

void script_begin(GString *script)
{
    g_string_printf(script, preamble, GUEST_OUTPUT_LIMIT);
}

/* The subshell keeps the user's variables from all else, and `exec` keeps a wrapper's first word
 * from being taken for one of the shell's own commands. */
static void append_command(GString *script, const Command *command)
{
    g_autoptr(List) argv = command_words(command);
    g_autofree char *words = text_join_words(list_words(argv));
    g_autofree char *env = text_join_words(command->env);
    if (*env)
        g_string_append_printf(script, "(export %s; exec %s)", env, words);
    else
        g_string_append_printf(script, "(exec %s)", words);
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

void script_add_run(GString *script, const Run *run, const char *variant, const char *directory)
{
    g_autofree char *title = g_strdup_printf("Model: %s, Variant: %s", run->model, variant);
    g_autofree char *quoted_title = text_quote(title);
    g_autofree char *quoted_directory = text_quote(directory);
    g_string_append(script, "\necho '" GUEST_BEGIN "'\n");
    g_string_append_printf(script, "printf '%%s\\n' %s\n", quoted_title);
    g_string_append_printf(script, "(\n    cd %s || exit\n    status=0\n", quoted_directory);
    guint captured = 0;
    FOR_EACH (const Command, command, run->commands) {
        if (command_index)
            g_string_append(script, "    printf '\\n" GUEST_NEXT "\\n'\n");
        g_string_append(script, "    ");
        append_command(script, command);
        if (command->is_captured) {
            g_string_append_printf(script, " >\"$output\"; send $? %u || exit\n", captured);
            captured++;
        } else {
            append_on_failure(script, run);
        }
    }
    g_string_append(script, "    exit $status\n)\nprintf '\\n" GUEST_END " %s\\n' $?\n");
}
