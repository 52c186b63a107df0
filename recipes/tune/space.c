#include "recipes/tune/space.h"

#include "core/base/pool.h"

static GPtrArray *new_array(Space *space)
{
    return pool_add(space->pool, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
}

static Choice *add_empty_choice(Space *space, const char *name)
{
    Choice *choice = pool_add(space->pool, g_new(Choice, 1), g_free);
    choice->name = pool_add(space->pool, g_strdup(name), g_free);
    choice->values = new_array(space);
    g_ptr_array_add(space->choices, choice);
    return choice;
}

Choice *space_add_choice(Space *space, const char *name)
{
    Choice *choice = add_empty_choice(space, name);
    space_add_value(space, choice, AS_IT_IS);
    return choice;
}

Value *space_add_value(Space *space, Choice *choice, const char *name)
{
    Value *value = pool_add(space->pool, g_new0(Value, 1), g_free);
    value->name = pool_add(space->pool, g_strdup(name), g_free);
    g_ptr_array_add(choice->values, value);
    return value;
}

Space *space_new(void)
{
    Space *space = g_new0(Space, 1);
    space->pool = pool_new();
    space->choices = new_array(space);
    space->starts = new_array(space);
    space->replaces = pool_add(space->pool, list_new(), (GDestroyNotify)g_ptr_array_unref);
    add_empty_choice(space, "compiler");
    space_add_value(space, space_add_choice(space, "base"), "plain");
    space_add_choice(space, "threads");
    return space;
}

void space_free(Space *space)
{
    g_ptr_array_unref(space->pool);
    g_free(space);
}

int space_find_choice(const Space *space, const char *name)
{
    FOR_EACH (const Choice, choice, space->choices)
        if (streq(choice->name, name))
            return (int)choice_index;
    return -1;
}

int choice_find_value(const Choice *choice, const char *name)
{
    FOR_EACH (const Value, value, choice->values)
        if (streq(value->name, name))
            return (int)value_index;
    return -1;
}

bool space_find_setting(const Space *space, const char *text, int *choice, int *value)
{
    const char *equals = strchr(text, '=');
    if (!equals)
        return false;
    g_autofree char *name = g_strndup(text, (size_t)(equals - text));
    *choice = space_find_choice(space, name);
    if (*choice < 0)
        return false;
    *value = choice_find_value(space->choices->pdata[*choice], equals + 1);
    return *value >= 0;
}

static bool holds(YesOrNo condition, bool fact)
{
    return condition == UNSTATED || (condition == STATED_YES) == fact;
}

static bool is_among(const char *word, Words words)
{
    return word && words && g_strv_contains(words, word);
}

bool value_suits(const Value *value, const Circumstances *circumstances)
{
    const Conditions *when = &value->when;
    if (when->architectures && !is_among(circumstances->architecture, when->architectures))
        return false;
    if (when->changes && !is_among(when->changes, circumstances->may_change))
        return false;
    if (circumstances->cores && value->threads >= circumstances->cores)
        return false;
    return holds(when->convolutions, circumstances->has_convolutions) &&
           holds(when->quantized, circumstances->is_quantized);
}

/* A compiler of no known release is given anything, since it refuses an unknown flag at once. */
bool value_suits_compiler(const Value *value, const Value *compiler)
{
    const Conditions *when = &value->when;
    if (!compiler->release)
        return true;
    if (when->since && strverscmp(compiler->release, when->since) < 0)
        return false;
    return !when->before || strverscmp(compiler->release, when->before) < 0;
}
