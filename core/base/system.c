#include "core/base/system.h"

#include "core/base/files.h"

#include <sched.h>
#include <stdio.h>
#include <sys/utsname.h>

const char *system_boot_id(void)
{
    static char *id;
    if (g_once_init_enter(&id)) {
        char *found = file_read_value("/proc/sys/kernel/random/boot_id");
        g_once_init_leave(&id, found ? found : g_strdup("unknown"));
    }
    return id;
}

int system_cores(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                               : (int)g_get_num_processors();
}

/* The kernel cuts a request for every CPU down to those that exist and that the cgroup has. */
int system_all_cores(void)
{
    cpu_set_t own, all;
    if (sched_getaffinity(0, sizeof own, &own) != 0)
        return system_cores();
    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
    int cores = system_cores();
    sched_setaffinity(0, sizeof own, &own);
    return cores;
}

static int64_t limit_of_cgroup(const char *group)
{
    g_autofree char *path = path_join("/sys/fs/cgroup", group, "memory.max");
    g_autofree char *limit = file_read_value(path);
    return limit && g_ascii_isdigit(*limit) ? g_ascii_strtoll(limit, NULL, 10) : G_MAXINT64;
}

/* The limits of the cgroups above ours count too. */
int64_t system_memory(void)
{
    int64_t bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    g_autofree char *groups = file_read_value("/proc/self/cgroup");
    char *line = groups ? strstr(groups, "0::/") : NULL;
    if (!line)
        return bytes;
    char *group = line + strlen("0::");
    for (char *end = strchrnul(group, '\n'); end; end = strrchr(group, '/')) {
        *end = '\0';
        int64_t limit = limit_of_cgroup(group);
        bytes = MIN(bytes, limit);
    }
    return bytes;
}

/* The values of `keys` for the first CPU. Reading further is slow on large machines. */
static List *read_cpuinfo(Words keys)
{
    List *values = list_new();
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return values;
    g_autofree char *line = NULL;
    size_t size = 0;
    while (getline(&line, &size, file) > 1) {
        char *value = line;
        char *key = strsep(&value, ":");
        if (value && g_strv_contains(keys, g_strstrip(key)))
            list_add(values, g_strstrip(value));
    }
    (void)fclose(file);
    return values;
}

char *system_arch(void)
{
    struct utsname system = {0};
    uname(&system);
    return g_strdup(system.machine);
}

/* Those values on one line, or the architecture if there are none. */
static char *cpu_fields(Words keys)
{
    g_autoptr(List) values = read_cpuinfo(keys);
    return values->len ? list_join(values, " ") : system_arch();
}

char *system_cpu_name(void)
{
    return cpu_fields(WORDS("model name", "uarch"));
}

char *system_cpu_identity(void)
{
    return cpu_fields(WORDS("vendor_id", "cpu family", "model", "stepping", "flags", "Features",
                            "CPU implementer", "CPU variant", "CPU part", "isa", "uarch",
                            "mvendorid", "marchid"));
}
