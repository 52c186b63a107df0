#include "targets/merlin/toolchain/ci/ci.h"

#include "targets/merlin/toolchain/patches/patches.h"

static const Option release_options[] = {
    {"tracking-file", OPTION_INPUT, .value = "FILE",
     .help = "instead of upstream_tracking.yaml in .github/ or config/"},
    {"offline", OPTION_FLAG, .help = "do not ask for the latest release"},
    {"json", OPTION_FLAG, .help = "answer in one line of JSON"},
    {0},
};

static const Operation operations[] = {
    {"ci lint", "Check the checkout's Python syntax and its shell scripts", "ci/lint", OP_TOUCH,
     .plan = lint_plan},
    {"ci cli-docs-drift", "Name what " CLI_REFERENCE " has and merlinfs lacks", "ci/cli-docs-drift",
     OP_TOUCH, .answer = reference_compare},
    {"ci patch-gate", "Fail unless `patches verify` passes", "ci/patch-gate", OP_TOUCH,
     .answer = patches_verify},
    {"ci release-status",
     "Compare the IREE release that Merlin tracks with the latest",
     "ci/release-status",
     OP_TOUCH,
     {release_options},
     .answer = release_show},
    {0},
};

static const View views[] = {{"ci", "The checks of Merlin's own repository"}, {0}};

const Subject ci_subject = {.operations = operations, .views = views};
