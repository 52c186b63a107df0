/* What a tool really is, for cache keys. Its own file is often only a launcher, and a compiler also
 * depends on its linkers, its plugins and its environment. */
#pragma once

#include "core/store/product.h"
#include "targets/iree/tool.h"

/* What a compile's flags add to the compiler. */
typedef struct {
    bool links_with_system;
    Words linkers; /* shell commands */
    Words plugins;
} CompilerExtras;

/* Both add the compiler with its libraries, plugins and linkers, and the variables that it reads.
 */
void identity_add_extended_compiler(Inputs *inputs, const Workspace *ws, const Tool *compiler,
                                    const CompilerExtras *extras);
void identity_add_compiler(Inputs *inputs, const Workspace *ws, const Tool *compiler,
                           bool links_with_system);

/* Adds the importer with every Python package and library that it loads. */
void identity_add_whole_importer(Inputs *inputs, const Workspace *ws, const Tool *importer);

/* Adds only IREE's packages and onnx, which `setup iree` makes the same on every machine. */
void identity_add_importer(Inputs *inputs, const Workspace *ws, const Tool *importer);

/* All that identity_add_compiler() adds, in one hash. */
Hash identity_of_compiler(const Workspace *ws, const Tool *compiler);
