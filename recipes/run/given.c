#include "recipes/run/given.h"

#include "core/base/text.h"
#include "recipes/run/option_files.h"
#include "targets/tensor/files.h"

#define QUICK_SIZE (4 << 20)

static bool reads_values(const Plan *plan, int64_t size)
{
    return plan->mode == PLAN_JOB || size <= QUICK_SIZE;
}

static GPtrArray *read_file(Plan *plan, const char *path, GError **error)
{
    bool is_whole = reads_values(plan, file_size_or_zero(path));
    GPtrArray *tensors = is_whole ? tensors_read(path, error) : tensors_read_types(path, error);
    return tensors ? plan_own(plan, tensors, g_ptr_array_unref) : NULL;
}

static Given *add_tensor(Plan *plan, GPtrArray *all, const Given *value, Tensor *tensor)
{
    Given *given = plan_new0(plan, Given);
    *given = *value;
    given->tensor = tensor;
    g_ptr_array_add(all, given);
    return given;
}

/* NAME=FILE takes the array of that name, if the file has several. */
static bool add_named_array(Plan *plan, GPtrArray *all, const Given *value,
                            const GPtrArray *tensors, GError **error)
{
    FOR_EACH (Tensor, tensor, tensors)
        if (streq(tensor->name, value->name))
            return add_tensor(plan, all, value, tensor) != NULL;
    return fail(error, EINVAL, "%s has no array called %s", value->file, value->name);
}

static bool add_file(Plan *plan, GPtrArray *all, const Given *value, GError **error)
{
    const GPtrArray *tensors = read_file(plan, value->file, error);
    if (!tensors)
        return false;
    if (!tensors->len)
        return fail(error, EINVAL, "%s has no array", value->file);
    if (tensors->len == 1)
        return add_tensor(plan, all, value, tensors->pdata[0]) != NULL;
    if (value->name)
        return add_named_array(plan, all, value, tensors, error);
    FOR_EACH (Tensor, tensor, tensors) {
        Given *given = add_tensor(plan, all, value, tensor);
        given->name = tensor->name;
        given->is_of_several = true;
    }
    return true;
}

static bool add_text(Plan *plan, GPtrArray *all, const Given *value, GError **error)
{
    g_autoptr(GError) cause = NULL;
    TensorType type;
    bool is_whole =
        !tensor_type_from_text(value->text, &type) || reads_values(plan, tensor_type_count(&type));
    Tensor *tensor = is_whole ? tensor_from_text(value->text, &cause)
                              : tensor_without_values_from_text(value->text, &cause);
    if (!tensor && cause->code != ENOTSUP)
        return fail_with(error, &cause);
    add_tensor(plan, all, value, tensor ? plan_own(plan, tensor, tensor_free) : NULL);
    return true;
}

static bool add_value(Plan *plan, GPtrArray *all, const char *option, const char *stored,
                      GError **error)
{
    Given value = {.text = option_after_name(stored), .file = option_file(option, stored)};
    if (value.text != stored)
        value.name = plan_string(plan, "%.*s", (int)(value.text - stored - 1), stored);
    if (value.file && !file_exists(value.file))
        return fail(error, ENOENT, "the %s %s does not exist",
                    streq(option, "input") ? "input" : "expected output", value.file);
    if (value.text[0] == '@')
        return add_file(plan, all, &value, error);
    return add_text(plan, all, &value, error);
}

GPtrArray *given_read(Plan *plan, const char *option, Words values, GError **error)
{
    GPtrArray *all = plan_own(plan, g_ptr_array_new(), g_ptr_array_unref);
    FOR_EACH_WORD (value, values)
        if (!add_value(plan, all, option, value, error))
            return NULL;
    return all;
}

typedef struct {
    Plan *plan;
    const char *option;
    const char *kind; /* "input" or "output" */
    const GPtrArray *given;
    const Function *function;
    const GPtrArray *ports;
    List *names; /* of those */
    Given **matched;
} Matching;

static int position_of(const Matching *matching, const char *name)
{
    guint position = 0;
    if (name && g_ptr_array_find_with_equal_func(matching->names, name, g_str_equal, &position))
        return (int)position;
    return -1;
}

static bool has_all(const Matching *matching)
{
    for (guint i = 0; i < matching->ports->len; i++)
        if (!matching->matched[i])
            return false;
    return true;
}

static bool fail_for_count(const Matching *matching, GError **error)
{
    g_autoptr(List) described = list_new();
    FOR_EACH (const Port, port, matching->ports) {
        g_autofree char *type = tensor_type_text(&port->type);
        if (port->type.element == ELEMENT_UNKNOWN)
            list_add(described, port->name);
        else
            list_addf(described, "%s (%s)", port->name, type);
    }
    g_autofree char *all = list_join(described, ", ");
    guint count = matching->ports->len;
    const char *verb = matching->ports == matching->function->inputs ? "takes" : "gives";
    if (!count)
        return fail(error, EINVAL, "%s %s no %s; leave out --%s", matching->function->name, verb,
                    matching->kind, matching->option);
    return fail(error, EINVAL,
                "%s %s %u %s%s, not %u; give one --%s for each, or some as NAME=FILE: %.500s",
                matching->function->name, verb, count, matching->kind, count == 1 ? "" : "s",
                matching->given->len, matching->option, all);
}

static bool match_by_position(Matching *matching, GError **error)
{
    if (matching->given->len != matching->ports->len)
        return fail_for_count(matching, error);
    FOR_EACH (Given, given, matching->given)
        matching->matched[given_index] = given;
    return true;
}

/* A file that has one tensor may name it, as a .pb does. */
static const char *name_of(const Given *given)
{
    if (given->name)
        return given->name;
    return given->tensor ? given->tensor->name : NULL;
}

/* A tokenizer gives more arrays than some models take. With one missing too, it is a misspelling.
 */
static bool check_unused(const Matching *matching, const Given *given, GError **error)
{
    if (!given->is_of_several || !has_all(matching))
        return fail_unknown(error, matching->kind, name_of(given), list_words(matching->names));
    plan_note(matching->plan, "%s has no %s %.100s, so that array is left out",
              matching->function->name, matching->kind, given->name);
    return true;
}

static bool match_one(Matching *matching, Given *given, GError **error)
{
    const char *name = name_of(given);
    if (!name)
        return fail(error, EINVAL, "give each --%s as NAME=..., or none: %.200s has no name",
                    matching->option, given->file ? given->file : given->text);
    int position = position_of(matching, name);
    if (position < 0)
        return true;
    if (matching->matched[position])
        return fail(error, EINVAL, "the %s %.100s is given twice", matching->kind, name);
    matching->matched[position] = given;
    return true;
}

static bool match_by_name(Matching *matching, GError **error)
{
    FOR_EACH (Given, given, matching->given)
        if (!match_one(matching, given, error))
            return false;
    FOR_EACH (const Given, given, matching->given)
        if (position_of(matching, name_of(given)) < 0 && !check_unused(matching, given, error))
            return false;
    return true;
}

/* Whether the files' own names for their tensors tell a place for each. */
static bool all_names_fit(const Matching *matching)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const Given, given, matching->given) {
        const char *name = name_of(given);
        if (position_of(matching, name) < 0 || !g_hash_table_add(seen, (char *)name))
            return false;
    }
    return true;
}

/* Where the model names nothing, as most MLIR does, the names in a .npz cannot be meant. */
static bool goes_by_name(const Matching *matching)
{
    bool has_own_names = matching->ports->len && position_of(matching, "0") != 0;
    FOR_EACH (const Given, given, matching->given)
        if (given->name && (has_own_names || !given->is_of_several))
            return true;
    return all_names_fit(matching);
}

Given **given_match(Plan *plan, const char *option, const GPtrArray *given,
                    const Function *function, const GPtrArray *ports, GError **error)
{
    Matching matching = {
        .plan = plan,
        .option = option,
        .kind = ports == function->inputs ? "input" : "output",
        .given = given,
        .function = function,
        .ports = ports,
        .names = plan_list(plan),
        .matched = plan_own(plan, g_malloc0_n(ports->len + 1, sizeof(Given *)), g_free),
    };
    FOR_EACH (const Port, port, ports)
        list_add(matching.names, port->name);
    bool fits = goes_by_name(&matching) ? match_by_name(&matching, error)
                                        : match_by_position(&matching, error);
    return fits ? matching.matched : NULL;
}
