#include "targets/model/dims.h"

#include "core/base/text.h"

#define LARGEST_SIZE INT32_MAX
#define LONGEST_NAME 200
#define LONGEST_LIST 500

/* Whether a user who is shown the name can give it back. */
static bool can_be_typed(const char *name)
{
    g_autofree char *shown = text_one_line(name, LONGEST_NAME);
    return streq(shown, name);
}

static char *axis_name(const Port *input, int axis)
{
    g_autofree char *shown = text_one_line(input->name, LONGEST_NAME);
    return g_strdup_printf("%s.%d", shown, axis);
}

char *dim_name(const Port *input, int axis)
{
    const char *own = input->dim_names[axis];
    return own && can_be_typed(own) ? g_strdup(own) : axis_name(input, axis);
}

char *dim_option_text(const char *name)
{
    g_autofree char *setting = g_strconcat(name, "=N", NULL);
    g_autofree char *quoted = text_quote(setting);
    return g_strconcat("--dim ", quoted, NULL);
}

/* One dimension of an input. */
typedef struct {
    Port *input;
    int axis;
} Dim;

/* The ways to name one, in the order in which they win. */
typedef enum { BY_OWN_NAME, BY_INPUT_NAME, BY_INPUT_POSITION, NAMINGS } Naming;

static bool is_called(Dim dim, guint position, Naming naming, const char *name)
{
    if (naming == BY_OWN_NAME)
        return streq(dim.input->dim_names[dim.axis], name);
    g_autofree char *called = naming == BY_INPUT_NAME
                                  ? axis_name(dim.input, dim.axis)
                                  : g_strdup_printf("%u.%d", position, dim.axis);
    return streq(called, name);
}

static bool find_dim(const Function *function, Naming naming, const char *name, Dim *dim)
{
    FOR_EACH (Port, input, function->inputs)
        for (int axis = 0; axis < input->type.rank; axis++) {
            *dim = (Dim){.input = input, .axis = axis};
            if (is_called(*dim, input_index, naming, name))
                return true;
        }
    return false;
}

static List *dynamic_names(const Function *function)
{
    List *names = list_new();
    FOR_EACH (const Port, input, function->inputs)
        for (int axis = 0; axis < input->type.rank; axis++)
            if (input->type.dims[axis] == DYNAMIC)
                g_ptr_array_add(names, dim_name(input, axis));
    list_sort(names);
    return names;
}

/* `names` are those that were dynamic before any setting. */
static bool refuse(const char *setting, const char *cause, const List *names, GError **error)
{
    g_autofree char *shown = text_one_line(setting, LONGEST_NAME);
    g_autofree char *all = list_join(names, ", ");
    g_autofree char *listed = text_one_line(all, LONGEST_LIST);
    if (!names->len)
        return fail(error, EINVAL, "--dim %s: %s; the model's inputs have no dynamic dimension",
                    shown, cause);
    return fail(error, EINVAL, "--dim %s: %s; the model's dynamic dimensions are: %s", shown, cause,
                listed);
}

static bool refuse_unknown(const char *setting, const char *name, const List *names, GError **error)
{
    const char *nearest = text_nearest(name, list_words(names));
    g_autofree char *cause =
        nearest ? g_strdup_printf("unknown dimension (did you mean '%s'?)", nearest)
                : g_strdup("unknown dimension");
    return refuse(setting, cause, names, error);
}

static bool refuse_fixed(const char *setting, Dim dim, const List *names, GError **error)
{
    g_autofree char *name = dim_name(dim.input, dim.axis);
    g_autofree char *cause =
        g_strdup_printf("%s is %s %" G_GINT64_FORMAT, name,
                        list_has(names, name) ? "also given as" : "fixed in the model, at",
                        dim.input->type.dims[dim.axis]);
    return refuse(setting, cause, names, error);
}

static void set_named(const GPtrArray *ports, const char *name, int64_t size)
{
    FOR_EACH (Port, port, ports)
        for (int axis = 0; axis < port->type.rank; axis++)
            if (streq(port->dim_names[axis], name))
                port->type.dims[axis] = size;
}

/* A model's own name may have `=` in it, so the last one begins the size. */
static bool apply(Function *function, const char *setting, const List *names, GError **error)
{
    const char *equals = strrchr(setting, '=');
    guint64 size = 0;
    if (!equals || !g_ascii_string_to_unsigned(equals + 1, 10, 0, LARGEST_SIZE, &size, NULL))
        return refuse(setting, "write NAME=N, where N is a whole number from 0 to 2147483647",
                      names, error);
    g_autofree char *name = g_strndup(setting, (size_t)(equals - setting));
    Dim dim = {0};
    Naming naming = BY_OWN_NAME;
    while (naming < NAMINGS && !find_dim(function, naming, name, &dim))
        naming++;
    if (naming == NAMINGS)
        return refuse_unknown(setting, name, names, error);

    int64_t *present = &dim.input->type.dims[dim.axis];
    if (*present != DYNAMIC && *present != (int64_t)size)
        return refuse_fixed(setting, dim, names, error);
    *present = (int64_t)size;
    const char *own = dim.input->dim_names[dim.axis];
    if (own) {
        set_named(function->inputs, own, *present);
        set_named(function->outputs, own, *present);
    }
    return true;
}

bool dims_apply(Function *function, Words settings, GError **error)
{
    g_autoptr(List) names = dynamic_names(function);
    FOR_EACH_WORD (setting, settings)
        if (!apply(function, setting, names, error))
            return false;
    return true;
}
