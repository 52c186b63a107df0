#include "targets/model/vmfb_layout.h"

#include "targets/model/vmfb.h"

#define ZIP_MAGIC "PK\3\4"
#define IDENTIFIER "IREE"
#define WORD sizeof(uint32_t)
#define DATA_ALIGNMENT 64

/* The places in the header of a zip file's first member. */
enum { ZIP_NAME_LENGTH = 26, ZIP_EXTRA_LENGTH = 28, ZIP_NAME = 30 };

static bool has_at(const char *bytes, size_t size, size_t at, const char *text)
{
    return size >= at + strlen(text) && memcmp(bytes + at, text, strlen(text)) == 0;
}

/* Where the FlatBuffer's size is. */
static size_t find_start(const char *bytes, size_t size)
{
    if (!has_at(bytes, size, 0, ZIP_MAGIC))
        return 0;
    FlatBuffer file = {.bytes = bytes, .size = size};
    return ZIP_NAME + flat_number_at(&file, ZIP_NAME_LENGTH, sizeof(uint16_t)) +
           flat_number_at(&file, ZIP_EXTRA_LENGTH, sizeof(uint16_t));
}

bool vmfb_begins(const char *bytes, size_t size)
{
    return has_at(bytes, size, find_start(bytes, size) + 2 * WORD, IDENTIFIER);
}

Vmfb vmfb_open(const char *bytes, size_t size)
{
    FlatBuffer file = {.bytes = bytes, .size = size};
    size_t start = find_start(bytes, size) + WORD;
    size_t end = start + flat_number_at(&file, start - WORD, WORD);
    size_t data_start = MIN(size, (end + DATA_ALIGNMENT - 1) / DATA_ALIGNMENT * DATA_ALIGNMENT);
    Vmfb module = {
        .flat = {.bytes = bytes + start, .size = MIN(end, size) - start, .is_damaged = end > size},
        .data = bytes + data_start,
        .data_size = size - data_start,
    };
    module.root = flat_root(&module.flat);
    return module;
}

/* The first of the tables whose first field is that name; or 0. */
static FlatTable find_named(FlatBuffer *flat, FlatVector tables, const char *name)
{
    for (size_t i = 0; i < tables.count; i++) {
        FlatTable table = flat_item(flat, tables, i);
        g_autofree char *own = flat_text(flat, table, 0);
        if (streq(own, name))
            return table;
    }
    return 0;
}

static FlatTable find_dependency(Vmfb *module, const char *name)
{
    FlatVector dependencies = flat_tables(&module->flat, module->root, MODULE_DEPENDENCIES);
    return find_named(&module->flat, dependencies, name);
}

Versions vmfb_read_versions(Vmfb *module)
{
    FlatBuffer *flat = &module->flat;
    FlatTable hal = find_dependency(module, "hal");
    return (Versions){
        .bytecode = (uint32_t)flat_number(flat, module->root, MODULE_BYTECODE_VERSION, WORD),
        .hal = hal ? (uint32_t)flat_number(flat, hal, DEPENDENCY_VERSION, WORD) : NO_HAL,
    };
}

char *vmfb_attribute(FlatBuffer *flat, FlatTable signature, const char *key)
{
    FlatVector attributes = flat_tables(flat, signature, SIGNATURE_ATTRIBUTES);
    return flat_text(flat, find_named(flat, attributes, key), ATTRIBUTE_VALUE);
}

bool vmfb_takes_fences(FlatBuffer *flat, FlatTable signature)
{
    g_autofree char *model = vmfb_attribute(flat, signature, "iree.abi.model");
    return streq(model, "coarse-fences");
}

Segment vmfb_external_data(Vmfb *module, FlatTable segment)
{
    uint64_t offset = flat_number(&module->flat, segment, DATA_OFFSET, sizeof offset);
    uint64_t length = flat_number(&module->flat, segment, DATA_LENGTH, sizeof length);
    if (offset <= module->data_size && length <= module->data_size - offset)
        return (Segment){.bytes = module->data + offset, .size = length};
    module->flat.is_damaged = true;
    return (Segment){.bytes = module->data};
}
