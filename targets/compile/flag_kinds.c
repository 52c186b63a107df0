#include "targets/compile/flag_kinds.h"

#define SEARCH_FLAG "iree-hal-executable-object-search-path"

static const char *const reading_flags[] = {
    "iree-codegen-debug-patched-func-ops-file-name",
    "iree-codegen-transform-dialect-library",
    "iree-codegen-tuning-spec-path",
    SEARCH_FLAG,
    "iree-hal-substitute-executable-configuration",
    "iree-hal-substitute-executable-configurations-from",
    "iree-hal-substitute-executable-object",
    "iree-hal-substitute-executable-objects-from",
    "iree-hal-substitute-executable-source",
    "iree-hal-substitute-executable-sources-from",
    "iree-hip-bc-dir",
    "iree-link-bitcode",
    "iree-opt-import-parameters",
    "iree-parameter-import",
    "iree-preprocessing-pdl-spec-filename",
    "iree-preprocessing-transform-spec-filename",
    "iree-rocm-bc-dir",
    NULL,
};

/* In a flag's name, these tell of files, programs or measurements. */
static const char *const suspect_words[] = {
    "dir",   "directory", "dump",       "export", "file",  "filename",   "from",
    "keep",  "listing",   "log",        "o",      "out",   "output",     "path",
    "print", "ptxas",     "reproducer", "save",   "splat", "statistics", "stats",
    "time",  "timing",    "with",       NULL,
};

/* IREE need not read these flags' files when it compiles for a CPU. */
static const char *const unchecked_flags[] = {
    "iree-codegen-debug-patched-func-ops-file-name",
    "iree-codegen-tuning-spec-path",
    NULL,
};

static bool contains_any(const char *text, Words parts)
{
    FOR_EACH_WORD (part, parts)
        if (strstr(text, part))
            return true;
    return false;
}

bool flag_reads_files(const Flag *flag)
{
    return g_strv_contains(reading_flags, flag->name);
}

bool flag_is_search_path(const Flag *flag)
{
    return streq(flag->name, SEARCH_FLAG);
}

bool flag_ignores_missing_file(const Flag *flag)
{
    return g_strv_contains(unchecked_flags, flag->name);
}

bool flag_takes_mlir(const Flag *flag)
{
    return contains_any(flag->name,
                        WORDS("-spec-", "-library", "-source", "-configuration", "-func-ops"));
}

bool flag_names_linker(const Flag *flag)
{
    return g_str_has_suffix(flag->name, "linker-path") || g_str_has_suffix(flag->name, "-linker");
}

/* --iree-plugin is not one of these: it only turns on a plugin that is loaded already. */
bool flag_names_plugin(const Flag *flag)
{
    if (streq(flag->name, "load"))
        return true;
    if (!strstr(flag->name, "plugin"))
        return false;
    return strstr(flag->name, "load") || strstr(flag->value, ".so");
}

bool flag_has_unknown_effects(const Flag *flag)
{
    if (flag_reads_files(flag) || flag_names_linker(flag) || flag_names_plugin(flag))
        return false;
    if (streq(flag->name, "compile-from")) /* from a phase, not from a file */
        return false;
    g_auto(GStrv) words = g_strsplit(flag->name, "-", -1);
    FOR_EACH_WORD (word, words)
        if (g_strv_contains(suspect_words, word))
            return true;
    return contains_any(flag->value, WORDS("/", "dump", "path=", "paths=", "file"));
}
