#include "recipes/ray/reading.h"

#include "recipes/ray/task.h"
#include "targets/compile/key.h"
#include "targets/iree/identity.h"

#include <sys/utsname.h>

/* The names of some parts of a key. Any other is compared as it is. */
#define FILE_PART "the file "
#define FLAG_PART "the flag "
#define CPU_PART "this machine's CPU"
#define IMPORTER_PART "the importer's "

#define UNKNOWN "unknown"

static void describe_import(Reading *reading, const Workspace *ws, const Compilation *compilation)
{
    Inputs *inputs = reading->inputs;
    key_describe_import(inputs, ws, compilation);
    reading->import_key = inputs_key(inputs);
    const char *name = NULL;
    Json *unused = NULL;
    void *next = NULL;
    json_object_foreach_safe (inputs->parts, next, name, unused) {
        if (g_str_has_prefix(name, IMPORTER_PART))
            json_object_del(inputs->parts, name);
    }
    identity_add_importer(inputs, ws, compilation->importer);
}

/* Without `parts`. The source takes the place of the staged MLIR, which does not exist yet. */
static Reading *describe(const Workspace *ws, const Compilation *compilation)
{
    g_autofree char *staged = path_join(compilation->directory, compilation->staged);
    g_autofree char *result = path_join(compilation->directory, compilation->result);
    const char *source = compilation->stages_nothing ? staged : compilation->model.source;
    g_autoptr(List) argv = list_of(WORDS(compilation->compiler->path, source, "-o", result));
    list_add_all(argv, list_words(compilation->flags));
    Reading *reading = g_new(Reading, 1);
    *reading = (Reading){.parts = json_object(), .inputs = inputs_new()};
    if (compilation->importer)
        describe_import(reading, ws, compilation);
    key_describe_compile(reading->inputs, ws, compilation, list_words(argv));
    return reading;
}

/* Such as the flags, whose paths are moved; add_flags() stands in for those. */
static bool differs_by_place(const Compilation *compilation, const char *name, const char *value)
{
    return name[0] == '(' || g_str_has_prefix(name, FLAG_PART) ||
           streq(value, compilation->directory);
}

/* Undoes the move into a scratch workspace. Any other path is the same on every machine. */
static char *path_at_home(const Workspace *ws, const Json *order, const char *path)
{
    const char *root = json_get_text(order, "root"), *name = path_below(path, ws->root);
    if (!name || streq(ws->root, root))
        return g_strdup(path);
    const char *in_state = path_below(name, ELSEWHERE_STATE),
               *outside = path_below(name, OUTSIDE_FILES);
    if (in_state)
        return path_join(json_get_text(order, "state"), in_state);
    return outside ? path_join("/", outside) : path_join(root, name);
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
static void add_file(Reading *reading, const Workspace *ws, const Json *order, const char *spelt,
                     const char *value)
{
    g_autofree char *path = g_canonicalize_filename(spelt, ws->root);
    g_autofree char *home = path_at_home(ws, order, path);
    g_autofree char *name = g_strconcat(FILE_PART, home, NULL);
    g_autoptr(Inputs) alone = inputs_new();
    if (reading->inputs->doubt && g_file_test(path, G_FILE_TEST_IS_DIR)) {
        inputs_add_path(alone, FILE_PART, path);
        value = alone->doubt ? UNKNOWN : json_get_text(alone->parts, FILE_PART);
    }
    add_part(reading->parts, name, value);
}

/* A node compiles what it runs for its own CPU. For a `compile` it is told the sender's by flags,
 * which cannot make up for another architecture. */
static void add_cpu(Reading *reading, const Json *order)
{
    struct utsname machine;
    reading->for_this_cpu = true;
    if (!json_is_true(json_object_get(order, "runs_there")) && uname(&machine) == 0)
        add_part(reading->parts, "the CPU's architecture", machine.machine);
}

/* A value with a path counts by what is there. */
static void add_flags(Reading *reading, const Compilation *compilation)
{
    g_autoptr(GString) text = g_string_new(NULL);
    FOR_EACH (const char, flag, compilation->flags) {
        size_t length = strlen(flag);
        if (strchr(flag, '/'))
            length = flag[0] == '-' ? strcspn(flag, "=") : 0;
        g_string_append_printf(text, "%.*s\n", (int)length, flag);
    }
    Hash hash = hash_text(text->str);
    add_part(reading->parts, "the list of flags", hash.hex);
}

Reading *reading_new(const Workspace *ws, const Compilation *compilation, const Json *order)
{
    Reading *reading = describe(ws, compilation);
    const char *name = NULL;
    Json *part = NULL;
    json_object_foreach (reading->inputs->parts, name, part) {
        const char *value = json_string_value(part);
        if (streq(name, CPU_PART))
            add_cpu(reading, order);
        else if (g_str_has_prefix(name, FILE_PART))
            add_file(reading, ws, order, name + strlen(FILE_PART), value);
        else if (!differs_by_place(compilation, name, value))
            add_part(reading->parts, name, value);
    }
    add_flags(reading, compilation);
    return reading;
}

static bool plan_nothing(Plan *plan, const Args *args, GError **error)
{
    return true;
}

Reading *reading_of_command(const Args *args, const Json *order, GError **error)
{
    Operation idle = *args->op;
    idle.plan = plan_nothing;
    g_autoptr(Args) copy = args_copy(args);
    copy->op = &idle;
    g_autoptr(Plan) plan = plan_make(copy, NULL, error);
    const Compilation *compilation =
        plan ? compilation_plan(plan, args, arg_text(args, "target"), error) : NULL;
    return compilation ? reading_new(args->ws, compilation, order) : NULL;
}

void reading_free(Reading *reading)
{
    json_decref(reading->parts);
    inputs_free(reading->inputs);
    g_free(reading);
}

void reading_add_to_order(const Reading *reading, Json *order)
{
    json_object_set(order, "reads", reading->parts);
    json_object_set_new(order, "in_doubt", json_boolean(reading->inputs->doubt));
}

List *reading_compare(const Reading *reading, const Json *order)
{
    List *differences = list_new();
    Json *wanted = json_object_get(order, "reads"), *values = NULL;
    const char *name = NULL;
    json_object_foreach (wanted, name, values) {
        const Json *found = json_object_get(reading->parts, name);
        if (!found)
            list_addf(differences, "%s is missing", name);
        else if (!json_equal(found, values) &&
                 !streq(json_string_value(json_array_get(values, 0)), UNKNOWN))
            list_addf(differences, "%s differs", name);
    }
    /* With a flag that is not understood, a file may be one that an earlier compile wrote. */
    bool in_doubt = json_is_true(json_object_get(order, "in_doubt"));
    json_object_foreach (reading->parts, name, values)
        if (!json_object_get(wanted, name) && !(in_doubt && g_str_has_prefix(name, FILE_PART)))
            list_addf(differences, "%s is there only", name);
    return differences;
}

bool reading_is_unchanged(const Reading *before, const Reading *after)
{
    return json_equal(before->inputs->parts, after->inputs->parts) &&
           g_string_equal(before->inputs->stamps, after->inputs->stamps);
}

bool reading_still_holds(const Reading *reading, const Workspace *ws,
                         const Compilation *compilation)
{
    g_autoptr(Reading) now = describe(ws, compilation);
    return reading_is_unchanged(reading, now);
}
