#include "core/job/limits.h"

#include "core/base/files.h"

#include <linux/ioprio.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define MOST_CPUS 8192
#define NAME_LENGTH 16

#define CPUS "CPU set"
#define NICENESS "niceness"
#define POLICY "scheduling policy"
#define IO_PRIORITY "I/O priority"

static const struct {
    const char *name;
    int resource;
} resources[] = {
    {"ulimit -c", RLIMIT_CORE},   {"ulimit -d", RLIMIT_DATA},       {"ulimit -e", RLIMIT_NICE},
    {"ulimit -f", RLIMIT_FSIZE},  {"ulimit -i", RLIMIT_SIGPENDING}, {"ulimit -l", RLIMIT_MEMLOCK},
    {"ulimit -m", RLIMIT_RSS},    {"ulimit -n", RLIMIT_NOFILE},     {"ulimit -q", RLIMIT_MSGQUEUE},
    {"ulimit -r", RLIMIT_RTPRIO}, {"ulimit -s", RLIMIT_STACK},      {"ulimit -t", RLIMIT_CPU},
    {"ulimit -u", RLIMIT_NPROC},  {"ulimit -v", RLIMIT_AS},         {"ulimit -x", RLIMIT_LOCKS},
    {"ulimit -R", RLIMIT_RTTIME},
};

typedef union {
    cpu_set_t set;
    guchar bytes[MOST_CPUS / CHAR_BIT];
} Cpus;

static Json *read_cpus(void)
{
    Cpus cpus = {0};
    sched_getaffinity(0, sizeof cpus, &cpus.set);
    size_t size = sizeof cpus;
    while (size && !cpus.bytes[size - 1])
        size--;
    g_autofree char *text = g_base64_encode(cpus.bytes, size);
    return json_string(text);
}

static void set_cpus(const char *text)
{
    Cpus cpus = {0};
    size_t size = 0;
    g_autofree guchar *bytes = g_base64_decode(text ? text : "", &size);
    memcpy(cpus.bytes, bytes, MIN(size, sizeof cpus));
    sched_setaffinity(0, sizeof cpus, &cpus.set);
}

static Json *pair(json_int_t first, json_int_t second)
{
    return json_pack("[II]", first, second);
}

static json_int_t item(const Json *limits, const char *name, size_t index)
{
    return json_integer_value(json_array_get(json_object_get(limits, name), index));
}

Json *limits_read(void)
{
    struct sched_param scheduling = {0};
    sched_getparam(0, &scheduling);
    Json *limits = json_object();
    json_object_set_new(limits, CPUS, read_cpus());
    json_object_set_new(limits, NICENESS, json_integer(getpriority(PRIO_PROCESS, 0)));
    json_object_set_new(limits, POLICY, pair(sched_getscheduler(0), scheduling.sched_priority));
    json_object_set_new(limits, IO_PRIORITY,
                        json_integer(syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, 0)));
    for (size_t i = 0; i < G_N_ELEMENTS(resources); i++) {
        struct rlimit limit = {0};
        getrlimit(resources[i].resource, &limit);
        json_object_set_new(limits, resources[i].name,
                            pair((json_int_t)limit.rlim_cur, (json_int_t)limit.rlim_max));
    }
    return limits;
}

static void append_groups(GString *text)
{
    int count = MAX(0, getgroups(0, NULL));
    g_autofree gid_t *groups = g_new(gid_t, count);
    count = getgroups(count, groups);
    g_string_append_printf(text, "%u", getegid());
    for (int i = 0; i < count; i++)
        g_string_append_printf(text, " %u", groups[i]);
}

/* Describes what a process cannot be given later, and so must inherit from its launcher. */
static GString *describe_inheritance(void)
{
    GString *text = g_string_new(NULL);
    FOR_EACH_WORD (path, WORDS("/proc/self/cgroup", "/proc/self/oom_score_adj")) {
        g_autofree char *value = file_read_value(path);
        g_string_append_printf(text, "%s\n", value ? value : "");
    }
    FOR_EACH_WORD (path, WORDS("/proc/self/ns/mnt", "/proc/self/ns/net", "/proc/self/ns/user")) {
        g_autofree char *target = g_file_read_link(path, NULL);
        g_string_append_printf(text, "%s\n", target ? target : "");
    }
    g_string_append_printf(text, "%d\n", prctl(PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L));
    append_groups(text);
    return text;
}

char *limits_name(const Json *limits)
{
    g_autoptr(GString) text = describe_inheritance();
    json_append(text, limits, JSON_COMPACT);
    char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
    name[NAME_LENGTH] = '\0';
    return name;
}

/* A hard limit cannot be raised, so the soft one then comes as near as it may. */
static void set_resource(int resource, struct rlimit wanted)
{
    struct rlimit present = {0};
    if (setrlimit(resource, &wanted) == 0 || getrlimit(resource, &present) != 0)
        return;
    present.rlim_cur = MIN(wanted.rlim_cur, present.rlim_max);
    setrlimit(resource, &present);
}

static void set_all(const Json *limits)
{
    for (size_t i = 0; i < G_N_ELEMENTS(resources); i++) {
        struct rlimit wanted = {.rlim_cur = (rlim_t)item(limits, resources[i].name, 0),
                                .rlim_max = (rlim_t)item(limits, resources[i].name, 1)};
        set_resource(resources[i].resource, wanted);
    }
    set_cpus(json_get_text(limits, CPUS));
    struct sched_param scheduling = {.sched_priority = (int)item(limits, POLICY, 1)};
    sched_setscheduler(0, (int)item(limits, POLICY, 0), &scheduling);
    setpriority(PRIO_PROCESS, 0, (int)json_get_int(limits, NICENESS));
    syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, (int)json_get_int(limits, IO_PRIORITY));
}

static char *differences(Json *limits)
{
    g_autoptr(Json) present = limits_read();
    g_autoptr(List) names = list_new();
    const char *name = NULL;
    Json *wanted = NULL;
    json_object_foreach (limits, name, wanted)
        if (!json_equal(wanted, json_object_get(present, name)))
            list_add(names, name);
    return names->len ? list_join(names, ", ") : NULL;
}

char *limits_apply(Json *limits)
{
    g_autofree char *before = differences(limits);
    if (!before)
        return NULL;
    set_all(limits);
    return differences(limits);
}
