#include "recipes/chipyard/vectors.h"

#include "core/base/yaml_edit.h"
#include "recipes/chipyard/program.h"
#include "recipes/chipyard/settings.h"
#include "targets/target.h"

#define ISA_PROPERTY "riscv,isa = \""

Vectors *vectors_new(Chipyard *cy)
{
    Vectors *vectors = chipyard_own(cy, g_new(Vectors, 1), g_free);
    *vectors = (Vectors){.cy = cy, .bits = VECTORS_UNKNOWN};
    return vectors;
}

int vectors_in_device_tree(const char *path)
{
    g_autoptr(GString) tree = file_read(path, DEVICE_TREE_LIMIT, NULL);
    const char *at = tree ? strstr(tree->str, ISA_PROPERTY) : NULL;
    int shortest = at ? 0 : VECTORS_UNKNOWN;
    for (; at; at = strstr(at, ISA_PROPERTY)) {
        at += strlen(ISA_PROPERTY);
        g_autofree char *isa = g_strndup(at, strcspn(at, "\""));
        int bits = isa_vector_bits(isa);
        if (bits && (!shortest || bits < shortest))
            shortest = bits;
    }
    return shortest;
}

static int bits_in_names(Words names)
{
    g_autoptr(GRegex) saturn = g_regex_new("v(64|128|256|512|1024|2048|4096)[-_]?d\\d",
                                           G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    FOR_EACH_WORD (name, names) {
        g_autoptr(GMatchInfo) match = NULL;
        int start = 0;
        if (g_regex_match(saturn, name, 0, &match) &&
            g_match_info_fetch_pos(match, 1, &start, NULL))
            return (int)g_ascii_strtoll(name + start, NULL, 10);
    }
    return VECTORS_UNKNOWN;
}

static int bits_in_setting(const Vectors *vectors, const char *text)
{
    if (!text || vectors->is_borrowed)
        return VECTORS_UNKNOWN;
    return (int)g_ascii_strtoll(text, NULL, 10);
}

void vectors_learn(Vectors *vectors, int elaborated, Words names)
{
    int set = bits_in_setting(vectors, chipyard_setting(vectors->cy, "vlen"));
    int in_recipe = bits_in_setting(vectors, yaml_text(vectors->cy->recipe, "vlen"));
    if (set >= 0)
        vectors->bits = set;
    else if (elaborated > 0)
        vectors->bits = in_recipe >= 0 ? MIN(elaborated, in_recipe) : elaborated;
    else if (in_recipe >= 0)
        vectors->bits = in_recipe;
    else
        vectors->bits = bits_in_names(names);
    vectors->would_trap = vectors->bits < 0 && elaborated == 0;
    if (vectors->would_trap)
        vectors->bits = 0;
}

static char *variants_that_fit(const Vectors *vectors)
{
    const char *name = chipyard_target(vectors->cy);
    g_autoptr(Target) target = name ? target_load(vectors->cy->ws, name, NULL) : NULL;
    if (!target)
        return g_strdup("");
    g_autoptr(List) variants = target_list_hw(target);
    g_autoptr(List) fitting = list_new();
    FOR_EACH (const char, hw, variants) {
        g_autoptr(Json) own = yaml_to_json(yaml_get(yaml_get(target->root, "targets"), hw));
        g_autoptr(List) flags = json_to_list(own);
        if (isa_of_flags(list_words(flags)).vector_bits <= vectors->bits)
            list_add(fitting, hw);
    }
    return list_join(fitting, ", ");
}

static bool refuse_unknown(const Vectors *vectors, const char *what, int bits, GError **error)
{
    Chipyard *cy = vectors->cy;
    const char *advice =
        vectors->is_borrowed
            ? "give that hwdb entry a name like V128D64, or a recipe of its own with `vlen: BITS`"
            : chipyard_text(cy,
                            "say it with `merlinfs backend config %s vlen=BITS`, or with `vlen: "
                            "BITS` in the recipe",
                            cy->name);
    return fail(error, ENOEXEC,
                "%s is built for vectors of %d bits and would give wrong numbers on shorter ones, "
                "but the length of this hardware's is not known; %s",
                what, bits, advice);
}

bool vectors_check(Vectors *vectors, const char *what, Isa needs, GError **error)
{
    /* A program may have vector code that it uses only where it finds vectors. */
    if (vectors->would_trap && program_kind(what) != PROGRAM_FOREIGN)
        needs.vector_bits = 0;
    if (needs.vector_bits && vectors->bits < 0)
        return refuse_unknown(vectors, what, needs.vector_bits, error);
    Isa has = {.arch = "riscv64", .vector_bits = MAX(0, vectors->bits)};
    g_autoptr(GError) cause = NULL;
    if (isa_check(what, needs, vectors->cy->name, has, &cause)) {
        vectors->needed_bits = MAX(vectors->needed_bits, needs.vector_bits);
        return true;
    }
    if (!has.vector_bits || needs.vector_bits <= has.vector_bits)
        return fail_with(error, &cause);
    g_autofree char *fitting = variants_that_fit(vectors);
    return fail(error, cause->code,
                "%s. The flags are +zvl%db in --iree-llvmcpu-target-cpu-features, and "
                "--iree-llvmcpu-target-vector-width-in-bytes=%d%s%s",
                cause->message, has.vector_bits, has.vector_bits / 8,
                *fitting ? "; they are in --hw " : "", fitting);
}
