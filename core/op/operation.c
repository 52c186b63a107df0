#include "core/op/operation.h"

const Option job_options[] = {
    {"dry-run", OPTION_FLAG, .help = "print the commands and change nothing"},
    {"detach", OPTION_FLAG, .help = "print the job's id and return at once"},
    {"label", OPTION_NAME, .value = "NAME", .help = "name the job, its outputs and its results"},
    {"after", OPTION_TEXT, REPEATED, "ID[,ID]",
     "start once those jobs are done; fail if they fail"},
    {"timeout", OPTION_DURATION, .value = "90s|10m|6h", .help = "fail after running this long"},
    {"retries", OPTION_INT, .value = "N", .help = "try again up to N times after a failure"},
    {"priority", OPTION_INT, .value = "N", .help = "go before jobs with a lower one",
     .fallback = "0"},
    {"no-cache", OPTION_FLAG, .help = "neither read nor fill the cache"},
    {"on", OPTION_TEXT, .value = "ray", .help = "do the work on the Ray cluster",
     .choices = WORDS("ray")},
    {0},
};

static bool is_shadowed(const GPtrArray *options, const Option *common)
{
    FOR_EACH (const Option, option, options)
        if (streq(option->name, common->name))
            return true;
    return false;
}

GPtrArray *operation_options(const Operation *op)
{
    GPtrArray *options = g_ptr_array_new();
    for (int i = 0; i < MOST_OPTION_TABLES; i++)
        FOR_EACH_ROW (Option, option, op->options[i], name)
            g_ptr_array_add(options, (void *)option);
    bool can_be_job = !(op->flags & (OP_ACTS | OP_TERMINAL));
    FOR_EACH_ROW (Option, option, job_options, name)
        if ((can_be_job || streq(option->name, "dry-run")) && !is_shadowed(options, option))
            g_ptr_array_add(options, (void *)option);
    return options;
}

bool option_is_common(const Option *option)
{
    FOR_EACH_ROW (Option, common, job_options, name)
        if (common == option)
            return true;
    return false;
}
