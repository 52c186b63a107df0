/* A target is a YAML file of compiler flags: ROOT/models/NAME.yaml, or a built-in one. */
#pragma once

#include "core/op/args.h"
#include "core/op/catalog.h"

typedef YamlDoc Target;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Target, yaml_doc_unref)

extern const Catalog target_catalog;

/* Checks the whole file, so that the functions below cannot fail on its content. */
Target *target_load(const Workspace *ws, const char *name, GError **error);

List *target_list_hw(const Target *target);

/* Checks `asked`, or takes the default. `*hw` is NULL for a target that has no variants. */
bool target_choose_hw(const Target *target, const char *asked, const char **hw, GError **error);

bool target_needs_plugins(const Target *target);

/* The flags in Merlin's order. `hw`, `quantization` and the model's `family` may each be NULL. */
List *target_flags(const Target *target, const char *hw, const char *quantization,
                   const char *family);

/* Adds those of `for_speed` that this release is new enough for. */
void target_add_speed_flags(const Target *target, const char *release, List *flags);
bool release_is_number(const char *text); /* such as 3.14 or 3.14.0; `text` may be NULL */
