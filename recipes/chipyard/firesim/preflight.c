#include "recipes/chipyard/firesim/preflight.h"

#include "core/base/text.h"

#include <sys/statvfs.h>

#define SSH_FAILED 255
#define SSH_LIMIT_S 30
#define LEAST_GIB 1
#define USUAL_GIB 30

static List *scala_classes(Step *step, Chipyard *cy, const char *directory)
{
    g_autoptr(GString) found = g_string_new(NULL);
    step_spawn(step,
               &(Spawn){WORDS("grep", "-rhosP", "--include=*.scala", "--exclude-dir=.git",
                              "\\bclass\\s+\\K\\w+", chipyard_path(cy, "%s", directory)),
                        .out = found, .silent = true, .status = &(int){0}},
               NULL);
    g_auto(GStrv) lines = g_strsplit(g_strstrip(found->str), "\n", -1);
    return list_of((Words)lines);
}

bool preflight_classes(Step *step, Chipyard *cy, const char *config, Words directories,
                       GError **error)
{
    g_autoptr(List) classes = list_new();
    FOR_EACH_WORD (directory, directories) {
        g_ptr_array_extend_and_steal(classes, scala_classes(step, cy, directory));
        if (!classes->len) /* the sources are somewhere else */
            return step_check_stop(error);
    }
    g_auto(GStrv) parts = g_strsplit(config, "_", -1);
    FOR_EACH_WORD (part, list_has(classes, config) ? NULL : parts) {
        const char *name = strchr(part, '.') ? strrchr(part, '.') + 1 : part;
        if (list_has(classes, name))
            continue;
        const char *nearest = text_nearest(name, list_words(classes));
        return fail(error, EINVAL,
                    "no Scala file in %s defines the class %s; add it, or correct the recipe%s%s",
                    chipyard_path(cy, "%s", *directories), name, nearest ? ": the nearest is " : "",
                    nearest ? nearest : "");
    }
    return true;
}

/* The manager reaches even this machine by ssh, and Vivado must be on the PATH of that login. If
 * ssh itself fails here, the manager will say so at once. */
static bool find_vivado(Step *step, Chipyard *cy, const Farm *farm, GError **error)
{
    int status = SSH_FAILED;
    step_spawn(step,
               &(Spawn){WORDS("ssh", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "--",
                              farm->host, "bash -l -c 'command -v vivado'"),
                        .timeout_s = SSH_LIMIT_S, .status = &status},
               NULL);
    if (status == SSH_FAILED && !farm->is_local)
        return fail(error, EHOSTUNREACH,
                    "cannot log in to the build host %s without a password; set up a key for it",
                    farm->host);
    if (status == SSH_FAILED &&
        !step_spawn(step,
                    &(Spawn){chipyard_command(cy, WORDS("bash", "-c", "command -v vivado")),
                             .status = &status},
                    error))
        return false;
    return !status || fail(error, ENOENT,
                           "vivado is not on the PATH of a login to %s; source its settings64.sh "
                           "at the top of ~/.bashrc there",
                           farm->host);
}

static bool check_room(Step *step, const char *directory, GError **error)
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

bool preflight_bitstream(Step *step, const Design *design, const Farm *farm, GError **error)
{
    Chipyard *cy = design->cy;
    bool is_ours = farm->is_local && *farm->directory == '/' && !strchr(farm->host, '@');
    return step_spawn(step, &(Spawn){chipyard_command(cy, WORDS("true")), .silent = true}, error) &&
           preflight_classes(step, cy, json_get_text(design->build, "TARGET_CONFIG"),
                             WORDS("generators", FIRESIM), error) &&
           preflight_classes(step, cy, json_get_text(design->build, "PLATFORM_CONFIG"),
                             WORDS(FIRESIM, "generators"), error) &&
           (!is_ours || check_room(step, farm->directory, error)) &&
           check_room(step, chipyard_path(cy, DEPLOY "/results-build"), error) &&
           (!g_str_has_prefix(design->platform, "xilinx") || find_vivado(step, cy, farm, error));
}
