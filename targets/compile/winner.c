#include "targets/compile/winner.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "core/base/yaml.h"
#include "core/base/yaml_write.h"
#include "targets/model/model.h"

#define FORMAT "1"
#define HEADING "# Found by `merlinfs tune`. `--tuned` applies it to compile, run and pack.\n"
#define LONGEST_NAME 200
#define MOST_THREADS 1024

typedef struct {
    const char *key;
    size_t offset;
    bool is_list;
    bool is_required;
} Field;

#define FIELD(field, ...)                                             \
    {                                                                 \
        .key = #field, .offset = offsetof(Winner, field), __VA_ARGS__ \
    }

static const Field fields[] = {
    FIELD(model, .is_required = true),
    FIELD(model_sha256),
    FIELD(function),
    FIELD(shapes, .is_list = true),
    FIELD(dims, .is_list = true),
    FIELD(target, .is_required = true),
    FIELD(hw),
    FIELD(backend, .is_required = true),
    FIELD(hardware),
    FIELD(time),
    FIELD(gain),
    FIELD(choices, .is_list = true),
    FIELD(compiler, .is_required = true),
    FIELD(flags, .is_list = true, .is_required = true),
    FIELD(device),
    {0},
};

static char **text_of(const Winner *winner, const Field *field)
{
    return (char **)((char *)winner + field->offset);
}

static List **list_in(const Winner *winner, const Field *field)
{
    return (List **)((char *)winner + field->offset);
}

Winner *winner_new(void)
{
    Winner *winner = g_new0(Winner, 1);
    FOR_EACH_ROW (Field, field, fields, key)
        if (field->is_list)
            *list_in(winner, field) = list_new();
    return winner;
}

void winner_free(Winner *winner)
{
    FOR_EACH_ROW (Field, field, fields, key) {
        if (field->is_list)
            g_ptr_array_unref(*list_in(winner, field));
        else
            g_free(*text_of(winner, field));
    }
    g_free(winner->path);
    g_free(winner);
}

static bool read_text(const Yaml *value, const char *key, char **text, GError **error)
{
    if (!value->text)
        return fail(error, EINVAL, "%s:%d: `%s` takes text, not %s", value->file, value->line, key,
                    yaml_kind_name(value->kind));
    *text = g_strdup(value->text);
    return true;
}

static bool read_field(Winner *winner, const Field *field, const Yaml *root, GError **error)
{
    const Yaml *value = yaml_get(root, field->key);
    if (!value)
        return !field->is_required || fail(error, EINVAL, "%s has no `%s`", root->file, field->key);
    if (!field->is_list)
        return read_text(value, field->key, text_of(winner, field), error);
    if (!yaml_expect(value, YAML_LIST, field->key, error))
        return false;
    FOR_EACH (const Yaml, item, value->items) {
        char *text = NULL;
        if (!read_text(item, field->key, &text, error))
            return false;
        g_ptr_array_add(*list_in(winner, field), text);
    }
    return true;
}

/* A key that is misspelt would silently lose its value. */
static bool check_keys(const Yaml *root, GError **error)
{
    g_autoptr(List) known = list_of(WORDS("format", "emulated", "threads"));
    FOR_EACH_ROW (Field, field, fields, key)
        list_add(known, field->key);
    return yaml_expect_keys(root, list_words(known), error);
}

static bool read_threads(Winner *winner, const Yaml *root, GError **error)
{
    const char *device = winner->device;
    if (device && !g_strv_contains(WORDS("local-task", "local-sync"), device))
        return fail(error, EINVAL, "%s: `device` takes local-task or local-sync", root->file);
    const Yaml *value = yaml_get(root, "threads");
    gint64 count = 0;
    if (value && !g_ascii_string_to_signed(value->text ? value->text : "", 10, 1, MOST_THREADS,
                                           &count, NULL))
        return fail(error, EINVAL, "%s:%d: `threads` takes 1 to %d", value->file, value->line,
                    MOST_THREADS);
    winner->threads = (int)count;
    return true;
}

static Winner *winner_read(const char *path, GError **error)
{
    g_autoptr(YamlDoc) document = yaml_load(path, error);
    if (!document)
        return NULL;
    const Yaml *root = document->root;
    if (!streq(yaml_text(root, "format"), FORMAT)) {
        fail(error, EINVAL, "%s is no winner of format " FORMAT ", which this merlinfs reads",
             path);
        return NULL;
    }
    g_autoptr(Winner) winner = winner_new();
    winner->path = g_strdup(path);
    winner->is_emulated = yaml_is_true(yaml_get(root, "emulated"));
    if (!check_keys(root, error))
        return NULL;
    FOR_EACH_ROW (Field, field, fields, key)
        if (!read_field(winner, field, root, error))
            return NULL;
    list_sort(winner->dims);
    return read_threads(winner, root, error) ? g_steal_pointer(&winner) : NULL;
}

GPtrArray *winners_load(const Workspace *ws, const char *stem, GError **error)
{
    g_autoptr(GPtrArray) winners = g_ptr_array_new_with_free_func((GDestroyNotify)winner_free);
    g_autofree char *directory = path_join(ws->root, WINNERS);
    g_autoptr(List) names = directory_list(directory, WINNER_SUFFIX);
    FOR_EACH (const char, name, names) {
        g_autofree char *path = g_strconcat(directory, "/", name, WINNER_SUFFIX, NULL);
        g_autoptr(GError) cause = NULL;
        Winner *winner = winner_read(path, &cause);
        if (winner) {
            g_ptr_array_add(winners, winner);
        } else if (g_str_has_prefix(name, stem)) {
            fail(error, EINVAL, "%s; mend that file, or remove it and tune again", cause->message);
            return NULL;
        }
    }
    return g_steal_pointer(&winners);
}

const Winner *winners_find_like(const GPtrArray *winners, const Winner *other)
{
    FOR_EACH (const Winner, winner, winners) {
        bool has_same_call = streq(winner->model, other->model) &&
                             streq(winner->function, other->function) &&
                             g_strv_equal(list_words(winner->dims), list_words(other->dims));
        bool has_same_place = streq(winner->target, other->target) &&
                              streq(winner->hw, other->hw) &&
                              streq(winner->backend, other->backend);
        if (has_same_call && has_same_place)
            return winner;
    }
    return NULL;
}

/* STEM_BACKEND[_HW][_SIZE...].yaml, with a number if another file has that name. */
static char *choose_path(const Workspace *ws, const Winner *winner, const char *stem)
{
    g_autoptr(List) parts = list_of(WORDS(stem, winner->backend, winner->hw));
    FOR_EACH (const char, dim, winner->dims)
        list_add(parts, strrchr(dim, '=') + 1);
    g_autofree char *name = list_join(parts, "_");
    for (int number = 1;; number++) {
        g_autofree char *ending = number > 1 ? g_strdup_printf("-%d", number) : g_strdup("");
        g_autofree char *path = g_strdup_printf("%s/" WINNERS "/%.*s%s" WINNER_SUFFIX, ws->root,
                                                LONGEST_NAME, name + strspn(name, "."), ending);
        if (!file_or_link_exists(path))
            return g_steal_pointer(&path);
    }
}

static void append_value(GString *out, const char *key, Json *value)
{
    yaml_append_entry(out, 0, key, value);
    json_decref(value);
}

static GString *winner_text(const Winner *winner)
{
    GString *out = g_string_new(HEADING "format: " FORMAT "\n");
    FOR_EACH_ROW (Field, field, fields, key) {
        if (field->is_list && (*list_in(winner, field))->len)
            append_value(out, field->key, json_from_words(list_words(*list_in(winner, field))));
        else if (!field->is_list && *text_of(winner, field))
            append_value(out, field->key, json_text(*text_of(winner, field)));
    }
    if (winner->threads)
        append_value(out, "threads", json_integer(winner->threads));
    if (winner->is_emulated)
        append_value(out, "emulated", json_true());
    return out;
}

bool winner_save(const Workspace *ws, Winner *winner, GError **error)
{
    g_autofree char *lock_path = path_join(ws->state, WINNERS ".lock");
    g_auto(Fd) lock = file_lock(lock_path, error);
    g_autofree char *stem = model_stem(winner->model);
    g_autoptr(GPtrArray) winners = lock >= 0 ? winners_load(ws, stem, error) : NULL;
    if (!winners)
        return false;
    const Winner *earlier = winners_find_like(winners, winner);
    g_free(winner->path);
    winner->path = earlier ? g_strdup(earlier->path) : choose_path(ws, winner, stem);
    g_autoptr(GString) text = winner_text(winner);
    return file_replace(winner->path, text->str, 0666, error);
}
