/* Everything that merlinfs can do, in the order of --help. */
#include "fs/subjects.h"

#include "core/commands/jobs.h"
#include "core/store/cache.h"
#include "recipes/backends/chipyard/commands.h"
#include "recipes/backends/commands.h"
#include "recipes/backends/import.h"
#include "recipes/backends/reproduce.h"
#include "recipes/chipyard/commands/hwdb_views.h"
#include "recipes/chipyard/commands/subject.h"
#include "recipes/dual/dual.h"
#include "recipes/ray/merlin/cluster.h"
#include "recipes/ray/merlin/resources.h"
#include "recipes/ray/merlin/runs.h"
#include "recipes/ray/node/worker.h"
#include "recipes/ray/on.h"
#include "recipes/recipe.h"
#include "recipes/results/explanation.h"
#include "recipes/results/results.h"
#include "recipes/run/pack.h"
#include "recipes/tune/tune.h"
#include "targets/compile/compile.h"
#include "targets/compile/target_views.h"
#include "targets/compile/tuned.h"
#include "targets/iree/install.h"
#include "targets/merlin/targetgen/targetgen.h"
#include "targets/merlin/toolchain/build/build.h"
#include "targets/merlin/toolchain/ci/ci.h"
#include "targets/merlin/toolchain/patches/patches.h"
#include "targets/merlin/toolchain/setup/setup.h"
#include "targets/model/inspect.h"

static const Subject *const subjects[] = {
    &inspect_subject,     &compile_subject,      &pack_subject,
    &backends_subject,    &tune_subject,         &tuned_subject,
    &results_subject,     &explanation_subject,  &reproduce_subject,
    &dual_subject,        &targets_subject,      &recipes_subject,
    &jobs_subject,        &profile_subject,      &cache_subject,
    &chipyard_subject,    &chipyard_run_subject, &import_subject,
    &hwdb_subject,        &build_subject,        &setup_subject,
    &install_subject,     &patches_subject,      &ci_subject,
    &ray_cluster_subject, &ray_runs_subject,     &ray_resources_subject,
    &ray_worker_subject,  &targetgen_subject,    NULL,
};

const Program merlinfs_program = {
    .subjects = subjects,
    .root_variable = "MERLIN_ROOT",
    .root_signs = WORDS(".merlinfs/format", "tools/merlin.py", "build_tools/hardware"),
    .names = WORDS("merlin", "merlinfs"),
    .can_move = ray_can_take,
    .plan_elsewhere = ray_plan,
};
