/* A recipe describes a piece of hardware. It is ROOT/build_tools/hardware/NAME.yaml, or one of the
 * built-in files. */
#pragma once

#include "core/op/args.h"
#include "core/op/catalog.h"

typedef YamlDoc Recipe;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recipe, yaml_doc_unref)

extern const Catalog recipe_catalog;
extern const Subject recipes_subject;

/* Checks the mode, and that each section is a mapping. */
Recipe *recipe_load(const Workspace *ws, const char *name, GError **error);

const char *recipe_mode(const Recipe *recipe); /* "board", "firesim" or "bare-metal" */

/* The features that micro-kernels are told of: the recipe's `processor_word`. Merlin's recipes have
 * none, so a design with OPU in its name gets the word that Merlin's own builds pass. */
uint64_t recipe_processor_word(const Yaml *recipe);
bool recipe_parse_processor_word(const char *text, uint64_t *word);
