/* docs/player.md describes these lines. */
#include "core/base/text.h"
#include "recipes/player/parts.h"

#include <inttypes.h>

#define LONGEST_TEXT 200 /* in characters, which take up to 4 bytes */

static unsigned flags_of(const Step *step)
{
    const Kernel *kernel = step->task->kernel;
    unsigned flags = step->is_start_up ? IN_START_UP : 0;
    if (kernel && kernel->has_vectors)
        flags |= USES_VECTORS;
    if (kernel && kernel->has_accelerator)
        flags |= USES_ACCELERATOR;
    return flags;
}

static unsigned flags_of_call(const Steps *steps)
{
    unsigned flags = 0;
    FOR_EACH (const Step, step, steps->all)
        if (!step->is_start_up)
            flags |= flags_of(step);
    return flags;
}

bool head_has_accelerator(const Steps *steps)
{
    FOR_EACH (const Step, step, steps->all)
        if (flags_of(step) & USES_ACCELERATOR)
            return true;
    return false;
}

static void add_text(GString *head, const char *word, const char *text)
{
    if (!text || !*text)
        return;
    g_autofree char *line = text_one_line(text, LONGEST_TEXT);
    g_string_append_printf(head, PLAYER_MARK "%s %s\n", word, line);
}

static void add_number(GString *head, const char *word, uint64_t number)
{
    g_string_append_printf(head, PLAYER_MARK "%s %" PRIx64 "\n", word, number);
}

static void add_outputs(GString *head, const GArray *outputs)
{
    for (guint i = 0; i < outputs->len; i++) {
        g_autofree char *type = tensor_type_text(&g_array_index(outputs, Output, i).type);
        g_string_append_printf(head, PLAYER_MARK "output %x %s\n", i, type);
    }
}

static void add_steps(GString *head, const Steps *steps)
{
    FOR_EACH (const Step, step, steps->all) {
        SourceLine source = step->task->source;
        g_string_append_printf(head, PLAYER_MARK "step %x %" PRIx64 " %x %x %.*s %.*s\n",
                               step->number, step->calls, flags_of(step), (unsigned)source.line,
                               LONGEST_NAME, source.file ? source.file : "-", LONGEST_NAME,
                               step_name(step));
    }
}

GString *head_make(const Contents *contents, const Packed *packed)
{
    const Packing *packing = contents->packing;
    GString *head = g_string_new(NULL);
    add_number(head, "begin", REPORT_FORMAT);
    add_text(head, "model", packing->model);
    add_text(head, "variant", packing->variant);
    add_text(head, "function", packing->function);
    add_text(head, "only", packing->only_dispatch);
    FOR_EACH_WORD (shape, packing->shapes)
        add_text(head, "shape", shape);
    add_number(head, "memory", packed->memory_needed);
    if (packing->processor_word)
        add_number(head, "processor", packing->processor_word);
    if (streq(contents->schedule->isa.arch, "riscv64"))
        add_number(head, "uses", flags_of_call(contents->steps));
    if (packed->was_suited)
        add_text(head, "workaround", "vector conversions rewritten for qemu before 8");
    if (packing->sends_outputs)
        add_outputs(head, contents->schedule->outputs);
    if (packing->profiles)
        add_steps(head, contents->steps);
    return head;
}
