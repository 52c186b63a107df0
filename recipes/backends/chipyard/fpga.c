#include "recipes/backends/chipyard/fpga.h"

#include "core/hash/hash.h"
#include "recipes/chipyard/firesim/bitstream.h"
#include "recipes/chipyard/firesim/hwdb.h"
#include "recipes/chipyard/git/sources.h"

/* `record` is that of the bitstream's build, or NULL. */
static void describe(const Fpga *fpga, const Json *record, Hardware *hardware)
{
    Json *details = hardware->details;
    Json *commits =
        record ? json_object_get(record, "commits") : sources_commits(fpga->design->cy, NULL);
    hardware->name = g_strdup(fpga->name);
    json_set_text(details, "simulator", "firesim");
    json_set_text(details, "hwdb_entry", fpga->name);
    json_set_value(details, "bitstream", json_object_get(fpga->entry, "bitstream_tar"));
    json_set_text(details, "bitstream_sha256", hardware->bitstream_sha256); /* null if unknown */
    json_set_value(details, "commits", commits);
    json_set_text(details, "commits_of", record ? "bitstream" : "checkout");
    json_set_value(details, "edits", json_object_get(record, "edits"));
    json_set_value(details, "settings", json_object_get(record, "settings"));
}

/* Of a bitstream that was built by hand, only its path tells anything. */
static bool check_unrecorded(const Fpga *fpga, GError **error)
{
    const Design *design = fpga->design;
    const char *location = json_get_text(fpga->entry, "bitstream_tar");
    if (fpga->was_named || !streq(fpga->name, design->name) ||
        !hwdb_is_other_design(design, location))
        return true;
    return fail(error, ESTALE,
                "the hwdb entry %s names %s, which is of another design than the recipe's; see "
                "`merlinfs chipyard status %s`, or give --hw-config %s to run on it as it is",
                design->name, location, design->cy->name, design->name);
}

static bool check_recorded(Step *step, const Fpga *fpga, const Json *record, GError **error)
{
    const Design *design = fpga->design;
    Chipyard *cy = design->cy;
    const char *change = streq(fpga->name, design->name) ? bitstream_change(design, record, true)
                                                         : sources_difference(cy, record, true);
    if (!change)
        return true;
    if (!fpga->was_named)
        return fail(error, ESTALE,
                    "since the bitstream was built, %s; run `merlinfs chipyard build-bitstream %s` "
                    "and `register-hwdb`, or give --hw-config %s to run on it as it is",
                    change, cy->name, fpga->name);
    step_fact(
        step, "warning",
        chipyard_text(cy, "since the bitstream was built, %s; its driver may not match", change));
    return true;
}

bool fpga_examine(Step *step, const Fpga *fpga, Hardware *hardware, GError **error)
{
    Chipyard *cy = fpga->design->cy;
    const char *tarball = hwdb_tarball(cy, fpga->entry);
    const Json *record = NULL;
    if (tarball) {
        Hash hash;
        if (!hash_file(tarball, &hash, error))
            return false;
        hardware->bitstream_sha256 = g_strdup(hash.hex);
        record = bitstream_record(cy, tarball);
        if (!streq(json_get_text(record, "sha256"), hash.hex))
            record = NULL;
    }
    describe(fpga, record, hardware);
    return record ? check_recorded(step, fpga, record, error) : check_unrecorded(fpga, error);
}
