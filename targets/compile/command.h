/* The compiler's command line, `COMPILER INPUT -o OUTPUT FLAG...`. Only this file knows that order.
 * It writes the command, and reads it back from a job's record, so the order is a stored format. */
#pragma once

#include "targets/iree/tool.h"

/* Adds a STEP_PREPARES step with that command. */
Step *command_add_step(Plan *plan, const char *stage, const Tool *compiler, const char *input,
                       const char *output, Words flags);

/* The flags of such a step. While a product is being made, they name its private directory. */
Words command_flags(const Step *step);

/* The command of such a step, with other flags. */
List *command_with_flags(const Step *step, Words flags);

/* How a job made a module. */
typedef struct {
    List *flags;
    char *source; /* the path of the model */
    char *source_hash;
    char *compiler; /* its version, or its path if that is not known */
} CompiledModule;

/* For the job's artifact that has this hash; NULL unless the job compiled that from a model. */
CompiledModule *compiled_module_of(const Job *job, const char *hash);
void compiled_module_free(CompiledModule *module);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CompiledModule, compiled_module_free)
