#include "recipes/chipyard/firesim/preflight.h"

#include "core/base/text.h"

#include <sys/statvfs.h>

#define SSH_FAILED 255 /* the exit status of ssh itself, as against that of its command */
#define SSH_LIMIT_S 30
#define LEAST_GIB 1  /* free, or the build is refused */
#define USUAL_GIB 30 /* free, or there is a warning */

/* A search that fails finds no classes, and so checks nothing. */
static List *scala_classes(Step *step, Chipyard *cy, const char *directory)
{
    g_autoptr(GString) found = g_string_new(NULL);
    int ignored = 0;
    Spawn grep = {
        .argv = WORDS("grep", "-rhosP", "--include=*.scala", "--exclude-dir=.git",
                      "\\bclass\\s+\\K\\w+", chipyard_path(cy, "%s", directory)),
        .out = found,
        .silent = true,
        .status = &ignored,
    };
    step_spawn(step, &grep, NULL);
    g_auto(GStrv) lines = g_strsplit(g_strstrip(found->str), "\n", -1);
    return list_of((Words)lines);
}

/* `directory` is where the message tells the user to look. */
static bool require_class(const char *qualified_name, const List *classes, const char *directory,
                          GError **error)
{
    const char *dot = strrchr(qualified_name, '.');
    const char *name = dot ? dot + 1 : qualified_name;
    if (list_has(classes, name))
        return true;
    const char *nearest = text_nearest(name, list_words(classes));
    g_autofree char *hint =
        nearest ? g_strconcat(": the nearest is ", nearest, NULL) : g_strdup("");
    return fail(error, EINVAL,
                "no Scala file in %s defines the class %s; add it, or correct the recipe%s",
                directory, name, hint);
}

bool preflight_classes(Step *step, Chipyard *cy, const char *config, Words directories,
                       GError **error)
{
    g_autoptr(List) classes = list_new();
    FOR_EACH_WORD (directory, directories) {
        g_ptr_array_extend_and_steal(classes, scala_classes(step, cy, directory));
        if (!classes->len) /* The sources are somewhere else, so nothing can be told. */
            return step_check_stop(error);
    }
    if (list_has(classes, config)) /* The name of one class may have underscores too. */
        return true;
    g_auto(GStrv) parts = g_strsplit(config, "_", -1);
    FOR_EACH_WORD (part, parts)
        if (!require_class(part, classes, chipyard_path(cy, "%s", directories[0]), error))
            return false;
    return true;
}

/* The manager reaches even this machine by ssh, and Vivado must be on the PATH of that login. If
 * ssh to this machine fails, the manager will say so at once, and the job's own PATH is checked. */
static bool require_vivado(Step *step, Chipyard *cy, const Farm *farm, GError **error)
{
    int status = SSH_FAILED;
    Spawn in_login = {
        .argv = WORDS("ssh", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "--", farm->host,
                      "bash -l -c 'command -v vivado'"),
        .timeout_s = SSH_LIMIT_S,
        .status = &status,
    };
    step_spawn(step, &in_login, NULL);
    if (status == SSH_FAILED) {
        if (!farm->is_local)
            return fail(
                error, EHOSTUNREACH,
                "cannot log in to the build host %s without a password; set up a key for it",
                farm->host);
        Spawn in_job = {
            .argv = chipyard_command(cy, WORDS("bash", "-c", "command -v vivado")),
            .status = &status,
        };
        if (!step_spawn(step, &in_job, error))
            return false;
    }
    if (status == 0)
        return true;
    return fail(error, ENOENT,
                "vivado is not on the PATH of a login to %s; source its settings64.sh "
                "at the top of ~/.bashrc there",
                farm->host);
}

static bool check_free_space(Step *step, const char *directory, GError **error)
{
    struct statvfs disk;
    if (!directory_make(directory, error))
        return false;
    if (access(directory, W_OK) != 0 || statvfs(directory, &disk) != 0)
        return fail_errno(error, "cannot build in %s", directory);
    double gib = (double)disk.f_bavail * (double)disk.f_frsize / (1 << 30);
    if (gib < LEAST_GIB)
        return fail(error, ENOSPC, "%s has %.1f GiB free; Vivado needs many, so make room",
                    directory, gib);
    if (gib < USUAL_GIB)
        step_log(step, "# warning: %s has only %.0f GiB free", directory, gib);
    return true;
}

static bool check_env_loads(Step *step, Chipyard *cy, GError **error)
{
    Spawn spawn = {.argv = chipyard_command(cy, WORDS("true")), .silent = true};
    return step_spawn(step, &spawn, error);
}

static bool check_configurations(Step *step, const Design *design, GError **error)
{
    const char *target = json_get_text(design->build, "TARGET_CONFIG");
    const char *platform = json_get_text(design->build, "PLATFORM_CONFIG");
    return preflight_classes(step, design->cy, target, WORDS("generators", FIRESIM), error) &&
           preflight_classes(step, design->cy, platform, WORDS(FIRESIM, "generators"), error);
}

bool preflight_bitstream(Step *step, const Design *design, const Farm *farm, GError **error)
{
    Chipyard *cy = design->cy;
    if (!check_env_loads(step, cy, error) || !check_configurations(step, design, error))
        return false;
    bool builds_here_as_us = farm->is_local && !strchr(farm->host, '@');
    if (builds_here_as_us && g_path_is_absolute(farm->directory) &&
        !check_free_space(step, farm->directory, error))
        return false;
    if (!check_free_space(step, chipyard_path(cy, DEPLOY "/results-build"), error))
        return false;
    bool needs_vivado = g_str_has_prefix(design->platform, "xilinx");
    return !needs_vivado || require_vivado(step, cy, farm, error);
}
