#include "targets/iree/compatibility.h"

#define MAJOR(bytecode) ((bytecode) >> 16)
#define MINOR(bytecode) ((bytecode)&0xffff)

/* The signature of hal.command_buffer.dispatch, whose change made HAL 7. */
#define DISPATCH_OF_HAL_6 "0rriiiiICiDCiirIID_v"
#define DISPATCH_OF_HAL_7 "0rrIiiiICiDCiirIID_v"

#define SINCE_BYTECODE_17 "variadic yieldable calls only supported for imports"
#define SINCE_BYTECODE_16 "type definition has no name"
#define SINCE_LIBRARY_6 "executable exports must provide dispatch attributes"

/* Releases that run each other's modules, and no others. */
typedef struct {
    Words releases;
    Versions versions;
    /* A run-time has no version in it, but it has these texts. It belongs to the first family of
     * which it has both. */
    Words texts;
    const char *caveat;
    const char *sources; /* the version of IREE's sources, if all of that version belong here */
} Family;

/* Merlin's fork belongs with 3.11.0. Releases 3.4 to 3.7 state the versions of 3.8.0, but their
 * executable libraries have version 5 and not 6, which only the machine code says. */
static const Family families[] = {
    {
        .releases = WORDS("3.12.0", "3.13.0", "3.14.0"),
        .versions = {.bytecode = BYTECODE_VERSION(17, 0), .hal = 7},
        .texts = WORDS(DISPATCH_OF_HAL_7, SINCE_BYTECODE_17),
    },
    {
        .releases = WORDS("3.11.0"),
        .versions = {.bytecode = BYTECODE_VERSION(17, 0), .hal = 6},
        .texts = WORDS(DISPATCH_OF_HAL_6, SINCE_BYTECODE_17),
        .sources = "3.11.0.dev",
    },
    {
        .releases = WORDS("3.10.0"),
        .versions = {.bytecode = BYTECODE_VERSION(16, 0), .hal = 6},
        .texts = WORDS(DISPATCH_OF_HAL_6, SINCE_BYTECODE_16),
    },
    {
        .releases = WORDS("3.8.0", "3.9.0"),
        .versions = {.bytecode = BYTECODE_VERSION(15, 0), .hal = 6},
        .texts = WORDS(DISPATCH_OF_HAL_6, SINCE_LIBRARY_6),
        .caveat = " (unless it is of an older release)",
    },
    {0},
};

#define ADVICE(which, release)                                                              \
    "\nthe run-time is of IREE " which ", and the module is not; run `merlinfs setup iree " \
    "--iree-version " release "`, and compile with --build-dir iree-" release

#define OTHER_RELEASE                                                                             \
    "\nthe run-time and the module are of different releases; install that of the run-time with " \
    "`merlinfs setup iree --iree-version V`, and compile with --build-dir iree-V"

typedef struct {
    const char *text;
    const char *advice;
} Refusal;

/* The first that matches counts. Before bytecode 17, a run-time stops at the features that came
 * with it, which it can show only in hexadecimal, and never looks at the version. */
static const Refusal refusals[] = {
    {"h] are not available in this runtime configuration", ADVICE("3.10.0 or older", "3.10.0")},
    {"version mismatch; runtime supports 15.", ADVICE("3.9.0 or older", "3.9.0")},
    {"version mismatch; runtime supports 16.", ADVICE("3.10.0", "3.10.0")},
    {"version mismatch; runtime supports 17.", ADVICE("3.11.0 or newer", "3.14.0")},
    {"'hal' version mismatch; have 6 but require 7", ADVICE("3.11.0 or Merlin's fork", "3.11.0")},
    {"signature mismatch between module and source hal; expected 0rri",
     ADVICE("3.12.0 or newer", "3.14.0")},
    {"bytecode version mismatch", OTHER_RELEASE},
    {"'hal' version mismatch", OTHER_RELEASE},
    {"signature mismatch between module and source hal", OTHER_RELEASE},
    {"executable does not support this version of the runtime", OTHER_RELEASE},
    {0},
};

bool versions_are_known(Versions versions)
{
    return versions.bytecode != 0;
}

/* IREE itself accepts a module for an older HAL, but then fails on the calls that have changed. */
bool versions_fit(Versions module, Versions runtime)
{
    return MAJOR(module.bytecode) == MAJOR(runtime.bytecode) &&
           MINOR(module.bytecode) <= MINOR(runtime.bytecode) &&
           (module.hal == NO_HAL || module.hal == runtime.hal);
}

char *versions_text(Versions versions)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "bytecode %u.%u", MAJOR(versions.bytecode), MINOR(versions.bytecode));
    if (versions.hal != NO_HAL)
        g_string_append_printf(text, " and HAL %u", versions.hal);
    return g_string_free(text, FALSE);
}

List *versions_list_releases(Versions module)
{
    List *releases = list_new();
    FOR_EACH_ROW (Family, family, families, releases)
        if (versions_fit(module, family->versions))
            list_add_all(releases, family->releases);
    list_sort(releases);
    return releases;
}

char *versions_describe(Versions module)
{
    g_autoptr(List) releases = versions_list_releases(module);
    if (!releases->len)
        return versions_text(module);
    g_autofree char *newest = g_ptr_array_steal_index(releases, releases->len - 1);
    g_autofree char *older = list_join(releases, ", ");
    return g_strconcat("IREE ", older, *older ? " or " : "", newest, NULL);
}

const char *versions_caveat(Versions module)
{
    FOR_EACH_ROW (Family, family, families, releases)
        if (family->caveat && versions_fit(module, family->versions))
            return family->caveat;
    return "";
}

Versions versions_of_release(const char *release)
{
    if (!release)
        return (Versions){0};
    FOR_EACH_ROW (Family, family, families, releases)
        if (g_strv_contains(family->releases, release) || streq(family->sources, release))
            return family->versions;
    return (Versions){0};
}

bool versions_lack_newer_release(const char *release)
{
    FOR_EACH_WORD (known, families[0].releases)
        if (!release || strverscmp(release, known) <= 0)
            return false;
    return true;
}

static bool has_texts(GMappedFile *file, Words texts)
{
    size_t size = g_mapped_file_get_length(file);
    FOR_EACH_WORD (text, texts)
        if (!size || !memmem(g_mapped_file_get_contents(file), size, text, strlen(text)))
            return false;
    return true;
}

Versions versions_of_runtime(const char *program)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(program, FALSE, NULL);
    FOR_EACH_ROW (Family, family, families, releases)
        if (file && has_texts(file, family->texts))
            return family->versions;
    return (Versions){0};
}

const char *versions_advice(const char *message)
{
    FOR_EACH_ROW (Refusal, refusal, refusals, text)
        if (strstr(message, refusal->text))
            return refusal->advice;
    return NULL;
}
