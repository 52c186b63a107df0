/* Any line that has the form of an error is one. The table of symptoms adds the complaints that are
 * worded otherwise. Warnings and dumps quote MLIR, whose strings and comments may say anything. */
#include "targets/compile/diagnostics.h"

#include "core/base/text.h"

#define MOST_LINES_KEPT 64
#define LINES_OF_DETAIL 3
#define NOT_SUBSTITUTED "could not perform the requested substitution as the executable `"
#define SUBSTITUTED "NOTE: hal.executable `"

/* What may follow a symptom and say more: LLVM's guess at a flag, the status of IREE's run-time,
 * and the node that ONNX's checker refuses. */
#define DETAIL ": Did you mean '|^\\S+:\\d+: [A-Z_]+; |^==> Context|OpType: |^ is not output of"

static const Symptom went_on = {
    .meaning = "printed an error and went on, so its output may lack what was asked for",
    .way_out = "correct what it names, or leave out the flag that asks for it",
};

static const Symptom not_substituted = {
    .meaning = "skipped a substitution, and would build the model with its own code",
    .way_out = "use a name from sources/, which --dump-artifacts writes; in a directory of "
               "substitutes, every file must have such a name",
};

struct Diagnostics {
    SymptomTraits tool;
    const Symptom *symptom; /* of those that were printed, the first in the table */
    List *symptom_lines;
    int details_left; /* how many more lines may still belong to the symptom */
    List *errors;
    List *places;
    GHashTable *skipped;     /* executables that were not substituted, each with its line */
    GHashTable *substituted; /* those that were */
    List *skipped_lines;
};

Diagnostics *diagnostics_new(SymptomTraits tool)
{
    Diagnostics *diagnostics = g_new(Diagnostics, 1);
    *diagnostics = (Diagnostics){
        .tool = tool,
        .symptom_lines = list_new(),
        .errors = list_new(),
        .places = list_new(),
        .skipped = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .substituted = text_set_new(),
        .skipped_lines = list_new(),
    };
    return diagnostics;
}

void diagnostics_free(Diagnostics *diagnostics)
{
    g_ptr_array_unref(diagnostics->symptom_lines);
    g_ptr_array_unref(diagnostics->errors);
    g_ptr_array_unref(diagnostics->places);
    g_hash_table_unref(diagnostics->skipped);
    g_hash_table_unref(diagnostics->substituted);
    g_ptr_array_unref(diagnostics->skipped_lines);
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

static void keep_line(List *lines, const char *line)
{
    if (lines->len < MOST_LINES_KEPT)
        list_add(lines, line);
}

/* An error's own location may have quotes, so its message counts whatever comes before. */
static const Symptom *symptom_in(const Diagnostics *diagnostics, const char *line, bool is_an_error)
{
    FOR_EACH_ROW (Symptom, row, symptoms, sign) {
        if (!(row->traits & diagnostics->tool))
            continue;
        bool has_sign = is_an_error ? strstr(line, row->sign) : find_unquoted(line, row->sign);
        if (has_sign && (!row->pattern || g_regex_match_simple(row->pattern, line, G_REGEX_RAW, 0)))
            return row;
    }
    return NULL;
}

static void note_symptom(Diagnostics *diagnostics, const Symptom *symptom, const char *line)
{
    if (symptom && (!diagnostics->symptom || symptom < diagnostics->symptom)) {
        diagnostics->symptom = symptom;
        g_ptr_array_set_size(diagnostics->symptom_lines, 0);
    }
    if (symptom && symptom == diagnostics->symptom) {
        keep_line(diagnostics->symptom_lines, line);
        diagnostics->details_left = LINES_OF_DETAIL;
    } else if (diagnostics->details_left) {
        diagnostics->details_left--;
        if (g_regex_match_simple(DETAIL, line, G_REGEX_RAW, 0))
            keep_line(diagnostics->symptom_lines, line);
    }
}

static void note_substitution(Diagnostics *diagnostics, const char *line)
{
    const char *skipped = find_unquoted(line, NOT_SUBSTITUTED);
    if (skipped)
        g_hash_table_insert(diagnostics->skipped, executable_name(skipped), g_strdup(line));
    const char *substituted = find_unquoted(line, SUBSTITUTED);
    if (substituted)
        g_hash_table_add(diagnostics->substituted, executable_name(substituted));
}

static bool is_note(const char *line)
{
    const char *severity = after_location(line);
    return severity && g_str_has_prefix(severity, "note: ");
}

void diagnostics_add_line(Diagnostics *diagnostics, const char *line)
{
    bool is_an_error = is_error(line);
    const Symptom *symptom = symptom_in(diagnostics, line, is_an_error);
    note_symptom(diagnostics, symptom, line);
    bool follows_cause = symptom && symptom->traits & FOLLOWS_CAUSE;
    if (is_an_error && !(follows_cause && diagnostics->errors->len))
        keep_line(diagnostics->errors, line);
    if (is_an_error || (diagnostics->errors->len && is_note(line)))
        keep_line(diagnostics->places, line);
    note_substitution(diagnostics, line);
}

Problem diagnostics_of_failure(const Diagnostics *diagnostics)
{
    const Symptom *symptom = diagnostics->symptom;
    bool speaks_for_itself = symptom && !(symptom->traits & FOLLOWS_CAUSE);
    return (Problem){
        .symptom = symptom,
        .lines = speaks_for_itself ? diagnostics->symptom_lines : diagnostics->errors,
        .places = diagnostics->places,
    };
}

/* The lines about executables that were never substituted. One complaint proves nothing: folding
 * constants is a compile of its own, which also looks for each executable, in vain. */
static const List *skipped_substitutions(Diagnostics *diagnostics)
{
    g_ptr_array_set_size(diagnostics->skipped_lines, 0);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, diagnostics->skipped);
    for (void *name, *line; g_hash_table_iter_next(&iterator, &name, &line);)
        if (!g_hash_table_contains(diagnostics->substituted, name))
            keep_line(diagnostics->skipped_lines, line);
    return diagnostics->skipped_lines;
}

Problem diagnostics_despite_success(Diagnostics *diagnostics, bool with_substitutions)
{
    if (diagnostics->symptom && diagnostics->symptom->traits & DESPITE_SUCCESS)
        return diagnostics_of_failure(diagnostics);
    if (diagnostics->errors->len)
        return (Problem){.symptom = &went_on, .lines = diagnostics->errors};
    const List *skipped = skipped_substitutions(diagnostics);
    if (with_substitutions && skipped->len)
        return (Problem){.symptom = &not_substituted, .lines = skipped};
    return (Problem){0};
}
