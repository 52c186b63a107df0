#include "targets/merlin/toolchain/setup/setup.h"

#include "core/http/http.h"

static char *refuse_login(const Args *args, const char *url, GError **error)
{
    g_autofree char *anonymous = http_shown_url(url);
    if (streq(anonymous, url))
        return g_steal_pointer(&anonymous);
    fail_syntax(error, "a login in a URL would be stored and shown with the job; put it in "
                       "~/.netrc, as `machine HOST login NAME password SECRET`");
    return NULL;
}

/* Merlin takes every option with every component. */
static const Option options[] = {
    {"offline", OPTION_FLAG, .help = "use only what is on this machine"},

    {"env-name", .value = "NAME", .help = "env: the conda environment", .fallback = "merlin-dev"},
    {"env-file", OPTION_INPUT, .value = "FILE", .help = "env: its file, if not env_linux.yml"},
    {"skip-conda", OPTION_FLAG, .help = "env: leave conda's packages as they are"},
    {"skip-pip", OPTION_FLAG, .help = "env: leave the Python packages as they are"},
    {"python-deps", .help = "env: what installs those; auto tries uv, then pip",
     .choices = WORDS("auto", "uv", "pip"), .fallback = "auto"},
    {"conda-no-plugins", OPTION_SWITCH,
     .help = "env: run conda without plugins; by default only after a failure"},

    {"submodules-profile", .help = "submodules: which ones",
     .choices = WORDS("core", "npu", "smolvla", "full"), .fallback = "core"},
    {"submodule-path", OPTION_TEXT, REPEATED, "PATH", "submodules: a further one"},
    {"submodule-paths-recursive", OPTION_SWITCH, .help = "submodules: and those inside it"},
    {"submodule-depth", OPTION_INT, .value = "N",
     .help = "submodules: commits to fetch; 0 is all. Unless given, IREE's go back to its upstream "
             "base",
     .fallback = "1"},
    {"submodule-jobs", OPTION_INT, .value = "N", .help = "submodules: fetches at once",
     .fallback = "8"},
    {"submodule-sync", OPTION_FLAG, .help = "submodules: first take their URLs from .gitmodules"},

    {"toolchain-target", .help = "toolchain: which one",
     .choices = WORDS("spacemit", "firesim", "all"), .fallback = "spacemit"},
    {"with-qemu", OPTION_FLAG, .help = "toolchain: with firesim's, install QEMU too"},
    {"toolchain-force", OPTION_FLAG, .help = "toolchain: replace one that is installed"},

    {"prebuilt-artifact", .help = "prebuilt: which one",
     .choices = WORDS("host-linux-x86_64", "host-macos", "runtime-spacemit", "runtime-saturnopu"),
     .fallback = "host-linux-x86_64"},
    {"prebuilt-tag", .value = "TAG", .help = "prebuilt: the release", .fallback = PREBUILT_LATEST},
    {"prebuilt-repo", .value = "OWNER/NAME|URL", .help = "prebuilt: on GitHub, or a mirror of it",
     .fallback = PREBUILT_REPOSITORY, .make_real = refuse_login},
    {"prebuilt-force", OPTION_FLAG, .help = "prebuilt: download it anew, and replace its tree"},
    {0},
};

#define TRIGGER (OP_TOUCH | OP_ONCE)

static const Operation operations[] = {
    {"setup all",
     "Set up the environment, then the toolchain; not the submodules",
     "setup/all",
     TRIGGER | OP_DEFAULT,
     {options},
     setup_plan_all},
    {"setup env",
     "Update Merlin's conda environment and its Python packages",
     "setup/env",
     TRIGGER,
     {options},
     setup_plan_env},
    {"setup toolchain",
     "Install a RISC-V cross compiler",
     "setup/toolchain",
     TRIGGER,
     {options},
     setup_plan_toolchains},
    {"setup submodules",
     "Check out IREE and the other submodules",
     "setup/submodules",
     TRIGGER,
     {options},
     setup_plan_submodules},
    {"setup prebuilt",
     "Install a published build of Merlin",
     "setup/prebuilt",
     TRIGGER,
     {options},
     setup_plan_prebuilt},
    {"setup status", "Say what each workflow needs, what is missing, and how to get it",
     "setup/status", .answer = setup_show_status},
    {0},
};

const Subject setup_subject = {.operations = operations};
