/* A release is a Python environment in `releases/V`, which cannot be moved once it is made. The
 * link `iree-V` is added when it has been tried and flushed, and nothing else counts as installed.
 * Later packages are installed and tried in a copy, whose `lib` then takes the place of the
 * release's, so that a release works at every moment. */
#include "targets/iree/install.h"

#include "core/plan/step.h"
#include "targets/iree/packages.h"
#include "targets/iree/tool.h"

#include <stdio.h>

/* Releases of onnx convert old models differently, and those of ONNX Runtime round differently, so
 * every stock install has the same ones. They need Python 3.11; an older one gets the last that it
 * can run. */
#define ONNX_VERSION "1.24.0"
#define ONNXRUNTIME_VERSION "1.32.0"
#define FIRST_PINNED_PYTHON "3.11"
#define PINNED(name, version) \
    name, name "==" version "; python_version >= '" FIRST_PINNED_PYTHON "'"

#define PIP_INSTALL                                                              \
    "-m", "pip", "install", "--only-binary=:all:", "--no-input", "--no-compile", \
        "--disable-pip-version-check", "--progress-bar=off"
#define WITHOUT_ONNXRUNTIME "without-onnxruntime" /* marks a release that was installed so */
#define IMPORTER_MODULES "onnx, iree.compiler.extras.onnx_importer, iree.runtime"

typedef struct {
    const char *version;
    char *name; /* iree-V */
    char *link;
    char *directory;
    char *copy; /* of the directory, while packages are added */
    bool is_new;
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

static bool has_package(const char *packages, const char *name, const char *pinned)
{
    g_autofree char *version = packages_version(packages, name);
    const char *python = g_strrstr(packages, "/python") + strlen("/python");
    if (strverscmp(python, FIRST_PINNED_PYTHON) < 0)
        return version != NULL;
    return streq(version, pinned);
}

static bool is_complete(const Release *release)
{
    g_autofree char *packages = packages_directory(release->link);
    return packages && has_package(packages, "onnx", ONNX_VERSION) &&
           has_package(packages, "onnxruntime", ONNXRUNTIME_VERSION);
}

static bool take_lock(Step *step, Release *release, GError **error)
{
    if (release->lock >= 0)
        return true;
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

/* Python 3.9 is still that of some distributions, and pip only says that it found no release. */
static bool download(Step *step, GError **error)
{
    const Release *release = step->data;
    if (spawn_unless_installed(step, error))
        return true;
    g_autofree char *old_python = path_join(release->directory, "lib/python3.9");
    if (file_exists(old_python) && strverscmp(release->version, "3.11") > 0)
        g_prefix_error(
            error,
            "python3 is 3.9, and IREE %s needs 3.10 or later; put a newer python3 first on PATH: ",
            release->version);
    return false;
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

static bool exchange(const char *ours, const char *theirs, GError **error)
{
    if (renameat2(AT_FDCWD, ours, AT_FDCWD, theirs, RENAME_EXCHANGE) == 0)
        return true;
    /* NFS, where many homes are, can only do it in two moves. */
    g_autofree char *old = g_strconcat(ours, ".old", NULL);
    if (errno != EINVAL || rename(theirs, old) != 0)
        return fail_errno(error, "cannot replace %s", theirs);
    if (rename(ours, theirs) == 0)
        return true;
    fail_errno(error, "cannot replace %s", theirs);
    (void)rename(old, theirs);
    return false;
}

/* The copy is of hard links. That is safe since pip removes a file before it writes it anew. */
static bool add_packages_by_copy(Step *step, GError **error)
{
    const Release *release = step->data;
    const char *python = step->argv->pdata[0];
    Spawn copy = {.argv = WORDS("cp", "-al", "--", plan_string(step->plan, "%s/.", release->link),
                                release->copy)};
    Spawn trial = {.argv = WORDS(python, "-c", "import onnxruntime, " IMPORTER_MODULES)};
    if (!file_remove_tree(release->copy, error) || !step_spawn(step, &copy, error))
        return false;
    if (!step_spawn(step, NULL, error) || !step_spawn(step, &trial, error))
        return false;
    if (syncfs(release->lock) != 0)
        return fail_errno(error, "cannot write %s", release->copy);
    g_autofree char *new_lib = path_join(release->copy, "lib");
    g_autofree char *lib = path_join(release->link, "lib");
    return exchange(new_lib, lib, error);
}

/* A new release is worth having without ONNX Runtime, of which some machines have no build. There
 * the same command must also succeed the next time. */
static bool complete(Step *step, GError **error)
{
    Release *release = step->data;
    if (!take_lock(step, release, error))
        return false;
    g_autoptr(GError) cause = NULL;
    bool is_done = is_complete(release) || add_packages_by_copy(step, &cause);
    file_remove_tree(release->copy, NULL);
    g_autofree char *mark = path_join(release->link, WITHOUT_ONNXRUNTIME);
    if (is_done) {
        step_log(step, "%s has onnx and ONNX Runtime", release->name);
        return file_remove_tree(mark, error);
    }
    if (!step_check_stop(error))
        return false;
    if (!release->is_new && !file_exists(mark))
        return fail(error, EIO,
                    "%s works as before, but onnx and ONNX Runtime could not be added to it; that "
                    "takes PyPI, and builds of them for its Python: %s",
                    release->name, cause->message);
    step_log(step,
             "warning: %s works, but ONNX Runtime could not be added to it, so check ONNX models "
             "with --expect, or run this again: %s",
             release->name, cause->message);
    return file_replace(mark, "", 0644, error);
}

static Step *add_step(Plan *plan, Release *release, const char *stage, Words argv)
{
    Step *step = plan_command(plan, stage, argv);
    step->function = spawn_unless_installed;
    step->data = release;
    /* Packages on PYTHONPATH would pass for installed, and be missing later. */
    step->env = list_of(WORDS("PYTHONPATH", "PIP_USER=0", "PIP_REQUIRE_VIRTUALENV=1"));
    return step;
}

static void add_steps(Plan *plan, Release *release, const char *system_python)
{
    const char *python = plan_string(plan, "%s/bin/python", release->directory);
    const char *compiler = plan_string(plan, "%s/bin/" IREE_COMPILE, release->directory);
    Step *first = add_step(plan, release, "make a Python environment",
                           WORDS(system_python, "-m", "venv", release->directory));
    first->function = make_environment;
    Step *second =
        add_step(plan, release, "download",
                 WORDS(python, PIP_INSTALL,
                       plan_string(plan, "iree-base-compiler[onnx]==%s", release->version),
                       plan_string(plan, "iree-base-runtime==%s", release->version),
                       PINNED("onnx", ONNX_VERSION)));
    second->function = download;
    add_step(plan, release, "try the compiler", WORDS(compiler, "--version"));
    add_step(plan, release, "try the importer", WORDS(python, "-c", "import " IMPORTER_MODULES));
    plan_call(plan, "publish", publish, release);
}

static void add_completion(Plan *plan, Release *release)
{
    const char *python = plan_string(plan, "%s/bin/python", release->copy);
    Step *step = add_step(plan, release, "add ONNX Runtime",
                          WORDS(python, PIP_INSTALL, PINNED("onnx", ONNX_VERSION),
                                PINNED("onnxruntime", ONNXRUNTIME_VERSION)));
    step->function = complete;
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
        .copy = plan_string(plan, "%s/releases/.%s.copy", data, version),
        .lock = -1,
    };
    release->is_new = !is_installed(release);
    if (!release->is_new) {
        plan_note(plan, "%s is already installed in %s", release->name, release->link);
        if (!is_complete(release))
            add_completion(plan, release);
        return true;
    }
    g_autofree char *python = workspace_find_program(plan->ws, "python3");
    if (!python && plan->mode != PLAN_DRY_RUN)
        return fail(error, ENOENT,
                    "python3 is not on PATH; on Debian: sudo apt-get install python3-venv");
    add_steps(plan, release, python ? python : "python3");
    add_completion(plan, release);
    return true;
}

static const Option options[] = {
    {"iree-version", OPTION_NAME, .value = "V", .help = "the release", .fallback = DEFAULT_RELEASE},
    {0}};

static const Operation operations[] = {
    {"setup iree",
     "Install a stock IREE release and ONNX Runtime from PyPI, for your user",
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
