/* A sweep: the lists in a command's options become one child job for each combination. */
#include "core/base/text.h"
#include "targets/compile/compile.h"
#include "targets/compile/dim_option.h"
#include "targets/target.h"

#define LONGEST_SUFFIX 80
#define SUFFIX_HASH_DIGITS 8

/* One list of values, of which each child gets one. */
typedef struct {
    const char *option;
    const char *flag; /* for --sweep: the compiler's flag, without dashes */
    List *values;
} Axis;

typedef struct {
    Plan *plan;
    const Args *args;
    const char *target;
    const char *default_hw;
    const List *dims;
    GPtrArray *axes;
    GHashTable *directories; /* the names of those that children have been given */
} Sweep;

static bool fail_too_many(GError **error)
{
    return fail(error, E2BIG, "that makes more than the limit of %d jobs; split it up",
                MOST_CHILDREN);
}

/* Drops repeated values, and adds no axis if there are none. */
static bool add_axis(Sweep *sweep, const char *option, const char *flag, const List *values,
                     GError **error)
{
    if (values->len > MOST_CHILDREN)
        return fail_too_many(error);
    if (list_has(values, ""))
        return fail_syntax(error, "--%s has an empty value; write its list as A,B, without spaces",
                           option);
    if (!values->len)
        return true;
    Axis *axis = plan_new0(sweep->plan, Axis);
    *axis = (Axis){.option = option, .flag = flag, .values = plan_list(sweep->plan)};
    FOR_EACH (const char, value, values)
        if (!list_has(axis->values, value))
            list_add(axis->values, value);
    g_ptr_array_add(sweep->axes, axis);
    return true;
}

/* `text` is the value of one --sweep. */
static bool add_flag_axis(Sweep *sweep, const char *text, GError **error)
{
    const char *bare = text + strspn(text, "-");
    const char *equals = strchr(bare, '=');
    if (!equals || equals == bare)
        return fail_syntax(error, "--sweep takes FLAG=A,B, such as iree-opt-level=O0,O3");
    const char *flag = plan_string(sweep->plan, "%.*s", (int)(equals - bare), bare);
    g_autoptr(List) values = split_commas(equals + 1);
    return add_axis(sweep, "sweep", flag, values, error);
}

/* Each name is an axis, whose values are whole settings. */
static bool add_dim_axes(Sweep *sweep, GError **error)
{
    FOR_EACH (const char, setting, sweep->dims) {
        g_autoptr(List) alike = dim_settings_like(sweep->dims, setting);
        bool is_first = streq(alike->pdata[0], setting);
        if (is_first && !add_axis(sweep, "dim", NULL, alike, error))
            return false;
    }
    return true;
}

/* `--hw all` means each of the target's, unless one of those is called `all`. */
static List *hw_values(const Args *args, const Target *target)
{
    g_autoptr(List) known = target_list_hw(target);
    if (streq(arg_text(args, "hw"), "all") && !list_has(known, "all"))
        return g_steal_pointer(&known);
    return arg_split(args, "hw");
}

static bool add_axes(Sweep *sweep, const Target *target, GError **error)
{
    g_autoptr(List) models = list_of(arg_words(sweep->args, "model"));
    g_autoptr(List) hw = hw_values(sweep->args, target);
    g_autoptr(List) build_dirs = arg_split(sweep->args, "build-dir");
    if (!add_axis(sweep, "model", NULL, models, error) || !add_axis(sweep, "hw", NULL, hw, error) ||
        !add_axis(sweep, "build-dir", NULL, build_dirs, error))
        return false;
    if (!add_dim_axes(sweep, error))
        return false;
    FOR_EACH_WORD (text, arg_words(sweep->args, "sweep"))
        if (!add_flag_axis(sweep, text, error))
            return false;
    return true;
}

/* Makes `wanted` safe as a name. One that is too long ends in a hash of all of it. */
static void set_suffix(Args *child, const char *wanted)
{
    g_autofree char *suffix =
        g_strcanon(g_strdup(wanted), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-+", '-');
    if (strlen(suffix) > LONGEST_SUFFIX) {
        Hash hash = hash_text(wanted);
        g_strlcpy(suffix + LONGEST_SUFFIX - SUFFIX_HASH_DIGITS, hash.hex, SUFFIX_HASH_DIGITS + 1);
    }
    const char *name = suffix + strspn(suffix, ".-_");
    arg_set(child, "suffix", *name ? name : NULL);
}

/* Sets the child's suffix so that no other child has its directory, and gives that directory's
 * name. Models of the same name, and values that read the same in a path, get a number. */
static char *choose_directory(Sweep *sweep, Args *child, const char *suffix)
{
    Model model = model_name(sweep->plan, arg_text(child, "model"), arg_flag(child, "quantized"));
    const char *hw = arg_given(child, "hw") ? arg_text(child, "hw") : sweep->default_hw;
    const char *parent = arg_given(child, "output-dir") ? "" : model.family;
    for (int number = 1;; number++) {
        g_autofree char *numbered =
            number > 1 ? g_strdup_printf("%s_%d", suffix, number) : g_strdup(suffix);
        set_suffix(child, numbered);
        g_autofree char *name = compilation_name(child, sweep->target, hw, &model);
        g_autofree char *directory = path_join(parent, name);
        if (g_hash_table_add(sweep->directories, g_strdup(directory)))
            return g_steal_pointer(&directory);
    }
}

static void give_own_directories(Sweep *sweep, Args *child, const List *suffix_parts)
{
    g_autofree char *suffix = list_join(suffix_parts, "_");
    g_autofree char *name = choose_directory(sweep, child, suffix);
    FOR_EACH_WORD (option, WORDS("output-dir", "dump-compilation-phases-to")) {
        if (!arg_given(child, option))
            continue;
        g_autofree char *below = path_join(arg_text(child, option), name);
        arg_set(child, option, below);
    }
}

/* Gives the child this value of the axis. Adds it to the child's title and suffix, if it sets the
 * child apart there. A directory's name has the model and the hw already. */
static void apply_value(const Axis *axis, const char *value, Args *child, List *title, List *suffix)
{
    if (axis->flag) {
        g_autofree char *flag = g_strdup_printf("--%s=%s", axis->flag, value);
        arg_add(child, "iree-compile-arg", flag);
        list_add(title, flag + strlen("--"));
        list_add(suffix, flag + strlen("--"));
        return;
    }
    bool varies = axis->values->len > 1;
    if (streq(axis->option, "dim")) {
        arg_add(child, "dim", value);
        if (varies) {
            list_add(title, value);
            list_add(suffix, value);
        }
        return;
    }
    arg_set(child, axis->option, value);
    const char *shown = workspace_short_path(child->ws, value);
    if (varies || !title->len)
        list_add(title, shown);
    if (varies && streq(axis->option, "build-dir"))
        list_add(suffix, shown);
}

static bool is_sweep(const Args *args)
{
    if (arg_words(args, "model")[1] || arg_given(args, "sweep") || dim_option_is_sweep(args))
        return true;
    const char *hw = arg_text(args, "hw");
    if (hw && (strchr(hw, ',') || streq(hw, "all")))
        return true;
    const char *build_dir = arg_text(args, "build-dir");
    return build_dir && strchr(build_dir, ',');
}

/* `number` counts through the combinations with one digit for each axis, the last the fastest. */
static bool add_child(Sweep *sweep, guint number, guint count, GError **error)
{
    Args *args = args_copy(sweep->args);
    g_autoptr(List) title_parts = list_new();
    g_autoptr(List) suffix_parts = list_of(arg_words(args, "suffix"));
    FOR_EACH_WORD (option, WORDS("sweep", "after", "hw", "dim"))
        arg_set(args, option, NULL);
    guint stride = count;
    FOR_EACH (const Axis, axis, sweep->axes) {
        stride /= axis->values->len;
        guint digit = number / stride % axis->values->len;
        apply_value(axis, axis->values->pdata[digit], args, title_parts, suffix_parts);
    }
    give_own_directories(sweep, args, suffix_parts);

    g_autofree char *title = list_join(title_parts, " ");
    const Child *child = plan_child(sweep->plan, args, title, error);
    if (!child)
        return false;
    if (is_sweep(child->args))
        return fail(error, EINVAL,
                    "`all` must stand alone in --hw, and a --build-dir cannot have a comma in its "
                    "name");
    return true;
}

static bool add_children(Sweep *sweep, GError **error)
{
    guint count = 1;
    FOR_EACH (const Axis, axis, sweep->axes) {
        count *= axis->values->len;
        if (count > MOST_CHILDREN)
            return fail_too_many(error);
    }
    for (guint number = 0; number < count; number++)
        if (!add_child(sweep, number, count, error))
            return false;
    return true;
}

bool sweep_plan(Plan *plan, const Args *args, const char *target_name, GError **error)
{
    g_autoptr(List) dims = dim_settings_read(arg_words(args, "dim"), error);
    if (!dims)
        return false;
    if (!is_sweep(args))
        return true;
    if (!compile_check_output_dir(args, error))
        return false;
    g_autoptr(Target) target = target_load(plan->ws, target_name, error);
    if (!target)
        return false;
    g_autoptr(GPtrArray) axes = g_ptr_array_new();
    g_autoptr(GHashTable) directories = text_set_new();
    Sweep sweep = {.plan = plan,
                   .args = args,
                   .target = target_name,
                   .default_hw = yaml_text(target->root, "default_hw"),
                   .dims = dims,
                   .axes = axes,
                   .directories = directories};
    return add_axes(&sweep, target, error) && add_children(&sweep, error);
}
