/* The machine code of modules, in shared objects that are laid out here as IREE's linker does. */
#include "recipes/player/code/executable.h"

#include <elf.h>

#define MOST_KERNELS 8
#define CODE_WORDS 64

enum {
    RETURN = 0x00008067,
    NOTHING = 0x00000013,
    VECTOR_ADD = 0x02000057,
    TRUNCATE = 0x4a2390d7, /* vfcvt.rtz.x.f.v v1, v2 */
};

typedef struct {
    uint32_t line, length;
    uint64_t path;
} Source;

/* It is one segment, but for its code. */
typedef struct {
    Elf64_Ehdr header;
    Elf64_Phdr segments[4];
    Elf64_Shdr sections[2];
    Elf64_Dyn tags[6];
    Elf64_Sym symbols[2];
    Elf64_Rela relocations[8 + 3 * MOST_KERNELS];
    char isa[32], path[32], names[MOST_KERNELS][64];
    uint64_t version[3];
    uint64_t library[16];
    uint64_t functions[MOST_KERNELS], name_pointers[MOST_KERNELS];
    Source sources[MOST_KERNELS];
    uint8_t attributes[MOST_KERNELS][64];
    uint32_t code[CODE_WORDS];
} Object;

#define AT(field) offsetof(Object, field)

static void point(Object *object, uint64_t *word, const void *to)
{
    const char *start = (const char *)object;
    object->relocations[object->tags[1].d_un.d_val / sizeof(Elf64_Rela)] =
        (Elf64_Rela){.r_offset = (uint64_t)((const char *)word - start),
                     .r_info = R_RISCV_RELATIVE,
                     .r_addend = (const char *)to - start};
    object->tags[1].d_un.d_val += sizeof(Elf64_Rela);
}

static Elf64_Phdr segment(uint32_t type, uint32_t flags, uint64_t start, uint64_t size)
{
    return (Elf64_Phdr){.p_type = type,
                        .p_flags = flags,
                        .p_offset = start,
                        .p_vaddr = start,
                        .p_filesz = size,
                        .p_memsz = size};
}

static Object *object_new(void)
{
    Object *object = g_new0(Object, 1);
    object->header = (Elf64_Ehdr){.e_ident = ELFMAG "\2\1\1",
                                  .e_type = ET_DYN,
                                  .e_machine = EM_RISCV,
                                  .e_version = EV_CURRENT,
                                  .e_phoff = AT(segments),
                                  .e_phentsize = sizeof(Elf64_Phdr),
                                  .e_phnum = G_N_ELEMENTS(object->segments),
                                  .e_shoff = AT(sections),
                                  .e_shentsize = sizeof(Elf64_Shdr),
                                  .e_shnum = G_N_ELEMENTS(object->sections)};
    object->segments[0] = segment(PT_LOAD, PF_R, 0, AT(code));
    object->segments[1] = segment(PT_LOAD, PF_X, AT(code), sizeof object->code);
    object->segments[2] = segment(PT_DYNAMIC, PF_R, AT(tags), sizeof object->tags);
    object->sections[1] = (Elf64_Shdr){
        .sh_type = SHT_RISCV_ATTRIBUTES, .sh_offset = AT(isa), .sh_size = sizeof object->isa};
    object->tags[0] = (Elf64_Dyn){.d_tag = DT_RELA, .d_un.d_val = AT(relocations)};
    object->tags[1].d_tag = DT_RELASZ;
    object->tags[2] = (Elf64_Dyn){.d_tag = DT_SYMTAB, .d_un.d_val = AT(symbols)};
    object->tags[3] = (Elf64_Dyn){.d_tag = DT_STRTAB, .d_un.d_val = AT(names)};
    g_strlcpy(object->isa, "rv64i2p1_v1p0_zvl256b1p0", sizeof object->isa);
    g_strlcpy(object->path, "/models/my net.mlir", sizeof object->path);
    object->version[0] = 6;
    point(object, &object->version[1], object->path);
    point(object, &object->library[0], object->version);
    point(object, &object->library[4], object->functions);
    point(object, &object->library[5], object->attributes);
    point(object, &object->library[8], object->name_pointers);
    point(object, &object->library[11], object->sources);
    for (size_t i = 0; i < CODE_WORDS; i++)
        object->code[i] = RETURN;
    return object;
}

static void add_kernel(Object *object, const char *name, size_t first_word)
{
    uint64_t ordinal = object->library[3]++;
    point(object, &object->functions[ordinal], &object->code[first_word]);
    if (!name)
        return;
    g_strlcpy(object->names[ordinal], name, sizeof *object->names);
    point(object, &object->name_pointers[ordinal], object->names[ordinal]);
    object->sources[ordinal] =
        (Source){.line = 40 + (uint32_t)ordinal, .length = (uint32_t)strlen(object->path)};
    point(object, &object->sources[ordinal].path, object->path);
}

static Object *with_one_kernel(void)
{
    Object *object = object_new();
    add_kernel(object, "main$async_dispatch_0_add", 0);
    return object;
}

static Executable *read_bytes(const void *data, size_t size, GError **error)
{
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);
    return executable_read(bytes, error);
}

static Executable *read_sound(const Object *object)
{
    g_autoptr(GError) error = NULL;
    Executable *executable = read_bytes(object, sizeof *object, &error);
    g_assert_no_error(error);
    return executable;
}

static void expect_number(uint64_t found, uint64_t expected)
{
    g_assert_cmphex(found, ==, expected);
}

static void expect_text(const char *found, const char *expected)
{
    g_assert_cmpstr(found, ==, expected);
}

static void table(void)
{
    g_autofree Object *object = with_one_kernel();
    add_kernel(object, "main$async_dispatch_1_mul", 3);
    memcpy(object->attributes[1] + 8, "\2\0\5\3", 4);
    object->library[13] = 7;
    g_autoptr(Executable) executable = read_sound(object);
    expect_text(executable->isa.arch, "riscv64");
    expect_number((uint64_t)executable->isa.vector_bits, 256);
    expect_number(executable->constant_count, 7);
    expect_number(executable->kernels->len, 2);
    const Kernel *kernel = executable->kernels->pdata[1];
    expect_text(kernel->symbol, "main$async_dispatch_1_mul");
    expect_text(kernel->source.file, "my_net.mlir");
    expect_number((uint64_t)kernel->source.line, 41);
    expect_number(kernel->offset, AT(code[3]));
    expect_number(kernel->local_memory, 8192);
    expect_number(kernel->constant_count, 5);
    expect_number(kernel->binding_count, 3);

    g_autoptr(GBytes) bytes = executable_place(executable, 0x80001000);
    expect_number(g_bytes_get_size(bytes), executable->size);
    const Object *placed = g_bytes_get_data(bytes, NULL);
    expect_number(placed->functions[1], 0x80001000 + AT(code[3]));
    expect_number(placed->functions[2], 0);
}

static void names(void)
{
    static const char *const rows[MOST_KERNELS][2] = {
        {"main$async_dispatch_3_matmul_2x2_f32", "dispatch_3_matmul_2x2_f32"},
        {"_encoding_0_encode_4xi8", "encoding_0_encode_4xi8"},
        {"_initializer_2_dispatch_0", "initializer_2_dispatch_0"},
        {"a$async_dispatch_0_add", "a_dispatch_0_add"},
        {"b$async_dispatch_0_add", "b_dispatch_0_add"},
        {NULL, "dispatch_5"},
        {"my kernel", "my_kernel.6"},
        {"my\nkernel", "my_kernel.7"},
    };
    g_autofree Object *object = object_new();
    for (size_t i = 0; i < MOST_KERNELS; i++)
        add_kernel(object, rows[i][0], i);
    g_autoptr(Executable) executable = read_sound(object);
    FOR_EACH (Kernel, kernel, executable->kernels)
        expect_text(kernel->name, rows[kernel_index][1]);
}

/* Each spoils one field of a sound object. */
static const struct {
    size_t offset, size;
    uint64_t value;
    int code;
    const char *message;
} refusals[] = {
    {0, 1, 0, EINVAL, "no ELF file"},
    {EI_CLASS, 1, ELFCLASS32, ENOTSUP, "32-bit"},
    {AT(header.e_machine), 2, EM_PPC64, ENOTSUP, "the CPU that ELF numbers 21"},
    {AT(header.e_machine), 2, EM_X86_64, ENOTSUP, "relocation of type 3"},
    {AT(segments[3].p_type), 4, PT_TLS, ENOTSUP, "thread-local"},
    {AT(segments[1].p_filesz), 8, 1 << 20, EINVAL, "cut short"},
    {AT(segments[1].p_memsz), 8, UINT64_MAX, ENOTSUP, "more than 256 MiB"},
    {AT(segments[1].p_vaddr), 8, 0, EINVAL, "out of place"},
    {AT(tags[2].d_tag), 8, DT_INIT_ARRAYSZ, ENOTSUP, "initialisers"},
    {AT(tags[2].d_tag), 8, DT_NEEDED, ENOTSUP, "needs the library"},
    {AT(relocations[0].r_info), 8, ELF64_R_INFO(1, R_RISCV_JUMP_SLOT), ENOTSUP, "imports main$"},
    {AT(relocations[0].r_offset), 8, sizeof(Object) - 7, EINVAL, "lies outside"},
    {AT(version), 4, 7, ENOTSUP, "version 7"},
    {AT(library[1]), 4, 1, EINVAL, "an import has no name"},
    {AT(library[3]), 4, 2, EINVAL, "a dispatch lies outside"},
    {AT(isa), 1, 0, EINVAL, "how long they are"},
};

static void expect_refusal(const Object *object, int code, const char *message)
{
    g_autoptr(GError) error = NULL;
    expect_number(!read_bytes(object, sizeof *object, &error), true);
    g_assert_error(error, FAILURE, code);
    expect_text(strstr(error->message, message) ? message : error->message, message);
}

static void refused(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++) {
        g_autofree Object *object = with_one_kernel();
        object->code[0] = VECTOR_ADD;
        memcpy((char *)object + refusals[i].offset, &refusals[i].value, refusals[i].size);
        expect_refusal(object, refusals[i].code, refusals[i].message);
    }
    g_autofree Object *object = with_one_kernel();
    object->library[1] = 1;
    point(object, &object->library[2], object->name_pointers);
    expect_refusal(object, ENOTSUP, "imports main$async_dispatch_0_add");
}

/* A kernel that begins with the first word, and the letters of its traits. Returns follow it. */
static const struct {
    const char *what, *traits;
    uint32_t code[8];
} programs[] = {
    {"flw, fsd, flh", "", {0x00052007, 0x00053027, 0x00051007}},
    {"vle8.v", "v", {0x02050007}},
    {"vse64.v", "v", {0x02057027}},
    {"vmadd, vnmsub, vmacc, vnmsac", "v", {0xa6002057, 0xae006057, 0xb6002057, 0xbe006057}},
    {"vsrl, vssrl, vsll, vfmul, vfmadd",
     "v",
     {0xa2000057, 0xaa004057, 0x96000057, 0x92001057, 0xa2001057}},
    {"vfredosum, vredand, vwredsum", "v", {0x0e001057, 0x06002057, 0xc6000057}},
    {"vfredusum", "vu", {0x06001057}},
    {"vfwredusum", "vu", {0xc4001057}},
    {"the OPU's 0x28", "va", {0xa2002057}},
    {"the OPU's 0x2e", "va", {0xba006057}},
    {"OPFMACC", "va", {0x96001057}},
    {"custom-0", "a", {0x0000000b}},
    {"custom-3", "a", {0x0000307b}},
    {"the next function", "", {RETURN, VECTOR_ADD}},
    {"a function after c.ret", "", {0x80820001, VECTOR_ADD}},
    {"a word across two", "v", {0x00570001, 0x00010200}},
    {"half a word that looks like one", "", {0x00370001, 0x00010057}},
    {"beqz", "v", {0x00050463, RETURN, VECTOR_ADD}},
    {"c.beqz", "v", {0x0001c501, RETURN, VECTOR_ADD}},
    {"c.j", "v", {0x0001a021, RETURN, VECTOR_ADD}},
    {"j over it", "", {0x00c0006f, VECTOR_ADD, RETURN, RETURN}},
    {"jal, and then back", "a", {0x010000ef, RETURN, 0x0000000b, RETURN, 0xff9ff06f}},
    {"auipc, jalr", "v", {0x00000097, 0x00c080e7, RETURN, VECTOR_ADD}},
    {"auipc, addi", "v", {0x00000517, NOTHING, 0x01050513, RETURN, VECTOR_ADD}},
    {"addi alone", "", {0x00850513, RETURN, VECTOR_ADD}},
    {"a jump through a table", "v", {0x00050067, RETURN, VECTOR_ADD}},
};

static void traits(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++) {
        g_autofree Object *object = with_one_kernel();
        for (size_t at = 0; programs[i].code[at]; at++)
            object->code[at] = programs[i].code[at];
        add_kernel(object, "neighbour", CODE_WORDS - 2);
        object->code[CODE_WORDS - 2] = 0x0000002b;
        g_autoptr(Executable) executable = read_sound(object);
        const Kernel *kernel = executable->kernels->pdata[0];
        g_autofree char *found = g_strconcat(programs[i].what, ": ", kernel->has_vectors ? "v" : "",
                                             kernel->has_accelerator ? "a" : "",
                                             kernel->has_unordered_sums ? "u" : "", NULL);
        g_autofree char *expected = g_strconcat(programs[i].what, ": ", programs[i].traits, NULL);
        expect_text(found, expected);
    }
}

static void old_qemu(void)
{
    g_autofree Object *object = with_one_kernel();
    object->code[CODE_WORDS - 2] = TRUNCATE;
    g_autoptr(Executable) executable = read_sound(object);
    expect_number(executable_trips_old_qemu(executable), true);
    expect_number(executable_suit_old_qemu(executable, NULL), true);
    expect_number(executable_trips_old_qemu(executable), false);

    static const uint32_t expected[] = {
        0x0080006f,             /* j stub */
        RETURN,     0x0020d273, /* stub: fsrmi tp, 1 */
        0x4a2090d7,             /* vfcvt.x.f.v v1, v2 */
        0x00221073,             /* fsrm tp */
        0x00518193,             /* addi gp, gp, 5 */
        0xfedff06f,             /* j to the return */
    };
    g_autoptr(GBytes) placed = executable_place(executable, 0);
    size_t start = AT(code[CODE_WORDS - 2]);
    const char *code = (const char *)g_bytes_get_data(placed, NULL) + start;
    g_assert_cmpmem(code, executable->size - start, expected, sizeof expected);
}

static void too_far_for_old_qemu(void)
{
    g_autofree Object *object = with_one_kernel();
    object->code[0] = TRUNCATE;
    object->segments[1].p_memsz = 1 << 20;
    g_autoptr(Executable) executable = read_sound(object);
    g_autoptr(GError) error = NULL;
    executable_suit_old_qemu(executable, &error);
    g_assert_error(error, FAILURE, ENOTSUP);
}

static void damage(Object *object)
{
    static const uint64_t values[] = {0, 1, 6, AT(code), sizeof(Object) - 1, INT64_MAX, UINT64_MAX};
    size_t at = (size_t)g_test_rand_int_range(0, sizeof *object);
    if (g_test_rand_bit())
        ((uint8_t *)object)[at] = (uint8_t)g_test_rand_int();
    else
        memcpy((char *)object + at - at % 8, values + g_test_rand_int_range(0, 7), 8);
}

static void expect_placeable(Executable *executable)
{
    executable_suit_old_qemu(executable, NULL);
    g_autoptr(GBytes) placed = executable_place(executable, 4096);
    expect_number(g_bytes_get_size(placed), executable->size);
    FOR_EACH (Kernel, kernel, executable->kernels) {
        expect_number(kernel->offset < executable->size, true);
        expect_number(*kernel->name && !strpbrk(kernel->name, " \n"), true);
    }
}

static void damaged(void)
{
    for (int round = 0; round < 20000; round++) {
        g_autofree Object *object = with_one_kernel();
        add_kernel(object, "other", 9);
        for (size_t i = 0; i < CODE_WORDS; i++)
            object->code[i] = i % 16 ? (uint32_t)g_test_rand_int() : TRUNCATE;
        for (int count = g_test_rand_int_range(1, 12); count > 0; count--)
            damage(object);
        size_t size = round % 16 ? sizeof *object : (size_t)round / 16 * 3 % sizeof *object;
        g_autoptr(GError) error = NULL;
        g_autoptr(Executable) executable = read_bytes(object, size, &error);
        if (executable)
            expect_placeable(executable);
        else
            expect_number(error->code == EINVAL || error->code == ENOTSUP, true);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/executables/table", table);
    g_test_add_func("/executables/names", names);
    g_test_add_func("/executables/refused", refused);
    g_test_add_func("/executables/traits", traits);
    g_test_add_func("/executables/old-qemu", old_qemu);
    g_test_add_func("/executables/too-far-for-old-qemu", too_far_for_old_qemu);
    g_test_add_func("/executables/damaged", damaged);
    return g_test_run();
}
