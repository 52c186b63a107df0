#include "fs/tree/refusals.h"

#include "fs/tree/pattern.h"

#define HIDDEN_TYPE "a(ayx)"

static GHashTable *texts;       /* of `error`, by directory */
static GHashTable *hidden_jobs; /* by directory */

static void make_tables(void)
{
    if (texts)
        return;
    texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    hidden_jobs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void set_text(const char *directory, const char *text)
{
    if (text)
        g_hash_table_insert(texts, g_strdup(directory), g_strdup(text));
    else
        g_hash_table_remove(texts, directory);
}

void refusals_set(const char *file, const GError *error)
{
    make_tables();
    g_autofree char *directory = tree_path_parent(file);
    g_autofree char *text = error ? g_strdup_printf("%s: %s\n", file, error->message) : NULL;
    set_text("", text);
    const Pattern *error_file = pattern_child(pattern_find(directory), "error");
    if (error_file && !error_file->collection)
        set_text(directory, text);
}

void refusals_hide_last(const char *file, JobId job)
{
    make_tables();
    g_autofree char *directory = tree_path_parent(file);
    if (job && pattern_find(directory)->is_place)
        g_hash_table_insert(hidden_jobs, g_strdup(directory), GSIZE_TO_POINTER(job));
    else
        g_hash_table_remove(hidden_jobs, directory);
}

static void add_hidden(void *directory, void *job, void *builder)
{
    g_variant_builder_add(builder, "(^ayx)", directory, (JobId)GPOINTER_TO_SIZE(job));
}

/* A line can name any directory's `last`, so all hidden jobs are sent. Only a call about a
 * directory or a file in it can show that directory's `error`, so only that text is sent. */
void refusals_pack(Message *input, const char *path)
{
    make_tables();
    const Pattern *pattern = pattern_find(path);
    bool is_directory = pattern && pattern_is_directory(pattern);
    g_autofree char *directory = is_directory ? g_strdup(path) : tree_path_parent(path);
    const char *text = g_hash_table_lookup(texts, directory);
    if (text) {
        message_set_text(input, "refusal", text);
        message_set_text(input, "refusal directory", directory);
    }
    if (!g_hash_table_size(hidden_jobs))
        return;
    GVariantBuilder hidden;
    g_variant_builder_init(&hidden, G_VARIANT_TYPE(HIDDEN_TYPE));
    g_hash_table_foreach(hidden_jobs, add_hidden, &hidden);
    g_variant_dict_insert_value(input, "hidden jobs", g_variant_builder_end(&hidden));
}

void refusals_unpack(Message *input)
{
    make_tables();
    g_hash_table_remove_all(texts);
    g_hash_table_remove_all(hidden_jobs);
    const char *text = message_text(input, "refusal");
    if (text)
        set_text(message_text(input, "refusal directory"), text);
    g_autoptr(GVariantIter) hidden = NULL;
    if (!g_variant_dict_lookup(input, "hidden jobs", HIDDEN_TYPE, &hidden))
        return;
    char *directory = NULL;
    for (JobId job; g_variant_iter_next(hidden, "(^ayx)", &directory, &job);)
        g_hash_table_insert(hidden_jobs, directory, GSIZE_TO_POINTER(job));
}

const char *refusals_text(const char *directory)
{
    make_tables();
    return g_hash_table_lookup(texts, directory);
}

bool refusals_last_is_hidden(const char *directory, JobId last)
{
    make_tables();
    JobId hidden = (JobId)GPOINTER_TO_SIZE(g_hash_table_lookup(hidden_jobs, directory));
    return hidden == last || hidden == ANY_JOB;
}
