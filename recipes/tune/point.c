#include "recipes/tune/point.h"

#include "core/hash/hash.h"

const Value *point_value(const Space *space, const Point *point, int choice)
{
    const Choice *own = space->choices->pdata[choice];
    return own->values->pdata[point->values[choice]];
}

/* The target's flags may have what a value depends on. */
static bool has_company(const Space *space, const Point *point, const Value *value)
{
    if (!value->when.with || point->values[CHOICE_BASE] == BASE_TARGET)
        return true;
    return point->values[space_find_choice(space, value->when.with)] != 0;
}

static void settle(const Space *space, Point *point)
{
    const Value *compiler = point_value(space, point, CHOICE_COMPILER);
    for (int choice = CHOICE_THREADS; choice < (int)space->choices->len; choice++) {
        if (!point->values[choice])
            continue;
        const Value *value = point_value(space, point, choice);
        if (!value_suits(value, &space->circumstances) || !value_suits_compiler(value, compiler) ||
            !has_company(space, point, value))
            point->values[choice] = 0;
    }
}

Point point_with(const Space *space, Point point, int choice, int value)
{
    point.values[choice] = (uint8_t)value;
    settle(space, &point);
    return point;
}

bool point_read(const Space *space, Words settings, Point *point)
{
    FOR_EACH_WORD (setting, settings) {
        int choice = 0, value = 0;
        if (!space_find_setting(space, setting, &choice, &value))
            return false;
        const Choice *own = space->choices->pdata[choice];
        const Value *chosen = own->values->pdata[value];
        if (!value_suits(chosen, &space->circumstances))
            continue;
        if (!value_suits_compiler(chosen, point_value(space, point, CHOICE_COMPILER)))
            return false;
        point->values[choice] = (uint8_t)value;
    }
    settle(space, point);
    return true;
}

List *point_settings(const Space *space, const Point *point)
{
    List *settings = list_new();
    FOR_EACH (const Choice, choice, space->choices)
        if (point->values[choice_index] || choice_index == CHOICE_COMPILER)
            list_addf(settings, "%s=%s", choice->name,
                      point_value(space, point, (int)choice_index)->name);
    return settings;
}

char *point_name(const Space *space, const Point *point)
{
    g_autoptr(List) settings = point_settings(space, point);
    if (!point->values[CHOICE_COMPILER])
        g_ptr_array_remove_index(settings, 0);
    return settings->len ? list_join(settings, " ") : g_strdup("start");
}

int point_distance(const Point *one, const Point *other)
{
    int distance = 0;
    for (int choice = 0; choice < MOST_CHOICES; choice++)
        distance += one->values[choice] != other->values[choice];
    return distance;
}

/* The compiler takes one dash or two. */
static bool have_same_name(const char *flag, const char *other)
{
    flag += strspn(flag, "-");
    other += strspn(other, "-");
    size_t length = strcspn(flag, "=");
    return length == strcspn(other, "=") && strncmp(flag, other, length) == 0;
}

static bool is_replaced(const Space *space, const char *flag)
{
    FOR_EACH (const char, name, space->replaces)
        if (have_same_name(flag, name))
            return true;
    return false;
}

List *point_flags(const Space *space, const Point *point)
{
    List *flags = list_new();
    bool is_plain = point->values[CHOICE_BASE] == BASE_PLAIN;
    bool is_left_out = false;
    FOR_EACH_WORD (flag, point_value(space, point, CHOICE_COMPILER)->flags) {
        bool is_value_of_last = flag[0] != '-' && flag[0] != '@';
        if (!is_value_of_last)
            is_left_out = is_plain && is_replaced(space, flag);
        if (!is_left_out)
            list_add(flags, flag);
    }
    for (int choice = OWN_CHOICES; choice < (int)space->choices->len; choice++)
        list_add_all(flags, point_value(space, point, choice)->flags);
    return flags;
}

/* Of two flags of one name the later counts, so the sort keeps their order. */
static int compare_names(const void *left, const void *right)
{
    const char *one = *(const char *const *)left, *other = *(const char *const *)right;
    return have_same_name(one, other) ? 0 : strcmp(one, other);
}

char *point_identity(const Space *space, const Point *point)
{
    g_autoptr(List) parts = point_flags(space, point);
    g_ptr_array_sort(parts, compare_names);
    list_add_all(parts, WORDS(point_value(space, point, CHOICE_COMPILER)->identity));
    list_add(parts, point_value(space, point, CHOICE_THREADS)->name);
    g_autofree char *text = list_join(parts, "\n");
    return g_strdup(hash_text(text).hex);
}
