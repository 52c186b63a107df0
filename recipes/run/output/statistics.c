#include "recipes/run/output/statistics.h"

#define TITLE "[[ iree_hal_allocator_t memory statistics ]]"
#define DEVICE "Device: "

/* `  HOST_LOCAL:     33554432B peak / ...`. On a CPU, the host's and the device's are one memory.
 */
static bool take_peak(Statistics *statistics, const char *line)
{
    line += strspn(line, " ");
    if (!g_str_has_prefix(line, "HOST_LOCAL:") && !g_str_has_prefix(line, "DEVICE_LOCAL:"))
        return false;
    char *rest = NULL;
    int64_t peak = g_ascii_strtoll(strchr(line, ':') + 1, &rest, 10);
    return g_str_has_prefix(rest, "B peak") && peak >= 0 &&
           !__builtin_add_overflow(statistics->peak, peak, &statistics->peak);
}

/* The releases that name the device are those whose local-task has pools. */
bool statistics_take_line(Statistics *statistics, const char *line)
{
    if (g_str_has_prefix(line, DEVICE)) {
        statistics->is_incomplete |= !streq(line, DEVICE "local-sync");
        return true;
    }
    return !*line || streq(line, TITLE) || take_peak(statistics, line);
}
