/* Any line that has the form of an error is one. The table adds advice, and the complaints that are
 * worded otherwise. Warnings and dumps quote MLIR, whose strings and comments may say anything. */
#include "targets/compile/diagnostics.h"

#include "core/base/text.h"

#define LINE_SHOWN 400
#define MOST_ERRORS_SHOWN 3
#define NOT_SUBSTITUTED "could not perform the requested substitution as the executable `"
#define SUBSTITUTED "NOTE: hal.executable `"

typedef struct {
    const char *sign; /* in a line of the output */
    const char *meaning;
    const char *way_out;
} KnownMessage;

#define PIPELINE_ADVICE \
    "write it as builtin.module(util.func(PASS{OPTION=VALUE})), with no blank around it"

static const KnownMessage known_messages[] = {
    {"MLIR Textual PassPipeline Parser",
     "does not know a pass of the pipeline, and would build the model without any of it"},
    {"<Pass-Options-Parser>",
     "does not know an option of a pass, and would build the model without the pipeline"},
    {"ERROR: expected preprocessing pass pipeline",
     "cannot read the pass pipeline, and would build the model without it", PIPELINE_ADVICE},
    {"ERROR: mismatched parenthesis in pass pipeline",
     "cannot read the pass pipeline, and would build the model without it", PIPELINE_ADVICE},
    {"is not a recognized feature for this target",
     "does not know a CPU feature, and would build the model without it"},
    {"is not a recognized processor for this target",
     "does not know the CPU, and would build the model for another"},
    {"Unknown CPU for target architecture",
     "does not know the CPU, and would build the model for another"},
    {"(ignoring target-abi)", "cannot use that ABI, and would build the model for another",
     "give an --iree-llvmcpu-target-abi that the CPU's features allow"},
    {"If either CPU or CPU-features is `host`", "takes no list of features for the CPU `host`",
     "add --iree-compile-arg=--iree-llvmcpu-target-cpu=generic, or name another CPU"},
    {"Unable to dump debug output", "could not write a dump that was asked for",
     "give a directory that can be written, on a disk with room"},
    {"(ignoring ", "ignored a setting", "correct it, or leave it out"},
    {"request ignored", "ignored a flag", "correct it, or leave it out"},
    {"Unknown command line argument", "does not know one of the flags"},
    {0},
};

struct Diagnostics {
    const KnownMessage *known; /* the first that was printed */
    char *known_line;
    GString *errors;
    int error_count;
    GHashTable *skipped;     /* executables that were not substituted, each with its line */
    GHashTable *substituted; /* those that were */
};

Diagnostics *diagnostics_new(void)
{
    Diagnostics *diagnostics = g_new0(Diagnostics, 1);
    diagnostics->errors = g_string_new(NULL);
    diagnostics->skipped = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    diagnostics->substituted = text_set_new();
    return diagnostics;
}

void diagnostics_free(Diagnostics *diagnostics)
{
    g_free(diagnostics->known_line);
    g_string_free(diagnostics->errors, TRUE);
    g_hash_table_unref(diagnostics->skipped);
    g_hash_table_unref(diagnostics->substituted);
    g_free(diagnostics);
}

/* Whether `at` comes after the start of a string or a comment, in a line that could be MLIR. */
static bool is_quoted(const char *line, const char *at)
{
    bool begins_with_path = line[0] == '/' && line[1] != '/';
    if (begins_with_path || g_str_has_prefix(line, "loc("))
        return false;
    for (const char *before = line; before < at; before++) {
        bool is_in_path = before > line && g_ascii_isalnum(before[-1]);
        if (*before == '"' || (g_str_has_prefix(before, "//") && !is_in_path))
            return true;
    }
    return false;
}

/* Where `sign` ends in the line; NULL if it is absent, or only in MLIR that the tool quotes. */
static const char *find_unquoted(const char *line, const char *sign)
{
    const char *at = strstr(line, sign);
    return at && !is_quoted(line, at) ? at + strlen(sign) : NULL;
}

/* What follows `FILE:LINE[:COLUMN]: ` or `loc(...): `; NULL if the line has no such location. */
static const char *after_location(const char *line)
{
    for (const char *at = strstr(line, ": "); at; at = strstr(at + 1, ": ")) {
        const char *digits = at;
        while (digits > line && g_ascii_isdigit(digits[-1]))
            digits--;
        bool ends_number = digits < at && digits > line && digits[-1] == ':';
        bool ends_loc = g_str_has_prefix(line, "loc(") && at[-1] == ')';
        if (ends_number || ends_loc)
            return is_quoted(line, at) ? NULL : at + strlen(": ");
    }
    return NULL;
}

/* An error has a message, unlike a label of LLVM's IR that happens to be `error:`. */
static bool begins_with_error(const char *text)
{
    FOR_EACH_WORD (adjective, WORDS("fatal ", "internal ", "LLVM "))
        if (g_ascii_strncasecmp(text, adjective, strlen(adjective)) == 0)
            text += strlen(adjective);
    if (g_ascii_strncasecmp(text, "error:", strlen("error:")) != 0)
        return g_str_has_prefix(text, "Error opening ");
    const char *message = text + strlen("error:");
    message += strspn(message, " \t");
    return *message && *message != ';';
}

/* Such a line is `[IREE plugins error]: ...`. */
static bool has_error_tag(const char *line)
{
    if (line[0] != '[')
        return false;
    g_autofree char *tag = g_ascii_strdown(line, (gssize)strcspn(line, "]"));
    return g_str_has_suffix(tag, "error");
}

/* Such lines are `iree-lld: error: ...`, and `ValueError: ...` from Python. */
static bool is_named_error(const char *line)
{
    size_t length = strcspn(line, " \t%#^!@:");
    if (!length || !g_str_has_prefix(line + length, ": ") || is_quoted(line, line + length))
        return false;
    g_autofree char *name = g_strndup(line, length);
    if (g_ascii_strcasecmp(name, "warning") == 0 || g_ascii_strcasecmp(name, "note") == 0)
        return false;
    return g_str_has_suffix(name, "Error") || begins_with_error(line + length + strlen(": "));
}

static bool is_error(const char *line)
{
    /* The loader says this of a bad LD_PRELOAD, whichever program it starts. */
    if (g_str_has_prefix(line, "ERROR: ld.so: "))
        return false;
    if (begins_with_error(line) || has_error_tag(line) || is_named_error(line))
        return true;
    const char *severity = after_location(line);
    return severity && begins_with_error(severity);
}

static char *executable_name(const char *text)
{
    return g_strndup(text, strcspn(text, "`"));
}

static void note_known_message(Diagnostics *diagnostics, const char *line)
{
    if (diagnostics->known)
        return;
    FOR_EACH_ROW (KnownMessage, row, known_messages, sign) {
        if (find_unquoted(line, row->sign)) {
            diagnostics->known = row;
            diagnostics->known_line = text_one_line(line, LINE_SHOWN);
            return;
        }
    }
}

static void note_error(Diagnostics *diagnostics, const char *line)
{
    if (diagnostics->error_count >= MOST_ERRORS_SHOWN || !is_error(line))
        return;
    g_autofree char *shown = text_one_line(line, LINE_SHOWN);
    if (diagnostics->error_count)
        g_string_append_c(diagnostics->errors, '\n');
    g_string_append(diagnostics->errors, shown);
    diagnostics->error_count++;
}

static void note_substitution(Diagnostics *diagnostics, const char *line)
{
    const char *skipped = find_unquoted(line, NOT_SUBSTITUTED);
    if (skipped)
        g_hash_table_insert(diagnostics->skipped, executable_name(skipped),
                            text_one_line(line, LINE_SHOWN));
    const char *substituted = find_unquoted(line, SUBSTITUTED);
    if (substituted)
        g_hash_table_add(diagnostics->substituted, executable_name(substituted));
}

void diagnostics_add_line(Diagnostics *diagnostics, const char *line)
{
    note_known_message(diagnostics, line);
    note_error(diagnostics, line);
    note_substitution(diagnostics, line);
}

Problem diagnostics_of_failure(const Diagnostics *diagnostics)
{
    if (!diagnostics->known)
        return (Problem){0};
    return (Problem){
        .meaning = diagnostics->known->meaning,
        .lines = diagnostics->known_line,
        .way_out = diagnostics->known->way_out,
    };
}

/* The line about an executable that was never substituted, or NULL. One complaint proves nothing:
 * folding constants is a compile of its own, which also looks for each executable, in vain. */
static const char *skipped_substitution(const Diagnostics *diagnostics)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, diagnostics->skipped);
    for (void *name, *line; g_hash_table_iter_next(&iterator, &name, &line);)
        if (!g_hash_table_contains(diagnostics->substituted, name))
            return line;
    return NULL;
}

Problem diagnostics_despite_success(const Diagnostics *diagnostics, bool with_substitutions)
{
    if (diagnostics->known)
        return diagnostics_of_failure(diagnostics);
    if (diagnostics->error_count)
        return (Problem){
            .meaning = "printed an error and went on, so its output may lack what was asked for",
            .lines = diagnostics->errors->str,
            .way_out = "correct what it names, or leave out the flag that asks for it",
        };
    const char *skipped = with_substitutions ? skipped_substitution(diagnostics) : NULL;
    if (skipped)
        return (Problem){
            .meaning = "skipped a substitution, and would build the model with its own code",
            .lines = skipped,
            .way_out = "use a name from sources/, which --dump-artifacts writes; in a directory of "
                       "substitutes, every file must have such a name",
        };
    return (Problem){0};
}
