#include "targets/model/vmfb_code.h"

#include "core/base/elf.h"
#include "targets/model/vmfb.h"
#include "targets/model/vmfb_layout.h"

#define SOURCE_ENDING ".mlir"

static void add_bytes(GString *hashes, const char *bytes, size_t size)
{
    g_string_append(hashes, hash_bytes(bytes ? bytes : "", size).hex);
}

/* Leaves out the directory of each path that names MLIR. */
static void add_without_paths(GString *hashes, const char *bytes, size_t size)
{
    const char *end = bytes + size;
    for (const char *rest = bytes; rest < end;) {
        const char *found =
            memmem(rest, (size_t)(end - rest), SOURCE_ENDING, strlen(SOURCE_ENDING));
        const char *start = found ? found : end;
        for (const char *at = start; found && at > rest && at[-1]; at--)
            if (at[-1] == '/')
                start = at - 1;
        add_bytes(hashes, rest, (size_t)(start - rest));
        rest = found ? found + strlen(SOURCE_ENDING) : end;
    }
}

static void add_data(GString *hashes, const char *bytes, size_t size)
{
    g_autoptr(ElfFile) executable = size ? elf_read_bytes(bytes, size) : NULL;
    if (executable && executable->loaded_size)
        add_without_paths(hashes, bytes, executable->loaded_size);
    else
        add_bytes(hashes, bytes, size);
}

bool vmfb_hash_code(const char *path, Hash *hash)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    if (!file || !vmfb_begins(g_mapped_file_get_contents(file), g_mapped_file_get_length(file)))
        return false;
    Vmfb module = vmfb_open(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
    FlatBuffer *flat = &module.flat;
    g_autoptr(GString) hashes = g_string_new(NULL);
    FlatVector bytecode = flat_bytes(flat, module.root, MODULE_BYTECODE);
    add_bytes(hashes, flat->bytes + bytecode.start, bytecode.count);
    FlatVector segments = flat_tables(flat, module.root, MODULE_DATA);
    for (size_t i = 0; i < segments.count && !flat->is_damaged; i++) {
        FlatTable segment = flat_item(flat, segments, i);
        FlatVector embedded = flat_bytes(flat, segment, DATA_EMBEDDED);
        Segment external = vmfb_external_data(&module, segment);
        add_data(hashes, flat->bytes + embedded.start, embedded.count);
        add_data(hashes, external.bytes, external.size);
    }
    *hash = hash_text(hashes->str);
    return !flat->is_damaged;
}
