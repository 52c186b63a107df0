#include "recipes/player/code/executable.h"

#include "recipes/player/code/library.h"
#include "recipes/player/code/loaded.h"
#include "recipes/player/code/riscv.h"

#include <elf.h>

static void kernel_free(void *data)
{
    Kernel *kernel = data;
    g_free(kernel->name);
    g_free(kernel->symbol);
    g_free(kernel);
}

static bool read_isa(Executable *executable, Span elf, GError **error)
{
    executable->isa = isa_of_bytes((const char *)elf.data, elf.size);
    if (!executable->isa.arch)
        return fail_damaged_code(error, "its ELF header is wrong");
    if (executable->loaded->machine != EM_RISCV)
        return true;
    riscv_scan(executable);
    /* Vectors that are too short give wrong numbers and no trap, so their length must be known. */
    FOR_EACH (Kernel, kernel, executable->kernels)
        if (kernel->has_vectors && !executable->isa.vector_bits)
            return fail_damaged_code(error, "it uses vectors, but does not say how long they are");
    return true;
}

Executable *executable_read(GBytes *elf, GError **error)
{
    Loaded *loaded = loaded_read(span_of(elf), error);
    if (!loaded)
        return NULL;
    g_autoptr(Executable) executable = g_new(Executable, 1);
    *executable = (Executable){.size = loaded->memory->len,
                               .kernels = g_ptr_array_new_with_free_func(kernel_free),
                               .loaded = loaded};
    if (!library_read(executable, error) || !read_isa(executable, span_of(elf), error))
        return NULL;
    return g_steal_pointer(&executable);
}

void executable_free(Executable *executable)
{
    g_ptr_array_unref(executable->kernels);
    g_bytes_unref(executable->constants);
    loaded_free(executable->loaded);
    g_free(executable);
}

GBytes *executable_place(const Executable *executable, uint64_t address)
{
    const Loaded *loaded = executable->loaded;
    Span memory = loaded_span(loaded);
    uint8_t *placed = g_memdup2(memory.data, memory.size);
    for (guint i = 0; i < loaded->pointers->len; i++) {
        uint64_t at = g_array_index(loaded->pointers, uint64_t, i);
        uint64_t pointer = address + span_number(memory, at, POINTER_SIZE);
        memcpy(placed + at, &pointer, sizeof pointer);
    }
    return g_bytes_new_take(placed, memory.size);
}
