/* A release is a Python environment in `releases/V`, which cannot be moved once it is made. The
 * link `iree-V` is added when it has been tried and flushed, and nothing else counts as installed.
 */
#include "targets/iree/install.h"

#include "core/plan/step.h"
#include "targets/iree/tool.h"

/* Releases of onnx convert old models differently, so every stock install has the same one. It
 * needs Python 3.11; an older one gets the last that it can run. */
#define PINNED_ONNX "onnx==1.24.0; python_version >= '3.11'"

typedef struct {
    const char *version;
    char *name; /* iree-V */
    char *link;
    char *directory;
    Fd lock;
} Release;

static void release_free(void *release)
{
    fd_close(&((Release *)release)->lock);
    g_free(release);
}

/* The link is not enough, since a system upgrade can take away the Python behind a release. */
static bool is_installed(const Release *release)
{
    g_autofree char *python = path_join(release->link, "bin/python");
    return file_is_program(python);
}

static bool take_lock(Step *step, Release *release, GError **error)
{
    g_autofree char *path = g_strconcat(release->directory, ".lock", NULL);
    if (!directory_make_parent(path, error))
        return false;
    release->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (release->lock < 0)
        return fail_errno(error, "cannot create %s", path);
    const char *what =
        plan_string(step->plan, "for another workspace that is installing %s", release->name);
    return step_lock(release->lock, F_WRLCK, 0, what, error);
}

static bool discard_unless_installed(Step *step, GError **error)
{
    const Release *release = step->data;
    if (is_installed(release))
        return true;
    return file_remove_tree(release->link, error) && file_remove_tree(release->directory, error);
}

/* Another workspace may have installed the release while this one waited for the lock. */
static bool spawn_unless_installed(Step *step, GError **error)
{
    return is_installed(step->data) || step_spawn(step, NULL, error);
}

static bool make_environment(Step *step, GError **error)
{
    if (!take_lock(step, step->data, error))
        return false;
    step->cleanup = discard_unless_installed;
    return discard_unless_installed(step, error) && spawn_unless_installed(step, error);
}

static bool publish(Step *step, GError **error)
{
    const Release *release = step->data;
    g_autofree char *target = path_join("releases", release->version);
    if (!is_installed(release)) {
        if (syncfs(release->lock) != 0 || symlink(target, release->link) != 0)
            return fail_errno(error, "cannot create %s", release->link);
    }
    step_log(step, "%s is installed in %s; --build-dir %s picks it", release->name, release->link,
             release->name);
    return true;
}

static Step *add_step(Plan *plan, Release *release, const char *stage, Words argv)
{
    Step *step = plan_command(plan, stage, argv);
    step->function = spawn_unless_installed;
    step->data = release;
    /* Packages on PYTHONPATH would pass for installed, and be missing later. */
    step->env = list_of(WORDS("PYTHONPATH", "PIP_USER=0"));
    return step;
}

static void add_steps(Plan *plan, Release *release, const char *system_python)
{
    const char *python = plan_string(plan, "%s/bin/python", release->directory);
    const char *compiler = plan_string(plan, "%s/bin/" IREE_COMPILE, release->directory);
    Step *first = add_step(plan, release, "make a Python environment",
                           WORDS(system_python, "-m", "venv", release->directory));
    first->function = make_environment;
    add_step(plan, release, "download",
             WORDS(python, "-m", "pip", "install", "--only-binary=:all:", "--no-input",
                   "--no-compile", "--disable-pip-version-check", "--progress-bar=off",
                   plan_string(plan, "iree-base-compiler[onnx]==%s", release->version),
                   plan_string(plan, "iree-base-runtime==%s", release->version), PINNED_ONNX));
    add_step(plan, release, "try the compiler", WORDS(compiler, "--version"));
    add_step(plan, release, "try the importer",
             WORDS(python, "-c", "import onnx, iree.compiler.extras.onnx_importer, iree.runtime"));
    plan_call(plan, "publish", publish, release);
}

static bool plan_install(Plan *plan, const Args *args, GError **error)
{
    const char *version = arg_text(args, "iree-version");
    if (!g_ascii_isdigit(version[0]) || !strchr(version, '.'))
        return fail_syntax(error,
                           "--iree-version takes a release on PyPI, such as " DEFAULT_RELEASE);
    g_autofree char *data = workspace_data_dir(plan->ws);
    Release *release = plan_own(plan, g_malloc(sizeof(Release)), release_free);
    *release = (Release){
        .version = version,
        .name = plan_string(plan, STOCK_PREFIX "%s", version),
        .link = plan_string(plan, "%s/" STOCK_PREFIX "%s", data, version),
        .directory = plan_string(plan, "%s/releases/%s", data, version),
        .lock = -1,
    };
    if (is_installed(release)) {
        plan_note(plan, "%s is already installed in %s", release->name, release->link);
        return true;
    }
    g_autofree char *python = workspace_find_program(plan->ws, "python3");
    if (!python && plan->mode != PLAN_DRY_RUN)
        return fail(error, ENOENT,
                    "python3 is not on PATH; on Debian: sudo apt-get install python3-venv");
    add_steps(plan, release, python ? python : "python3");
    return true;
}

static const Option options[] = {
    {"iree-version", OPTION_NAME, .value = "V", .help = "the release", .fallback = DEFAULT_RELEASE},
    {0}};

static const Operation operations[] = {
    {"setup iree",
     "Install a stock IREE release from PyPI, for your user",
     "setup/iree",
     OP_TOUCH | OP_ONCE,
     {options},
     plan_install},
    {0},
};

static const View views[] = {{"setup", "Installing what the workflows need"}, {0}};

static const Collection collections[] = {{"build-dir", tool_list_origins}, {0}};

const Subject install_subject = {
    .operations = operations, .views = views, .collections = collections};
