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

static const Option *find_in(const Option *table, const char *name)
{
    FOR_EACH_ROW (Option, option, table, name)
        if (strcmp(option->name, name) == 0)
            return option;
    return NULL;
}

const Option *operation_own_option(const Operation *op, const char *name)
{
    for (int i = 0; i < MOST_OPTION_TABLES; i++) {
        const Option *option = find_in(op->options[i], name);
        if (option)
            return option;
    }
    return NULL;
}

bool operation_declares(const Operation *op, const char *name)
{
    return operation_own_option(op, name) || find_in(job_options, name);
}

static bool takes_common(const Operation *op, const Option *common)
{
    bool can_be_job = !(op->flags & (OP_ACTS | OP_TERMINAL));
    return (can_be_job || streq(common->name, "dry-run")) &&
           !operation_own_option(op, common->name);
}

GPtrArray *operation_options(const Operation *op)
{
    GPtrArray *options = g_ptr_array_new();
    for (int i = 0; i < MOST_OPTION_TABLES; i++)
        FOR_EACH_ROW (Option, option, op->options[i], name)
            g_ptr_array_add(options, (void *)option);
    FOR_EACH_ROW (Option, common, job_options, name)
        if (takes_common(op, common))
            g_ptr_array_add(options, (void *)common);
    return options;
}

bool operation_is_in_group(const Operation *op, const char *group)
{
    return g_str_has_prefix(op->name, group) && op->name[strlen(group)] == ' ';
}

bool option_takes_value(const Option *option)
{
    return option->type != OPTION_FLAG && option->type != OPTION_SWITCH;
}

bool option_is_common(const Option *option)
{
    FOR_EACH_ROW (Option, common, job_options, name)
        if (common == option)
            return true;
    return false;
}
