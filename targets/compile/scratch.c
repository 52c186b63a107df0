#include "targets/compile/scratch.h"

#include "targets/compile/command.h"
#include "targets/compile/invoke.h"
#include "targets/compile/key.h"

#define MEMORY_MIB 600

static void describe(Step *step, Inputs *inputs)
{
    key_describe_file_compile(inputs, step, step->data);
}

static bool make(Step *step, GString *transcript, GError **error)
{
    return invoke_compiler(step, step->data, transcript, error);
}

static bool obtain(Step *step, GError **error)
{
    const Compilation *compilation = step->data;
    Product product = {.directory = compilation->directory,
                       .outputs = WORDS(compilation->result),
                       .memory_mib = MEMORY_MIB,
                       .describe = describe,
                       .make = make,
                       .input = INPUT_IS_FILE};
    return product_obtain(step, &product, error);
}

void scratch_compile_plan(Plan *plan, const ScratchCompile *compile)
{
    const char *input = plan_string(plan, "%s/%s", compile->directory, compile->input);
    const char *output = plan_string(plan, "%s/%s", compile->directory, compile->output);
    Compilation *compilation = plan_new0(plan, Compilation);
    *compilation = (Compilation){.model = model_name(plan, input, false),
                                 .compiler = compile->compiler,
                                 .directory = compile->directory,
                                 .staged = compile->input,
                                 .result = compile->output};
    tool_hold(plan, compile->compiler);
    Step *step =
        command_add_step(plan, "compile", compile->compiler, input, output, compile->flags);
    step->function = obtain;
    step->data = compilation;
    plan_release(plan);
}
