/* Finding the bitstreams that FireSim has built, and what is known of each. */
#pragma once

#include "recipes/chipyard/firesim/design.h"
#include "recipes/chipyard/vectors.h"

#define TIME_LENGTH 20 /* of YYYY-MM-DD--HH-MM-SS, which begins FireSim's directories */

/* The names in a directory of FireSim's results that are a time, a dash and `name`, newest first.
 * With `tagged`, a dash and anything may follow. */
List *results_named(const char *directory, const char *name, bool tagged);

const char *bitstream_path(const Design *design, const char *time);

/* The newest whole one of exactly this design, whoever built it; or NULL. */
const char *bitstream_find(const Design *design);

/* The record beside one that merlinfs built, or NULL. It belongs to the Chipyard. */
const char *bitstream_record_path(Chipyard *cy, const char *tarball);
const Json *bitstream_record(Chipyard *cy, const char *tarball);

/* The settings that decide a bitstream, and whether a record has other ones. */
Json *bitstream_settings(const Design *design);
bool bitstream_has_other_settings(const Design *design, const Json *record);

/* What is different now from what the record has, or NULL; `scan` as for sources_difference(). */
const char *bitstream_change(const Design *design, const Json *record, bool scan);

/* Running if someone is building it by hand. */
Finding bitstream_under_way(const Design *design);

Finding bitstream_inspect(const Design *design, bool scan);

/* Where Chipyard writes it as it elaborates the design for FireSim. */
const char *bitstream_device_tree(const Design *design);

/* Those of that entry of the hwdb, which need not be registered yet. */
Vectors *bitstream_vectors(const Design *design, const char *name);

/* The bytes that the design of that entry was elaborated with; 0 if that is not known. */
uint64_t bitstream_memory(const Design *design, const char *name);
