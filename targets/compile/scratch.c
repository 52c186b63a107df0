#include "targets/compile/scratch.h"

#include "core/base/text.h"
#include "targets/compile/command.h"
#include "targets/compile/invoke.h"
#include "targets/compile/key.h"

#include <signal.h>

#define MEMORY_MIB 600

typedef struct {
    Compilation *compilation;
    List *fallback_command;
} Attempts;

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

static bool is_cached(const Step *step)
{
    if (arg_flag(step->plan->args, "no-cache"))
        return false;
    g_autoptr(Inputs) inputs = inputs_new();
    key_describe_file_compile(inputs, step, step->data);
    g_autoptr(Json) entry = inputs_look_up(step->plan->ws, inputs);
    return entry != NULL;
}

/* If the cache has the fallback's module, the first flags have failed before. So a compiler that
 * is killed, as for a lack of memory, must not lead to the fallback. */
static bool obtain_either(Step *step, GError **error)
{
    const Attempts *attempts = step->data;
    Step first = *step;
    first.data = attempts->compilation;
    Step second = first;
    second.argv = attempts->fallback_command;
    if (is_cached(&first))
        return obtain(&first, error);
    first.flags |= STEP_PASSES_STATUS;
    g_autoptr(GError) cause = NULL;
    if (!is_cached(&second) && obtain(&first, &cause))
        return true;
    if (cause && g_error_matches(cause, EXIT_STATUS, SIGNALLED + SIGKILL))
        return fail_status(error, EXIT_FAILURE, "%s", cause->message);
    if (!step_check_stop(error))
        return false;
    g_autofree char *usual = text_join_words(command_flags(&first));
    step_log(step, "# %s does not compile with %s, so it gets other flags",
             attempts->compilation->staged, usual);
    return obtain(&second, error);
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
    if (compile->fallback_flags) {
        List *command = command_with_flags(step, compile->fallback_flags);
        Attempts *attempts = plan_new0(plan, Attempts);
        *attempts = (Attempts){.compilation = compilation,
                               .fallback_command = plan_own(plan, command, g_ptr_array_unref)};
        step->function = obtain_either;
        step->data = attempts;
    }
    plan_release(plan);
}
