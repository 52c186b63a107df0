#include "core/store/inputs.h"

#include "core/base/walk.h"

#define MOST_LISTED 10000
#define RULES_VERSION "2" /* raise it if an entry that an earlier release stored may be wrong */

/* JSON holds only UTF-8, and replacing other bytes could make two inputs look the same. */
void inputs_add_text(Inputs *inputs, const char *name, const char *text)
{
    g_autofree char *key =
        g_utf8_validate(name, -1, NULL) ? g_strdup(name) : g_strescape(name, NULL);
    if (!text || g_utf8_validate(text, -1, NULL))
        json_set_text(inputs->parts, key, text);
    else
        json_set_text(inputs->parts, key, hash_text(text).hex);
}

void inputs_doubt(Inputs *inputs, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!inputs->doubt)
        inputs->doubt = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

Hash inputs_hash_file(Inputs *inputs, const char *path)
{
    g_autoptr(GError) error = NULL;
    Hash hash = {.hex = "absent"};
    bool has_writer = false;
    hash_append_stamp(inputs->stamps, path);
    if (!hash_file_noting_writer(path, &hash, &has_writer, &error) && file_exists(path))
        inputs_doubt(inputs, "%s", error->message);
    if (has_writer)
        inputs_doubt(inputs, "%s is open or mapped for writing", path);
    return hash;
}

typedef struct {
    Inputs *inputs;
    const char *top;
    GString *text; /* a line for each file: its hash and its name */
} Listing;

/* Stops at the first doubt, since a word of a flag can happen to name any directory. */
static WalkAction add_to_listing(const WalkEntry *entry, void *data)
{
    Listing *listing = data;
    Inputs *inputs = listing->inputs;
    if (entry->kind == WALK_DIRECTORY) {
        hash_append_stamp(inputs->stamps, entry->path); /* shows a file that came and went */
    } else if (entry->kind != WALK_UNLISTABLE) {
        Hash hash = inputs_hash_file(inputs, entry->path);
        g_string_append_printf(listing->text, "%s %s\n", hash.hex, entry->name);
    } else if (entry->cause == E2BIG) {
        inputs_doubt(inputs, "with %s, the directories that are named hold more than %d files",
                     listing->top, MOST_LISTED);
    } else {
        inputs_doubt(inputs, "%s cannot be listed", entry->path);
    }
    return inputs->doubt ? WALK_STOP : WALK_CONTINUE;
}

static Hash hash_directory(Inputs *inputs, const char *path)
{
    g_autoptr(GString) text = g_string_new(NULL);
    Walk walk = {.visit = add_to_listing,
                 .data = &(Listing){.inputs = inputs, .top = path, .text = text},
                 .links = FOLLOW_TOP_LINK,
                 .names_left = &inputs->names_left};
    walk_tree(path, "", &walk);
    return hash_text(text->str);
}

void inputs_add_path(Inputs *inputs, const char *name, const char *path)
{
    list_add(inputs->paths, path);
    Hash hash = g_file_test(path, G_FILE_TEST_IS_DIR) ? hash_directory(inputs, path)
                                                      : inputs_hash_file(inputs, path);
    inputs_add_text(inputs, name, hash.hex);
}

Inputs *inputs_new(void)
{
    Inputs *inputs = g_new(Inputs, 1);
    *inputs = (Inputs){.parts = json_object(),
                       .stamps = g_string_new(NULL),
                       .paths = list_new(),
                       .names_left = MOST_LISTED};
    return inputs;
}

void inputs_free(Inputs *inputs)
{
    g_ptr_array_unref(inputs->paths);
    json_decref(inputs->parts);
    g_string_free(inputs->stamps, TRUE);
    g_free(inputs->doubt);
    g_free(inputs);
}

char *inputs_text(const Inputs *inputs)
{
    GString *text = g_string_new(NULL);
    json_append(text, inputs->parts, JSON_COMPACT | JSON_SORT_KEYS);
    return g_string_free(text, FALSE);
}

Hash inputs_key(const Inputs *inputs)
{
    g_autofree char *text = inputs_text(inputs);
    g_autofree char *versioned = g_strconcat(RULES_VERSION, text, NULL);
    return hash_text(versioned);
}
