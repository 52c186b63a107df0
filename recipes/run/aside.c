#include "recipes/run/aside.h"

#include "recipes/run/site.h"
#include "targets/compile/diagnosis.h"
#include "targets/compile/key.h"

#define MEMORY_MIB 600

static void describe(Step *step, Inputs *inputs)
{
    key_describe_compile(inputs, step->plan->ws, step->data, list_words(step->argv));
}

static bool run_compiler(Step *step, GString *transcript, GError **error)
{
    return diagnosis_run_compiler(step, step->data, transcript, error);
}

static bool obtain(Step *step, GError **error)
{
    const Compilation *compilation = step->data;
    Product product = {compilation->directory,
                       WORDS(compilation->result),
                       NULL,
                       MEMORY_MIB,
                       describe,
                       run_compiler};
    return product_obtain(step, &product, error);
}

void aside_plan_compile(Plan *plan, const Tool *compiler, const char *input, const char *output,
                        Words flags)
{
    const char *source = site_scratch(plan, input);
    Compilation *compilation = plan_new0(plan, Compilation);
    *compilation =
        (Compilation){model_name(plan, source, false), .directory = site_scratch(plan, NULL),
                      .staged = input, .result = output, .compiler = compiler};
    tool_hold(plan, compiler);
    Step *step = plan_call(plan, "compile", obtain, compilation);
    step->argv = list_of(WORDS(compiler->path, source, "-o", site_scratch(plan, output)));
    list_add_all(step->argv, flags);
    step->flags = STEP_PREPARES;
    plan_release(plan);
}
