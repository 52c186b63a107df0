#include "core/job/needs.h"

#include "core/base/system.h"
#include "core/base/text.h"
#include "core/job/store.h"

#define MEMORY_SHARE 0.8 /* the rest is for the system and for people */

typedef enum { RANK_DEVICE, RANK_OTHER, RANK_CPU, RANK_MEMORY, RANK_MACHINE } Rank;

static Rank rank_of(const char *name)
{
    if (g_str_has_prefix(name, NEED_DEVICE))
        return RANK_DEVICE;
    if (streq(name, NEED_CPU))
        return RANK_CPU;
    if (streq(name, NEED_MEMORY))
        return RANK_MEMORY;
    if (streq(name, NEED_MACHINE))
        return RANK_MACHINE;
    return RANK_OTHER;
}

static bool comes_before(const char *one, const char *other)
{
    if (rank_of(one) != rank_of(other))
        return rank_of(one) < rank_of(other);
    return strcmp(one, other) < 0;
}

Needs *needs_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

Needs *needs_copy(const Needs *needs)
{
    Needs *copy = needs_new();
    FOR_EACH (const Need, need, needs)
        needs_set(copy, need->name, need->amount);
    return copy;
}

void needs_free(Needs *needs)
{
    if (needs)
        g_ptr_array_unref(needs);
}

const Need *needs_find(const Needs *needs, const char *name)
{
    FOR_EACH (const Need, need, needs)
        if (streq(need->name, name))
            return need;
    return NULL;
}

bool needs_include(const Needs *needs, const Need *need)
{
    const Need *found = needs_find(needs, need->name);
    return found && found->amount == need->amount;
}

static bool include_all(const Needs *needs, const Needs *some)
{
    FOR_EACH (const Need, need, some)
        if (!needs_include(needs, need))
            return false;
    return true;
}

bool needs_equal(const Needs *one, const Needs *other)
{
    return include_all(one, other) && include_all(other, one);
}

bool needs_are_empty(const Needs *needs)
{
    return !needs || !needs->len;
}

void needs_set(Needs *needs, const char *name, int amount)
{
    size_t size = strlen(name) + 1;
    Need *added = g_malloc(sizeof *added + size);
    added->amount = amount;
    memcpy(added->name, name, size);
    needs_remove(needs, added->name);
    int position = 0;
    FOR_EACH (const Need, need, needs)
        position += comes_before(need->name, added->name);
    g_ptr_array_insert(needs, position, added);
}

void needs_remove(Needs *needs, const char *name)
{
    const Need *need = needs_find(needs, name);
    if (need)
        g_ptr_array_remove(needs, (void *)need);
}

Needs *needs_without_computing(const Needs *needs)
{
    Needs *rest = needs_new();
    FOR_EACH (const Need, need, needs)
        if (rank_of(need->name) < RANK_CPU)
            needs_set(rest, need->name, need->amount);
    return rest;
}

Json *needs_to_json(const Needs *needs)
{
    if (!needs)
        return NULL;
    Json *object = json_object();
    FOR_EACH (const Need, need, needs)
        json_set_int(object, need->name, need->amount);
    return object;
}

Needs *needs_from_json(Json *object)
{
    if (!object)
        return NULL;
    Needs *needs = needs_new();
    const char *name = NULL;
    Json *amount = NULL;
    json_object_foreach (object, name, amount)
        needs_set(needs, name, (int)json_integer_value(amount));
    return needs;
}

char *need_of_device(const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    return g_strconcat(NEED_DEVICE, valid, NULL);
}

bool need_is_directory(const char *name)
{
    return g_str_has_prefix(name, NEED_DIRECTORY);
}

int64_t needs_slots(const Workspace *ws)
{
    g_autofree char *setting = store_get_setting(ws, "slots");
    int64_t slots = setting ? g_ascii_strtoll(setting, NULL, 10) : 0;
    return slots > 0 ? slots : system_all_cores();
}

int64_t needs_memory_mib(const Workspace *ws)
{
    g_autofree char *setting = store_get_setting(ws, "memory");
    int64_t bytes = 0;
    if (!setting || !text_parse_size(setting, &bytes, NULL))
        bytes = (int64_t)((double)system_memory() * MEMORY_SHARE);
    return MAX(1, bytes >> 20);
}
