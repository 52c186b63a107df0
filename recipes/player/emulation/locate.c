#include "recipes/player/emulation/locate.h"

#include "recipes/player/emulation/spans.h"

static void add_hashes(GPtrArray **list, uint32_t *number)
{
    g_autoptr(GPtrArray) old = g_steal_pointer(list);
    *list = tasks_new();
    FOR_EACH (const Task, task, old) {
        g_ptr_array_add(*list, task_copy(task));
        if (task->kind != TASK_DISPATCH)
            continue;
        g_autoptr(GArray) spans = spans_of(task);
        for (guint i = 0; i < spans->len; i++) {
            spans_report(*list, TASK_HASH, g_array_index(spans, Range, i), *number);
            *number += 1;
        }
    }
}

void locate_add_hashes(Schedule *schedule)
{
    uint32_t number = schedule->outputs->len; /* which have the numbers before */
    spans_clear_before_use(schedule);
    add_hashes(&schedule->start_up, &number);
    add_hashes(&schedule->call, &number);
}

char *locate_describe(const Task *dispatch)
{
    SourceLine source = dispatch->source;
    if (!source.file)
        return g_strdup(dispatch->kernel->name);
    return g_strdup_printf("%s, line %d of %s", dispatch->kernel->name, source.line, source.file);
}

typedef struct {
    const Report *machine;
    const Report *emulator;
    const Task *dispatch; /* the last */
    guint dispatches;     /* up to that one */
    bool is_fault;
} Search;

/* NULL if the two agree. */
static char *compare(Search *search, uint32_t number)
{
    uint64_t found = 0;
    uint64_t expected = 0;
    bool has_found = report_hash(search->machine, number, &found);
    bool has_expected = report_hash(search->emulator, number, &expected);
    if (has_found && has_expected && found == expected)
        return NULL;
    const Kernel *kernel = search->dispatch->kernel;
    g_autofree char *name = locate_describe(search->dispatch);
    guint before = search->dispatches - 1;
    if (!has_expected)
        return g_strdup_printf("no emulator runs %s%s; the %u dispatches before it agree", name,
                               kernel->has_accelerator ? ", which is an accelerator's code" : "",
                               before);
    if (!has_found)
        return g_strdup_printf("the run did not get past %s; the %u dispatches before it agree "
                               "with the emulator",
                               name, before);
    search->is_fault = !kernel->has_unordered_sums;
    return g_strdup_printf(
        "the first dispatch whose output differs from the emulator's is %s; the %u before it "
        "agree%s",
        name, before,
        kernel->has_unordered_sums ? ". It adds floats in an order that each machine may choose, "
                                     "so that need not be a fault"
                                   : "");
}

static char *search_list(Search *search, const GPtrArray *tasks)
{
    FOR_EACH (const Task, task, tasks) {
        if (task->kind == TASK_DISPATCH) {
            search->dispatch = task;
            search->dispatches++;
        }
        bool is_comparable = task->kind == TASK_HASH && search->dispatch;
        char *finding = is_comparable ? compare(search, task->number) : NULL;
        if (finding)
            return finding;
    }
    return NULL;
}

char *locate_difference(const Schedule *schedule, const Report *machine, const Report *emulator,
                        bool *is_fault)
{
    Search search = {.machine = machine, .emulator = emulator};
    char *finding = search_list(&search, schedule->start_up);
    if (!finding)
        finding = search_list(&search, schedule->call);
    *is_fault = search.is_fault;
    if (finding)
        return finding;
    return g_strdup_printf("all %u dispatches agree with the emulator, bit for bit, so any wrong "
                           "output comes from the compiled code and not from this machine",
                           search.dispatches);
}
