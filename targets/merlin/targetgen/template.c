#include "targets/merlin/targetgen/template.h"

#include "core/base/text.h"
#include "targets/merlin/targetgen/filters.h"
#include "targets/merlin/targetgen/lookup.h"

#define PATH_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_."
#define MOST_FILTERS 4 /* in one expression, as each may double its size */
#define SHOWN_LENGTH 60

/* `{{ path | filter }}`, or a comment, which has an empty path. */
typedef struct {
    char path[NAME_MAX + 1];
    const Filter *filters[MOST_FILTERS];
    size_t filter_count;
    const char *end; /* just after its closing braces */
} Tag;

static bool is_path(const char *text)
{
    return g_ascii_isalpha(*text) && !text[strspn(text, PATH_CHARACTERS)] &&
           strlen(text) <= NAME_MAX;
}

static bool parse_expression(char *expression, Tag *tag, GError **error)
{
    const char *path = g_strstrip(strsep(&expression, "|"));
    if (!is_path(path))
        return fail(error, EINVAL, "this expression is not supported; write a.b, or a.b | filter");
    g_strlcpy(tag->path, path, sizeof tag->path);
    while (expression) {
        if (tag->filter_count == MOST_FILTERS)
            return fail(error, EINVAL, "an expression takes at most %d filters", MOST_FILTERS);
        const Filter *filter = filter_find(g_strstrip(strsep(&expression, "|")), error);
        if (!filter)
            return false;
        tag->filters[tag->filter_count++] = filter;
    }
    return true;
}

static bool parse_tag(const char *start, Tag *tag, GError **error)
{
    if (g_str_has_prefix(start, "{%"))
        return fail(error, EINVAL,
                    "statements are not supported; choose fragments by their front matter, and "
                    "show lists with a filter such as bullet_list");
    bool is_comment = g_str_has_prefix(start, "{#");
    const char *closing = is_comment ? "#}" : "}}";
    const char *inside = start + strlen("{{");
    const char *close = strstr(inside, closing);
    if (!close)
        return fail(error, EINVAL, "this is not closed by %s", closing);
    *tag = (Tag){.end = close + strlen(closing)};
    if (is_comment)
        return true;
    g_autofree char *expression = g_strndup(inside, (size_t)(close - inside));
    return parse_expression(expression, tag, error);
}

/* Gives the end of the text if there is none. */
static const char *find_tag(const char *text)
{
    for (const char *at = strchr(text, '{'); at; at = strchr(at + 1, '{'))
        if (at[1] && strchr("{%#", at[1]))
            return at;
    return text + strlen(text);
}

/* Puts the file, the line and the tag itself before the error's message. */
static bool fail_at(const Template *template, const char *start, GError **error)
{
    int line = template->line;
    for (const char *at = template->text; at < start; at++)
        line += *at == '\n';
    size_t length = strcspn(start, "}\n");
    g_autofree char *whole = g_strndup(start, length + strspn(start + length, "}"));
    g_autofree char *shown = text_one_line(whole, SHOWN_LENGTH);
    g_prefix_error(error, "%s:%d: %s: ", template->file, line, shown);
    return false;
}

bool template_check(const Template *template, List *paths, GError **error)
{
    Tag tag;
    for (const char *start = find_tag(template->text); *start; start = find_tag(tag.end)) {
        if (!parse_tag(start, &tag, error))
            return fail_at(template, start, error);
        if (paths && *tag.path)
            list_add(paths, tag.path);
    }
    return true;
}

static Json *evaluate(const Tag *tag, const Json *scope, GError **error)
{
    if (!*tag->path)
        return json_text("");
    Json *value = lookup_required(scope, tag->path, error);
    for (size_t i = 0; value && i < tag->filter_count; i++) {
        g_autoptr(Json) before = value;
        value = filter_apply(tag->filters[i], before, error);
    }
    return value;
}

/* The value of the tag at `*at`, which moves to its end. */
static Json *take_tag(const Template *template, const char **at, const Json *scope, GError **error)
{
    Tag tag;
    Json *value = parse_tag(*at, &tag, error) ? evaluate(&tag, scope, error) : NULL;
    if (value)
        *at = tag.end;
    else
        fail_at(template, *at, error);
    return value;
}

bool template_render(const Template *template, const Json *scope, GString *out, GError **error)
{
    for (const char *at = template->text; *at;) {
        const char *start = find_tag(at);
        g_string_append_len(out, at, start - at);
        at = start;
        if (*at) {
            g_autoptr(Json) value = take_tag(template, &at, scope, error);
            if (!value)
                return false;
            value_show(out, value);
        }
        if (template->limit && out->len > template->limit)
            return fail(error, EFBIG, "%s: its text comes to more than the limit of %zu bytes",
                        template->file, template->limit);
    }
    return true;
}

Json *template_value(const Template *template, const Json *scope, GError **error)
{
    const char *text = template->text;
    bool is_one_expression = g_str_has_prefix(text, "{{") && streq(strstr(text, "}}"), "}}");
    if (is_one_expression)
        return take_tag(template, &text, scope, error);
    g_autoptr(GString) out = g_string_new(NULL);
    return template_render(template, scope, out, error) ? json_text(out->str) : NULL;
}
