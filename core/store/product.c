/* A product is obtained thus:
 *
 * 1. Describe its inputs, whose hash is its key. If the cache has that entry, link its files.
 * 2. Else wait for any job that is making it, take a CPU slot, and make it in a private directory.
 * 3. Describe the inputs again. If none has changed meanwhile, store the outputs in the cache. */
#include "core/store/product.h"

#include "core/base/text.h"
#include "core/store/cache.h"
#include "core/store/objects.h"
#include "core/store/workdir.h"

#define INPUTS_LIMIT (4 << 20)
#define MOST_CHANGES_SHOWN 8
#define DIRECTORY_MARK "\x01" /* stands for the output directory in a stored log */

static Inputs *describe(Step *step, const Product *product)
{
    Inputs *inputs = inputs_new();
    g_autoptr(GError) unusable = NULL;
    if (arg_flag(step->plan->args, "no-cache"))
        inputs_doubt(inputs, "--no-cache was given");
    else if (!cache_open(step->plan->ws, &unusable))
        inputs_doubt(inputs, "%s", unusable->message);
    else
        product->describe(step, inputs);
    return inputs;
}

/* Parts whose names begin with a parenthesis mean nothing to users, and are left out. */
static List *list_changes(const Json *now, Json *before)
{
    g_autoptr(Json) both = json_copy(before);
    json_object_update(both, (Json *)now);
    List *changes = list_new();
    const char *name = NULL;
    Json *unused = NULL;
    json_object_foreach (both, name, unused) {
        const Json *old = json_object_get(before, name);
        const Json *new = json_object_get(now, name);
        if (json_equal(old, new) || name[0] == '(' || changes->len == MOST_CHANGES_SHOWN)
            continue;
        if (!old)
            list_addf(changes, "%s is new", name);
        else
            list_addf(changes, "%s %s", name, new ? "changed" : "is gone");
    }
    return changes;
}

/* `previous` is the inputs_text() of the subject's last product, or NULL. */
static char *explain_miss(const Product *product, const Inputs *inputs, const GString *previous)
{
    g_autoptr(Json) before = previous ? json_loads(previous->str, 0, NULL) : NULL;
    if (!before)
        return g_strconcat("the first time for this ", product->subject_kind, NULL);
    if (json_equal(inputs->parts, before))
        return g_strdup("nothing changed, but the cache has no intact entry (it failed, or was "
                        "evicted or cleared)");
    g_autoptr(List) changes = list_changes(inputs->parts, before);
    return changes->len ? list_join(changes, "; ") : g_strdup("the command changed");
}

/* Keeps these inputs for the next time, and gives the text of the previous ones, or NULL. */
static GString *swap_previous(const Workspace *ws, const Product *product, const Inputs *inputs)
{
    Hash name = hash_text(product->subject);
    g_autofree char *path = path_join(ws->state, "previous", name.hex);
    g_autofree char *text = inputs_text(inputs);
    GString *previous = file_read(path, INPUTS_LIMIT, NULL);
    if (previous && streq(previous->str, text))
        return previous;
    if (directory_make_parent(path, NULL) && file_remove_tree(path, NULL))
        file_create(path, text, strlen(text), 0600, NULL);
    return previous;
}

/* Notes a hit, which is the cache's entry, or with NULL a miss and its reason. */
static void record_outcome(Step *step, const Product *product, const Inputs *inputs,
                           const Json *hit)
{
    const Workspace *ws = step->plan->ws;
    if (arg_flag(step->plan->args, "no-cache"))
        return;
    g_autofree char *why = NULL;
    if (inputs->doubt) {
        why = g_strconcat("not cached: ", inputs->doubt, NULL);
    } else if (product->subject) {
        g_autoptr(GString) previous = swap_previous(ws, product, inputs);
        if (!hit)
            why = explain_miss(product, inputs, previous);
    }
    step_record_cache(step, hit != NULL, why);
    if (hit)
        cache_count_hit(ws, hit);
    else
        cache_count_miss(ws);
}

Json *inputs_look_up(const Workspace *ws, const Inputs *inputs)
{
    Hash key = inputs_key(inputs);
    g_autofree char *objects = objects_directory(ws);
    return inputs->doubt ? NULL : cache_fetch(ws, &key, objects);
}

/* The entry, once its files are the job's artifacts and so cannot go away. */
static Json *fetch(Step *step, const Inputs *inputs)
{
    g_autoptr(Json) entry = inputs_look_up(step->plan->ws, inputs);
    const char *name = NULL;
    Json *hex = NULL;
    json_object_foreach (json_object_get(entry, "files"), name, hex) {
        Hash hash = hash_from_hex(json_string_value(hex));
        if (!artifact_add_object(step, name, &hash, NULL))
            return NULL;
    }
    return g_steal_pointer(&entry);
}

/* Ends the step as if it had run, with the log that the entry has. */
static bool restore(Step *step, const Product *product, const Inputs *inputs, Json *entry,
                    GError **error)
{
    if (!step_begin(step, error))
        return false;
    record_outcome(step, product, inputs, entry);
    g_autofree char *command = text_join_words(list_words(step->argv));
    g_autoptr(GString) log = g_string_new(json_get_text(entry, "log"));
    g_string_replace(log, DIRECTORY_MARK, product->directory, 0);
    step_log(step, "# from the cache: %s%s%s", command, log->len ? "\n" : "", g_strchomp(log->str));
    step_record_command(step, list_words(step->argv));
    json_object_update(product->files, json_object_get(entry, "files"));
    return true;
}

/* Makes artifacts of these outputs, and adds their names and hashes to `files`. */
static bool collect(Step *step, const Workdir *workdir, Words outputs, Json *files, GError **error)
{
    FOR_EACH_WORD (output, outputs) {
        g_autoptr(List) names = directory_walk(workdir->real, output);
        FOR_EACH (const char, name, names) {
            g_autofree char *path = path_join(workdir->real, name);
            Hash hash;
            if (!artifact_add_file(step, name, path, true, &hash, error))
                return false;
            json_set_text(files, name, hash.hex);
        }
    }
    json_object_update(workdir->product->files, files);
    return true;
}

static bool enter_in_cache(Step *step, Workdir *workdir, const Inputs *inputs, Json *entry,
                           GError **error)
{
    const Workspace *ws = step->plan->ws;
    g_autofree char *objects = objects_directory(ws);
    Hash key = inputs_key(inputs);
    g_auto(Fd) lock = cache_begin_store(ws, error);
    return lock >= 0 && workdir_move_to_cache(workdir, entry, error) &&
           cache_finish_store(ws, &lock, &key, entry, objects, error);
}

static bool are_unchanged(const Inputs *before, const Inputs *after)
{
    return !after->doubt && json_equal(before->parts, after->parts) &&
           g_string_equal(before->stamps, after->stamps);
}

/* A product that cannot be cached is still a success, so this only logs why. */
static void store(Step *step, Workdir *workdir, const Inputs *before, Json *entry,
                  GString *transcript)
{
    g_autoptr(Inputs) after = describe(step, workdir->product);
    g_autoptr(GError) error = NULL;
    bool whole_log = transcript->len < TRANSCRIPT_LIMIT;
    g_string_replace(transcript, workdir->product->directory, DIRECTORY_MARK, 0);
    json_set_text(entry, "log", transcript->str);
    if (!are_unchanged(before, after))
        step_log(step, "# not cached: an input changed while this ran");
    else if (before->holds_local_paths && step->plan->remote_maker)
        step_log(step, "# not cached: it holds the paths of the machine that made it");
    else if (!whole_log)
        step_log(step, "# not cached: it printed too much to replay");
    else if (!enter_in_cache(step, workdir, before, entry, &error))
        step_log(step, "# not cached: %s", error->message);
}

static bool make_in(Step *step, const Workdir *workdir, GString *transcript, GError **error)
{
    const RemoteMaker *remote = step->plan->remote_maker;
    if (remote) {
        Product there = *workdir->product;
        there.directory = workdir->real;
        return remote->deliver(step, &there, transcript, error);
    }
    List *planned = step->argv;
    step->argv = workdir_command(workdir, list_words(planned));
    step->relocation = &(Relocation){.planned = list_words(planned),
                                     .private_directory = workdir->path,
                                     .planned_directory = workdir->product->directory};
    bool ok = workdir->product->make(step, transcript, error);
    step->relocation = NULL;
    g_ptr_array_unref(step->argv);
    step->argv = planned;
    return ok;
}

/* `inputs` are from before the making began. */
static bool make(Step *step, const Product *product, const Inputs *inputs, int64_t began,
                 GError **error)
{
    record_outcome(step, product, inputs, NULL);
    g_autoptr(Workdir) workdir =
        workdir_new(step->plan->job, product, step->input, !inputs->doubt, error);
    if (!workdir)
        return false;
    g_autoptr(GString) transcript = g_string_new(NULL);
    g_autoptr(Json) files = json_object();
    if (!make_in(step, workdir, transcript, error)) {
        collect(step, workdir, product->dumps, files, NULL);
        return false;
    }
    int64_t milliseconds = (g_get_monotonic_time() - began) / 1000;
    g_autoptr(Json) entry =
        json_pack("{sO sI}", "files", files, "milliseconds", (json_int_t)milliseconds);
    if (!collect(step, workdir, product->outputs, files, error))
        return false;
    if (!inputs->doubt)
        store(step, workdir, inputs, entry, transcript);
    return true;
}

static bool take_slot(Step *step, const Product *product, GError **error)
{
    step_need(step, NEED_CPU, 1);
    step_need(step, NEED_MEMORY, product->memory_mib);
    step_need(step, NEED_MACHINE, NEED_SHARED);
    return step_begin(step, error);
}

static bool give_back_slot(Step *step, GError **error)
{
    FOR_EACH_WORD (name, WORDS(NEED_CPU, NEED_MEMORY, NEED_MACHINE))
        step_drop_need(step, name);
    return step_begin(step, error);
}

/* If another job is making this product, waits for it. `*entry` is then what it made, or NULL. */
static bool await_other_maker(Step *step, const Inputs *inputs, Json **entry, GError **error)
{
    Hash key = inputs_key(inputs);
    if (inputs->doubt || !cache_is_being_made(step->plan->ws, &key))
        return true;
    if (!cache_await_maker(step, &key, error))
        return false;
    *entry = fetch(step, inputs);
    return true;
}

/* What cannot be cached is made by every job that needs it. */
static bool take_right_to_make(const Step *step, const Inputs *inputs, Fd *right)
{
    Hash key = inputs_key(inputs);
    return inputs->doubt || cache_become_maker(step->plan->ws, &key, right);
}

/* For the job that has the right to make it. The last such job may have finished a moment ago. */
static bool make_unless_cached(Step *step, const Product *product, const Inputs *inputs, Fd *right,
                               GError **error)
{
    g_autoptr(Json) entry = fetch(step, inputs);
    if (!entry)
        return make(step, product, inputs, g_get_monotonic_time(), error);
    fd_close(right);
    return restore(step, product, inputs, entry, error);
}

/* Of several jobs that need the same product, one makes it and the others then find it. Only a job
 * that has its CPU slot may be that one, so nobody waits for a job that is itself waiting. */
static bool make_here(Step *step, const Product *product, const Inputs *inputs, GError **error)
{
    g_autoptr(Inputs) latest = NULL;
    for (;;) {
        g_autoptr(Json) entry = NULL;
        if (!await_other_maker(step, inputs, &entry, error))
            return false;
        if (entry)
            return restore(step, product, inputs, entry, error);

        if (!take_slot(step, product, error))
            return false;
        if (latest)
            inputs_free(latest);
        latest = describe(step, product); /* again, after what may have been hours */
        inputs = latest;
        g_auto(Fd) right = -1;
        if (take_right_to_make(step, inputs, &right))
            return make_unless_cached(step, product, inputs, &right, error);
        if (!give_back_slot(step, error))
            return false;
    }
}

static bool obtain(Step *step, const Product *product, GError **error)
{
    g_autoptr(Inputs) inputs = describe(step, product);
    g_autoptr(Json) entry = fetch(step, inputs);
    if (entry)
        return restore(step, product, inputs, entry, error);
    int64_t began = g_get_monotonic_time();
    if (step->plan->remote_maker && !step->plan->remote_maker->await(step, error))
        return false;
    if (step->plan->remote_maker) /* the wait may have taken it out of the plan */
        return make(step, product, inputs, began, error);
    return make_here(step, product, inputs, error);
}

static bool copy_beside_input(const Step *step, const Product *product, GError **error)
{
    FOR_EACH_WORD (output, product->outputs) {
        g_autofree char *artifact = artifact_path(step->plan->job, output);
        g_autofree char *path = path_join(product->directory, output);
        if (!file_remove_tree(path, error) || !file_copy(artifact, path, 0600, error))
            return false;
    }
    return true;
}

bool product_obtain(Step *step, const Product *product, GError **error)
{
    if (!obtain(step, product, error))
        return false;
    return product->input != INPUT_IS_FILE || copy_beside_input(step, product, error);
}
