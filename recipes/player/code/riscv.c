/* An executable has no symbols, so its code is cut into stretches, which end where control cannot
 * fall through. A stretch has the traits of its own instructions, and those of every stretch that
 * it jumps to, calls or takes the address of. */
#include "recipes/player/code/riscv.h"

#include "recipes/player/code/loaded.h"

enum { TRAIT_VECTORS = 1, TRAIT_ACCELERATOR = 2, TRAIT_UNORDERED_SUMS = 4 };

enum {
    OPCODE_LOAD = 0x03,
    OPCODE_LOAD_FLOAT = 0x07,
    OPCODE_CUSTOM_0 = 0x0b,
    OPCODE_IMMEDIATE = 0x13,
    OPCODE_AUIPC = 0x17,
    OPCODE_STORE_FLOAT = 0x27,
    OPCODE_CUSTOM_1 = 0x2b,
    OPCODE_VECTOR = 0x57,
    OPCODE_CUSTOM_2 = 0x5b,
    OPCODE_BRANCH = 0x63,
    OPCODE_JALR = 0x67,
    OPCODE_JAL = 0x6f,
    OPCODE_CUSTOM_3 = 0x7b,
};

enum { REGISTER_ZERO = 0, REGISTER_RA = 1, REGISTER_T0 = 5, REGISTER_COUNT = 32 };

/* Under OPCODE_VECTOR. Saturn's OPU takes encodings that RVV 1.0 leaves free. */
static const struct {
    uint32_t mask, match;
    unsigned traits;
} special_vectors[] = {
    {0xe4003000, 0xa0002000, TRAIT_ACCELERATOR},    /* funct3 2, 6; funct6 0x28, 0x2a, 0x2c, 0x2e */
    {0xfe007000, 0x96001000, TRAIT_ACCELERATOR},    /* OPFMACC */
    {0xfc007000, 0x04001000, TRAIT_UNORDERED_SUMS}, /* vfredusum */
    {0xfc007000, 0xc4001000, TRAIT_UNORDERED_SUMS}, /* vfwredusum */
};

/* vfcvt.rtz, vfwcvt.rtz and vfncvt.rtz. */
#define TRUNCATION_MASK 0xfc03707fU
#define TRUNCATION_MATCH 0x48031057U

typedef struct {
    uint64_t start;
    unsigned traits;
    bool begins_function;
    bool jumps_by_table;
    GSList *sources; /* of Stretch: those that lead here */
} Stretch;

typedef struct {
    guint from; /* the index of a stretch */
    uint64_t to;
    bool is_to_function;
} Link;

typedef struct {
    Loaded *loaded;
    GArray *stretches;
    GArray *links;
    uint64_t address; /* of the instruction at hand */
    bool falls_through;
    uint64_t upper[REGISTER_COUNT]; /* what an auipc has left there, until that is used */
    bool has_upper[REGISTER_COUNT];
} Scan;

static uint32_t bits(uint32_t word, unsigned high, unsigned low)
{
    return (word >> low) & ((2U << (high - low)) - 1);
}

/* It wraps around when added to an address. */
static uint64_t with_sign(uint64_t value, unsigned width)
{
    uint64_t sign = UINT64_C(1) << (width - 1);
    return (value ^ sign) - sign;
}

static Stretch *stretch_at(const Scan *scan, guint index)
{
    return &g_array_index(scan->stretches, Stretch, index);
}

static Stretch *current_stretch(const Scan *scan)
{
    return stretch_at(scan, scan->stretches->len - 1);
}

static Stretch *stretch_around(const Scan *scan, uint64_t address)
{
    guint low = 0;
    guint high = scan->stretches->len;
    while (high - low > 1) {
        guint middle = low + (high - low) / 2;
        if (stretch_at(scan, middle)->start <= address)
            low = middle;
        else
            high = middle;
    }
    return stretch_at(scan, low);
}

static void link_to(Scan *scan, uint64_t address, bool is_to_function)
{
    Link link = {.from = scan->stretches->len - 1, .to = address, .is_to_function = is_to_function};
    if (loaded_is_code(scan->loaded, address))
        g_array_append_val(scan->links, link);
}

/* An address in a register may be that of a function, or of a table of functions. */
static void take_address(Scan *scan, uint64_t address)
{
    enum { LONGEST_TABLE = 64 };
    link_to(scan, address, true);
    for (uint64_t i = 0; i < LONGEST_TABLE; i++) {
        uint64_t target = loaded_follow(scan->loaded, address + i * POINTER_SIZE);
        if (!target)
            break;
        link_to(scan, target, true);
    }
}

/* Whether the instruction completes an address that an auipc began. */
static bool completes_address(Scan *scan, uint32_t word, uint64_t *address)
{
    unsigned base = bits(word, 19, 15);
    if (!scan->has_upper[base])
        return false;
    scan->has_upper[base] = false;
    *address = scan->upper[base] + with_sign(bits(word, 31, 20), 12);
    return true;
}

/* Code that the compiler has outlined returns through t0. */
static void jump_through(Scan *scan, unsigned base)
{
    scan->falls_through = false;
    if (base != REGISTER_RA && base != REGISTER_T0)
        current_stretch(scan)->jumps_by_table = true;
}

static void scan_jalr(Scan *scan, uint32_t word)
{
    bool returns_here = bits(word, 11, 7) != REGISTER_ZERO;
    uint64_t target = 0;
    if (completes_address(scan, word, &target)) {
        link_to(scan, target, returns_here);
        scan->falls_through = returns_here;
    } else if (!returns_here) {
        jump_through(scan, bits(word, 19, 15));
    }
}

static void scan_jal(Scan *scan, uint32_t word)
{
    uint32_t offset = bits(word, 31, 31) << 20 | bits(word, 19, 12) << 12 |
                      bits(word, 20, 20) << 11 | bits(word, 30, 21) << 1;
    scan->falls_through = bits(word, 11, 7) != REGISTER_ZERO;
    link_to(scan, scan->address + with_sign(offset, 21), scan->falls_through);
}

static void scan_branch(Scan *scan, uint32_t word)
{
    uint32_t offset = bits(word, 31, 31) << 12 | bits(word, 7, 7) << 11 | bits(word, 30, 25) << 5 |
                      bits(word, 11, 8) << 1;
    link_to(scan, scan->address + with_sign(offset, 13), false);
}

static void scan_vector(Scan *scan, uint32_t word)
{
    Stretch *stretch = current_stretch(scan);
    stretch->traits |= TRAIT_VECTORS;
    for (size_t i = 0; i < G_N_ELEMENTS(special_vectors); i++)
        if ((word & special_vectors[i].mask) == special_vectors[i].match)
            stretch->traits |= special_vectors[i].traits;
    if ((word & TRUNCATION_MASK) == TRUNCATION_MATCH)
        g_array_append_val(scan->loaded->truncations, scan->address);
}

/* Vectors share the opcodes of floats, which have the widths 1 to 4. */
static void scan_float_access(Scan *scan, uint32_t word)
{
    unsigned width = bits(word, 14, 12);
    if (width == 0 || width > 4)
        current_stretch(scan)->traits |= TRAIT_VECTORS;
    else
        scan->has_upper[bits(word, 19, 15)] = false;
}

static void scan_full(Scan *scan, uint32_t word)
{
    uint64_t address = 0;
    switch (bits(word, 6, 0)) {
    case OPCODE_AUIPC:
        scan->upper[bits(word, 11, 7)] = scan->address + with_sign(word & 0xfffff000, 32);
        scan->has_upper[bits(word, 11, 7)] = true;
        break;
    case OPCODE_IMMEDIATE:
    case OPCODE_LOAD:
        if (completes_address(scan, word, &address))
            take_address(scan, address);
        break;
    case OPCODE_JAL:
        scan_jal(scan, word);
        break;
    case OPCODE_JALR:
        scan_jalr(scan, word);
        break;
    case OPCODE_BRANCH:
        scan_branch(scan, word);
        break;
    case OPCODE_LOAD_FLOAT:
    case OPCODE_STORE_FLOAT:
        scan_float_access(scan, word);
        break;
    case OPCODE_VECTOR:
        scan_vector(scan, word);
        break;
    case OPCODE_CUSTOM_0:
    case OPCODE_CUSTOM_1:
    case OPCODE_CUSTOM_2:
    case OPCODE_CUSTOM_3:
        current_stretch(scan)->traits |= TRAIT_ACCELERATOR;
        break;
    default:
        break;
    }
}

static void scan_compressed(Scan *scan, uint32_t half)
{
    if ((half & 0xe003) == 0xa001) { /* c.j */
        uint32_t offset = bits(half, 12, 12) << 11 | bits(half, 8, 8) << 10 |
                          bits(half, 10, 9) << 8 | bits(half, 6, 6) << 7 | bits(half, 7, 7) << 6 |
                          bits(half, 2, 2) << 5 | bits(half, 11, 11) << 4 | bits(half, 5, 3) << 1;
        link_to(scan, scan->address + with_sign(offset, 12), false);
        scan->falls_through = false;
    } else if ((half & 0xc003) == 0xc001) { /* c.beqz, c.bnez */
        uint32_t offset = bits(half, 12, 12) << 8 | bits(half, 6, 5) << 6 | bits(half, 2, 2) << 5 |
                          bits(half, 11, 10) << 3 | bits(half, 4, 3) << 1;
        link_to(scan, scan->address + with_sign(offset, 9), false);
    } else if ((half & 0xf07f) == 0x8002) { /* c.jr */
        jump_through(scan, bits(half, 11, 7));
    } else if (half == 0) { /* c.unimp, which also pads */
        scan->falls_through = false;
    }
}

static void sweep(Scan *scan)
{
    Span code = {.data = scan->loaded->memory->data, .size = scan->loaded->code_end};
    for (scan->address = scan->loaded->code_start; scan->address < code.size;) {
        if (!scan->falls_through) {
            Stretch stretch = {.start = scan->address};
            g_array_append_val(scan->stretches, stretch);
        }
        scan->falls_through = true;
        uint32_t half = (uint32_t)span_number(code, scan->address, 2);
        bool is_full = bits(half, 1, 0) == 3;
        if (is_full)
            scan_full(scan, (uint32_t)span_number(code, scan->address, 4));
        else
            scan_compressed(scan, half);
        scan->address += is_full ? 4 : 2;
    }
}

static void join(Stretch *from, Stretch *to)
{
    if (from != to)
        to->sources = g_slist_prepend(to->sources, from);
}

/* A jump through a table may lead anywhere in its function. */
static void join_tables(const Scan *scan)
{
    guint first = 0;
    guint joined = 0;
    bool has_table = false;
    for (guint i = 0; i < scan->stretches->len; i++) {
        if (stretch_at(scan, i)->begins_function) {
            first = i;
            joined = i;
            has_table = false;
        }
        has_table |= stretch_at(scan, i)->jumps_by_table;
        for (; has_table && joined <= i; joined++)
            join(stretch_at(scan, first), stretch_at(scan, joined));
    }
}

static void spread_traits(const Scan *scan)
{
    g_autoptr(GPtrArray) changed = g_ptr_array_new();
    for (guint i = 0; i < scan->stretches->len; i++)
        g_ptr_array_add(changed, stretch_at(scan, i));
    FOR_EACH (Stretch, stretch, changed) {
        for (const GSList *item = stretch->sources; item; item = item->next) {
            Stretch *source = item->data;
            if (stretch->traits & ~source->traits)
                g_ptr_array_add(changed, source);
            source->traits |= stretch->traits;
        }
    }
}

static void stretch_clear(void *stretch)
{
    g_slist_free(((Stretch *)stretch)->sources);
}

void riscv_scan(Executable *executable)
{
    g_autoptr(GArray) stretches = g_array_new(FALSE, FALSE, sizeof(Stretch));
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(Link));
    g_array_set_clear_func(stretches, stretch_clear);
    Scan scan = {.loaded = executable->loaded, .stretches = stretches, .links = links};
    sweep(&scan);

    FOR_EACH (Kernel, kernel, executable->kernels)
        stretch_around(&scan, kernel->offset)->begins_function = true;
    for (guint i = 0; i < links->len; i++) {
        const Link *link = &g_array_index(links, Link, i);
        Stretch *target = stretch_around(&scan, link->to);
        target->begins_function |= link->is_to_function;
        join(stretch_at(&scan, link->from), target);
    }
    join_tables(&scan);
    spread_traits(&scan);

    FOR_EACH (Kernel, kernel, executable->kernels) {
        unsigned traits = stretch_around(&scan, kernel->offset)->traits;
        kernel->has_vectors = traits & TRAIT_VECTORS;
        kernel->has_accelerator = traits & TRAIT_ACCELERATOR;
        kernel->has_unordered_sums = traits & TRAIT_UNORDERED_SUMS;
    }
}
