#include "recipes/ray/protocol/node.h"

#include "core/base/system.h"

#define PARTS_PER_GLOB 100

char *report_part_name(const char *batch, int number)
{
    return g_strdup_printf("%s.%d.%d", batch, number / PARTS_PER_GLOB, number % PARTS_PER_GLOB);
}

char *report_part_glob(const char *batch, int number)
{
    return g_strdup_printf("%s.%d.*", batch, number / PARTS_PER_GLOB);
}

Hash this_cpu_identity(void)
{
    static Hash identity;
    if (!*identity.hex) {
        g_autofree char *cpu = system_cpu_identity();
        identity = hash_text(cpu);
    }
    return identity;
}
