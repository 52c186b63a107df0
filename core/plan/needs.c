#include "core/plan/needs.h"

#include "core/base/machine.h"
#include "core/base/text.h"
#include "core/job/store.h"

#define MEMORY_SHARE 0.8 /* the rest is for the system and for people */

static int rank(const char *name)
{
    if (g_str_has_prefix(name, NEED_DEVICE))
        return 0;
    return streq(name, NEED_CPU)       ? 2
           : streq(name, NEED_MEMORY)  ? 3
           : streq(name, NEED_MACHINE) ? 4
                                       : 1;
}

char *need_of_device(const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    return g_strconcat(NEED_DEVICE, valid, NULL);
}

int need_compare(const char *a, const char *b)
{
    return rank(a) != rank(b) ? rank(a) - rank(b) : strcmp(a, b);
}

int64_t needs_slots(const Workspace *ws)
{
    g_autofree char *setting = store_get_setting(ws, "slots");
    int64_t slots = setting ? g_ascii_strtoll(setting, NULL, 10) : 0;
    return slots > 0 ? slots : machine_all_cores();
}

int64_t needs_memory_mib(const Workspace *ws)
{
    g_autofree char *setting = store_get_setting(ws, "memory");
    int64_t bytes = 0;
    if (!setting || !text_parse_size(setting, &bytes, NULL))
        bytes = (int64_t)((double)machine_memory() * MEMORY_SHARE);
    return MAX(1, bytes >> 20);
}
