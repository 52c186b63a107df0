#include "recipes/run/check_inputs.h"

#include "core/store/objects.h"
#include "recipes/run/call.h"
#include "recipes/run/scratch.h"

#define MOST_ELEMENTS (1 << 26)
/* Integers are 1 to 16, and floats that many sixteenths, which is exact in all types. */
#define LEVELS 16

typedef struct {
    const char *ending;
    int bits;
    int fraction_bits; /* 0 for an integer */
} Element;

/* Wider integers are left as ones, since they are mostly indices or sizes. */
static const Element elements[] = {
    {"xi8=1", 8},
    {"xi16=1", 16},
    {"xbf16=1", 16, 7},
    {"xf16=1", 16, 10},
    {"xf32=1", 32, 23},
    {"xf64=1", 64, 52},
    {0},
};

static uint64_t encode(const Element *element, guint level)
{
    if (!element->fraction_bits)
        return level;
    int top = (int)g_bit_storage(level) - 1;
    int bias = (1 << (element->bits - element->fraction_bits - 2)) - 1;
    uint64_t exponent = (uint64_t)(bias + top - (int)g_bit_storage(LEVELS - 1));
    uint64_t fraction = (uint64_t)(level - (1U << top)) << (element->fraction_bits - top);
    return exponent << element->fraction_bits | fraction;
}

static double count_elements(const char *shape)
{
    double count = 1;
    for (char *end; g_ascii_isdigit(*shape); shape = end + 1)
        count *= (double)g_ascii_strtoull(shape, &end, 10);
    return count;
}

/* Gives the path of the artifact. `number` names it, and seeds its values. */
static const char *write_values(Step *step, const Run *run, const Element *element, size_t count,
                                guint number, GError **error)
{
    size_t size = (size_t)element->bits / 8;
    g_autofree char *bytes = g_malloc(count * size);
    g_autoptr(GRand) draw = g_rand_new_with_seed(number);
    for (size_t i = 0; i < count; i++) {
        uint64_t value = GUINT64_TO_LE(encode(element, 1 + g_rand_int(draw) % LEVELS));
        memcpy(bytes + i * size, &value, size);
    }
    Plan *plan = step->plan;
    const char *name = plan_string(plan, "check-input%u.bin", number);
    const char *path = scratch_path(plan, name);
    const char *artifact = run_artifact_name(plan, run, name);
    if (!file_remove_tree(path, error) || !file_create(path, bytes, count * size, 0644, error) ||
        !artifact_add_file(step, artifact, path, true, NULL, error))
        return NULL;
    return plan_own(plan, artifact_path(plan->job, artifact), g_free);
}

static const Element *element_of(const char *flag)
{
    FOR_EACH_ROW (Element, element, elements, ending)
        if (g_str_has_prefix(flag, INPUT_FLAG) && g_str_has_suffix(flag, element->ending))
            return element;
    return NULL;
}

Words check_inputs_vary(Step *step, const Run *run, Words call, GError **error)
{
    List *flags = plan_list(step->plan);
    FOR_EACH_WORD (flag, call) {
        const Element *element = element_of(flag);
        double count = element ? count_elements(flag + strlen(INPUT_FLAG)) : 0;
        if (count < 2 || count > MOST_ELEMENTS) {
            list_add(flags, flag);
            continue;
        }
        const char *path = write_values(step, run, element, (size_t)count, flags->len, error);
        if (!path)
            return NULL;
        list_addf(flags, "%.*s@%s", (int)strlen(flag) - 1, flag, path);
    }
    return list_words(flags);
}
