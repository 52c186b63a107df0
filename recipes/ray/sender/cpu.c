#include "recipes/ray/sender/cpu.h"

#include "core/plan/step.h"
#include "core/store/cache.h"
#include "recipes/ray/protocol/node.h"
#include "targets/compile/flags.h"
#include "targets/iree/identity.h"

#define PROBE_LIMIT_S 60

/* Gives `flag` the quoted value that follows `key` in what the compiler printed. */
static void add_answer(List *flags, const char *printed, const char *key, const char *flag)
{
    const char *found = strstr(printed, key);
    if (!found)
        return;
    const char *value = found + strlen(key);
    list_addf(flags, "--%s=%.*s", flag, (int)strcspn(value, "\""), value);
}

/* An empty module comes back with its device resolved. Gives a flag on each line. */
static char *ask_compiler(Step *step, Words argv)
{
    g_autoptr(GString) printed = g_string_new(NULL);
    g_autoptr(List) flags = list_new();
    int status = 0;
    Spawn probe = {.argv = argv,
                   .out = printed,
                   .silent = true,
                   .timeout_s = PROBE_LIMIT_S,
                   .status = &status};
    if (!step_spawn(step, &probe, NULL))
        return NULL;
    add_answer(flags, printed->str, "{cpu = \"", "iree-llvmcpu-target-cpu");
    add_answer(flags, printed->str, " cpu_features = \"", "iree-llvmcpu-target-cpu-features");
    return list_join(flags, "\n");
}

static List *flags_about_the_cpu(const Compilation *compilation)
{
    List *flags = list_of(WORDS("--compile-to=preprocessing"));
    FOR_EACH (const char, flag, compilation->flags)
        if (flag[0] == '@' || g_str_has_prefix(flag, "--iree-llvmcpu-target-") ||
            g_str_has_prefix(flag, "--iree-hal-target-") ||
            g_str_has_prefix(flag, "--iree-hal-local-target-"))
            list_add(flags, flag);
    return flags;
}

/* The compiler is slow to start, so its answer is kept in the cache. */
static char *recall_or_ask(Step *step, const Compilation *compilation)
{
    const Workspace *ws = step->plan->ws;
    g_autoptr(List) flags = flags_about_the_cpu(compilation);
    Hash identity = this_cpu_identity();
    g_autoptr(Inputs) question = inputs_new();
    inputs_add_text(question, "(the flags for the CPU)", identity.hex);
    flags_describe(question, ws, list_words(flags), WORDS(NULL), compilation->directory);
    identity_add_compiler(question, ws, compilation->compiler, false);
    Hash key = inputs_key(question);
    char *answer = question->doubt ? NULL : cache_recall_note(ws, &key);
    if (answer)
        return answer;
    g_autoptr(List) argv = list_of(WORDS(compilation->compiler->path, "/dev/null"));
    list_add_all(argv, list_words(flags));
    answer = ask_compiler(step, list_words(argv));
    if (answer && !question->doubt)
        cache_keep_note(ws, &key, answer);
    return answer;
}

List *cpu_flags_find(Step *step, const Compilation *compilation)
{
    g_autofree char *answer = recall_or_ask(step, compilation);
    g_auto(GStrv) flags = g_strsplit(answer ? answer : "", "\n", -1);
    return list_of((Words)flags);
}
