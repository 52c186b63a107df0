#include "recipes/chipyard/firesim/bitstream.h"

#include "recipes/chipyard/firesim/build_log.h"
#include "recipes/chipyard/firesim/by_hand.h"
#include "recipes/chipyard/firesim/hwdb.h"
#include "recipes/chipyard/git/sources.h"
#include "recipes/chipyard/memory.h"

#define LOG_READ (128 << 10) /* bytes, at each end */

static int newest_first(const void *one, const void *other)
{
    return strcmp(*(char *const *)other, *(char *const *)one);
}

static bool begins_with_time(const char *entry)
{
    for (const char *form = "0000-00-00--00-00-00-"; *form; form++, entry++)
        if (*form == '0' ? !g_ascii_isdigit(*entry) : *entry != '-')
            return false;
    return true;
}

List *results_named(const char *directory, const char *name, bool tagged)
{
    List *found = list_new();
    g_autoptr(List) entries = directory_names(directory);
    FOR_EACH (const char, entry, entries) {
        if (!begins_with_time(entry) || !g_str_has_prefix(entry + TIME_LENGTH + 1, name))
            continue;
        char next = entry[TIME_LENGTH + 1 + strlen(name)];
        if (!next || (tagged && next == '-'))
            list_add(found, entry);
    }
    g_ptr_array_sort(found, newest_first);
    return found;
}

const char *bitstream_path(const Design *design, const char *time)
{
    return chipyard_path(design->cy, DEPLOY "/results-build/%.*s-%s/cl_%s/firesim.tar.gz",
                         TIME_LENGTH, time, design->name, design->quintuplet);
}

/* A build that failed leaves a directory too, but no tarball or an empty one. */
const char *bitstream_find(const Design *design)
{
    const char *results = chipyard_path(design->cy, DEPLOY "/results-build");
    g_autoptr(List) builds = results_named(results, design->name, false);
    FOR_EACH (const char, build, builds) {
        const char *path = bitstream_path(design, build);
        struct stat info;
        if (stat(path, &info) == 0 && info.st_size > 0)
            return path;
    }
    return NULL;
}

const char *bitstream_record_path(Chipyard *cy, const char *tarball)
{
    g_autofree char *directory = g_path_get_dirname(tarball);
    return chipyard_text(cy, "%s/merlinfs.json", directory);
}

const Json *bitstream_record(Chipyard *cy, const char *tarball)
{
    return chipyard_read_json(cy, bitstream_record_path(cy, tarball));
}

const char *bitstream_device_tree(const Design *design)
{
    Chipyard *cy = design->cy;
    const char *name =
        chipyard_text(cy, "firechip.chip.%s.%s", json_get_text(design->build, "DESIGN"),
                      json_get_text(design->build, "TARGET_CONFIG"));
    return chipyard_path(cy, "sims/firesim-staging/generated-src/%s/%s.dts", name, name);
}

/* NULL unless it is the bitstream's own: one that is newer may be of other sources. */
static const char *own_device_tree(const Design *design, const char *tarball)
{
    const char *tree = bitstream_device_tree(design);
    bool is_its_own = strstr(tarball, chipyard_text(design->cy, "/cl_%s/", design->quintuplet)) &&
                      file_time(tree) <= file_time(tarball);
    return is_its_own ? tree : NULL;
}

static int elaborated_bits(const Design *design, const char *tarball)
{
    const Json *recorded = json_object_get(bitstream_record(design->cy, tarball), "vlen");
    if (json_is_integer(recorded))
        return (int)json_integer_value(recorded);
    const char *tree = own_device_tree(design, tarball);
    return tree ? vectors_in_device_tree(tree) : VECTORS_UNKNOWN;
}

uint64_t bitstream_memory(const Design *design, const char *name)
{
    const Json *entry = hwdb_entry(design, name, NULL);
    const char *tarball = entry ? hwdb_tarball(design->cy, entry) : NULL;
    if (!tarball)
        return 0;
    int64_t recorded = json_get_int(bitstream_record(design->cy, tarball), "memory");
    if (recorded > 0)
        return (uint64_t)recorded;
    const char *tree = own_device_tree(design, tarball);
    return tree ? memory_in_device_tree(tree) : 0;
}

Vectors *bitstream_vectors(const Design *design, const char *name)
{
    const Json *entry = hwdb_entry(design, name, NULL);
    const char *tarball = entry ? hwdb_tarball(design->cy, entry) : bitstream_find(design);
    const char *location = json_get_text(entry, "bitstream_tar");
    const char *built_as = location ? strstr(location, "/cl_") : NULL;
    Vectors *vectors = vectors_new(design->cy);
    vectors->is_borrowed = !streq(name, design->hw_config);
    int elaborated = tarball ? elaborated_bits(design, tarball) : VECTORS_UNKNOWN;
    const char *own_name = vectors->is_borrowed ? "" : design->quintuplet;
    vectors_learn(vectors, elaborated, WORDS(built_as ? built_as : "", name, own_name));
    return vectors;
}

Json *bitstream_settings(const Design *design)
{
    Json *settings = json_deep_copy(design->build);
    const char *makefrag = json_get_text(settings, "TARGET_PROJECT_MAKEFRAG");
    if (makefrag) /* so that moving the checkout changes nothing */
        json_set_text(settings, "TARGET_PROJECT_MAKEFRAG",
                      chipyard_short_path(design->cy, makefrag));
    json_object_del(settings, "post_build_hook");
    json_object_del(settings, "metasim_customruntimeconfig");
    return settings;
}

bool bitstream_has_other_settings(const Design *design, const Json *record)
{
    g_autoptr(Json) settings = bitstream_settings(design);
    return record && !json_equal(settings, json_object_get(record, "settings"));
}

const char *bitstream_change(const Design *design, const Json *record, bool scan)
{
    return bitstream_has_other_settings(design, record)
               ? "the recipe's build settings have changed"
               : sources_difference(design->cy, record, scan);
}

Finding bitstream_under_way(const Design *design)
{
    Chipyard *cy = design->cy;
    const char *log = by_hand_log(cy, "buildbitstream");
    g_autoptr(GString) start = log ? file_read_start(log, LOG_READ, NULL) : NULL;
    if (!start || !strstr(start->str, chipyard_text(cy, STAGE_VERILOG "%s\n", design->quintuplet)))
        return (Finding){.standing = STANDING_TO_DO};
    g_autoptr(GString) end = file_read_end(log, LOG_READ);
    g_auto(GStrv) lines = g_strsplit(end->str, "\n", -1);
    BuildLog read = {0};
    FOR_EACH_WORD (line, lines)
        build_log_read_line(&read, line);
    return by_hand_finding(cy, log, read.stage);
}

static Finding inspect_built(const Design *design, const char *tarball, bool scan)
{
    Chipyard *cy = design->cy;
    const Json *record = bitstream_record(cy, tarball);
    const char *change = record ? bitstream_change(design, record, scan) : NULL;
    if (change)
        return (Finding){.standing = STANDING_STALE, .detail = change, .time = file_time(tarball)};
    const char *origin = record ? "" : " (built by hand, from unknown sources)";
    return (Finding){
        .standing = STANDING_DONE,
        .detail = chipyard_text(cy, "%s%s", chipyard_short_path(cy, tarball), origin),
        .time = file_time(tarball),
    };
}

Finding bitstream_inspect(const Design *design, bool scan)
{
    Finding under_way = bitstream_under_way(design);
    if (under_way.standing == STANDING_RUNNING)
        return under_way;
    const char *tarball = bitstream_find(design);
    if (tarball)
        return inspect_built(design, tarball, scan);
    const char *prebuilt = hwdb_prebuilt(design);
    if (!prebuilt)
        return (Finding){.standing = STANDING_TO_DO};
    return (Finding){
        .standing = STANDING_DONE,
        .detail = chipyard_text(design->cy, "built elsewhere: %s", prebuilt),
    };
}
