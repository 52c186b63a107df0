#include "recipes/ray/protocol/fingerprint.h"

#include "core/base/system.h"
#include "recipes/run/run.h"
#include "targets/compile/key.h"
#include "targets/iree/identity.h"

/* The names of some parts of a key. Any other is compared as it is. */
#define FILE_PART "the file "
#define FLAG_PART "the flag "
#define CPU_PART "this machine's CPU"
#define IMPORTER_PART "the importer's "

#define UNKNOWN "unknown" /* the value of a directory that is too large to compare */

/* The parts about the importer's install give way to those that all installs of a release share. */
static void describe_import(Fingerprint *fingerprint, const Workspace *ws,
                            const Compilation *compilation)
{
    Inputs *inputs = fingerprint->inputs;
    key_describe_import(inputs, ws, compilation);
    fingerprint->import_key = inputs_key(inputs);
    const char *name = NULL;
    Json *unused = NULL;
    void *next = NULL;
    json_object_foreach_safe (inputs->parts, next, name, unused) {
        if (g_str_has_prefix(name, IMPORTER_PART))
            json_object_del(inputs->parts, name);
    }
    identity_add_importer(inputs, ws, compilation->importer);
}

/* Fills all but `parts` and `for_this_cpu`. */
static Fingerprint *describe(const Workspace *ws, const Compilation *compilation)
{
    Fingerprint *fingerprint = g_new(Fingerprint, 1);
    *fingerprint = (Fingerprint){.parts = json_object(), .inputs = inputs_new()};
    if (compilation->importer)
        describe_import(fingerprint, ws, compilation);
    key_describe_planned_compile(fingerprint->inputs, ws, compilation);
    return fingerprint;
}

/* Some parts hold paths, which are not the same on a node. The flags are among them, and
 * add_flags() stands in for those. */
static bool differs_by_machine(const Compilation *compilation, const char *name, const char *value)
{
    return name[0] == '(' || g_str_has_prefix(name, FLAG_PART) ||
           streq(value, compilation->directory);
}

/* Undoes the move into a scratch workspace. Any other path is the same on every machine. */
static char *path_on_sender(const Workspace *ws, const Order *order, const char *path)
{
    const char *name = path_below(path, ws->root);
    bool is_sender = streq(ws->root, order->root);
    return name && !is_sender ? sender_path_of(order, name) : g_strdup(path);
}

static void add_part(Json *parts, const char *name, const char *value)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    g_autoptr(List) values = json_to_list(json_object_get(parts, valid));
    list_add(values, value ? value : "");
    list_sort(values);
    json_object_set_new(parts, valid, json_from_words(list_words(values)));
}

/* A key that is in doubt lists no more directories, but they must still be compared. */
static void add_file(Fingerprint *fingerprint, const Workspace *ws, const Order *order,
                     const char *spelt, const char *value)
{
    g_autofree char *path = g_canonicalize_filename(spelt, ws->root);
    g_autofree char *original = path_on_sender(ws, order, path);
    g_autofree char *name = g_strconcat(FILE_PART, original, NULL);
    g_autoptr(Inputs) alone = inputs_new();
    if (fingerprint->inputs->doubt && g_file_test(path, G_FILE_TEST_IS_DIR)) {
        inputs_add_path(alone, FILE_PART, path);
        value = alone->doubt ? UNKNOWN : json_get_text(alone->parts, FILE_PART);
    }
    add_part(fingerprint->parts, name, value);
}

/* A node compiles what it runs for its own CPU. For a `compile` it is told the sender's by flags,
 * which cannot make up for another architecture. */
static void add_cpu(Fingerprint *fingerprint, const Order *order)
{
    g_autofree char *arch = system_arch();
    fingerprint->for_this_cpu = true;
    if (!order->runs_there)
        add_part(fingerprint->parts, "the CPU's architecture", arch);
}

/* A flag's value is left out if it has a path, since the file there is a part of its own. So are
 * the flags that follow from the model, which a plan outside a job may not have read. */
static void add_flags(Fingerprint *fingerprint, const Compilation *compilation)
{
    g_autoptr(GString) text = g_string_new(NULL);
    FOR_EACH (const char, flag, compilation->flags) {
        if (list_has(compilation->needed_flags, flag) || list_has(compilation->speed_flags, flag))
            continue;
        size_t length = strlen(flag);
        if (strchr(flag, '/'))
            length = flag[0] == '-' ? strcspn(flag, "=") : 0;
        g_string_append_printf(text, "%.*s\n", (int)length, flag);
    }
    Hash hash = hash_text(text->str);
    add_part(fingerprint->parts, "the list of flags", hash.hex);
}

Fingerprint *fingerprint_new(const Workspace *ws, const Compilation *compilation,
                             const Order *order)
{
    Fingerprint *fingerprint = describe(ws, compilation);
    const char *name = NULL;
    Json *part = NULL;
    json_object_foreach (fingerprint->inputs->parts, name, part) {
        const char *value = json_string_value(part);
        if (streq(name, CPU_PART))
            add_cpu(fingerprint, order);
        else if (g_str_has_prefix(name, FILE_PART))
            add_file(fingerprint, ws, order, name + strlen(FILE_PART), value);
        else if (!differs_by_machine(compilation, name, value))
            add_part(fingerprint->parts, name, value);
    }
    add_flags(fingerprint, compilation);
    return fingerprint;
}

const Compilation *fingerprint_plan_compile(const Args *args, const Order *order, Plan **plan,
                                            GError **error)
{
    *plan = plan_new(args, NULL); /* that of `run` would also check the backend */
    if (!order->runs_there)
        return compile_command_plan(*plan, error);
    const Run *run = run_plan_artifact(*plan, NULL, args, error);
    return run ? run->compilation : NULL;
}

void fingerprint_free(Fingerprint *fingerprint)
{
    json_decref(fingerprint->parts);
    inputs_free(fingerprint->inputs);
    g_free(fingerprint);
}

List *fingerprint_compare(const Fingerprint *fingerprint, const Order *order)
{
    List *differences = list_new();
    const char *name = NULL;
    Json *values = NULL;
    json_object_foreach (order->fingerprint, name, values) {
        const Json *found = json_object_get(fingerprint->parts, name);
        bool is_unknown = streq(json_string_value(json_array_get(values, 0)), UNKNOWN);
        if (!found)
            list_addf(differences, "%s is missing", name);
        else if (!is_unknown && !json_equal(found, values))
            list_addf(differences, "%s differs", name);
    }
    json_object_foreach (fingerprint->parts, name, values) {
        /* With a flag that is not understood, a file may be one that an earlier compile wrote. */
        bool may_be_output = order->in_doubt && g_str_has_prefix(name, FILE_PART);
        if (!may_be_output && !json_object_get(order->fingerprint, name))
            list_addf(differences, "%s is there only", name);
    }
    return differences;
}

bool fingerprint_is_unchanged(const Fingerprint *before, const Fingerprint *after)
{
    return json_equal(before->inputs->parts, after->inputs->parts) &&
           g_string_equal(before->inputs->stamps, after->inputs->stamps);
}

bool fingerprint_still_holds(const Fingerprint *fingerprint, const Workspace *ws,
                             const Compilation *compilation)
{
    g_autoptr(Fingerprint) now = describe(ws, compilation);
    return fingerprint_is_unchanged(fingerprint, now);
}
