#include "recipes/chipyard/memory.h"

#include "core/base/text.h"
#include "recipes/chipyard/settings.h"

#define CELL_BITS 32

/* Its `reg` is an address and a size, of one cell each or of two. */
uint64_t memory_in_device_tree(const char *path)
{
    g_autoptr(GString) tree = file_read(path, DEVICE_TREE_LIMIT, NULL);
    g_auto(GStrv) found =
        tree ? text_match("memory@80000000 *\\{[^}]*?\\breg = <([^>]*)>", tree->str) : NULL;
    if (!found)
        return 0;
    g_auto(GStrv) cells = g_regex_split_simple("\\s+", g_strstrip(found[1]), 0, 0);
    guint count = g_strv_length(cells);
    if (count != 2 && count != 4)
        return 0;
    uint64_t size = 0;
    FOR_EACH_WORD (cell, cells + count / 2)
        size = size << CELL_BITS | g_ascii_strtoull(cell, NULL, 0);
    return size;
}

bool memory_of_design(Chipyard *cy, uint64_t elaborated, const char *usual, uint64_t *bytes,
                      GError **error)
{
    const char *text = chipyard_setting(cy, "memory");
    *bytes = text ? 0 : elaborated;
    if (*bytes)
        return true;
    if (!text)
        text = yaml_text(cy->recipe, "memory");
    int64_t size = 0;
    if (!text_parse_size(text ? text : usual, &size, error)) {
        g_prefix_error(error, "the `memory` of %s: ", cy->name);
        return false;
    }
    *bytes = (uint64_t)size;
    return true;
}
