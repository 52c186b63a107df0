#include "targets/compile/artifact_compile.h"

#include "core/store/objects.h"
#include "targets/compile/command.h"
#include "targets/compile/invoke.h"
#include "targets/compile/key.h"

Step *artifact_compile_add_step(Plan *plan, CompileOutputs *outputs, const char *stage,
                                const char *input, const char *output, Words flags)
{
    const Compilation *compilation = outputs->compilation;
    Step *step = command_add_step(plan, stage, compilation->compiler,
                                  compilation_path(plan, compilation, input),
                                  compilation_path(plan, compilation, output), flags);
    step->data = outputs;
    return step;
}

static char *input_artifact(const Step *step)
{
    const CompileOutputs *outputs = step->data;
    const char *name = path_below(step->input, outputs->compilation->directory);
    return artifact_path(step->plan->job, name);
}

static void describe(Step *step, Inputs *inputs)
{
    const CompileOutputs *outputs = step->data;
    g_autofree char *artifact = input_artifact(step);
    key_describe_artifact_compile(inputs, step, outputs->compilation, artifact);
}

Product artifact_compile_product(const Step *step, bool is_dispatch)
{
    const CompileOutputs *outputs = step->data;
    g_autofree char *artifact = input_artifact(step);
    return (Product){.directory = outputs->compilation->directory,
                     .memory_mib = compiler_memory_mib(artifact, is_dispatch),
                     .describe = describe,
                     .input = INPUT_IS_ARTIFACT};
}
