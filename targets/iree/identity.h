/* What a tool really is, for cache keys and for job.json. Its own file is often only a launcher. */
#pragma once

#include "core/store/product.h"
#include "targets/iree/tool.h"

/* With its libraries, its linkers and the variables that it reads. */
void identity_add_compiler(Inputs *inputs, const Workspace *ws, const Tool *compiler,
                           bool links_with_system);

/* With the Python packages that do its work. */
void identity_add_importer(Inputs *inputs, const Workspace *ws, const Tool *importer);

/* {"path", "from", "version"}. May run a built compiler to ask its version, once for each build. */
Json *identity_summary(Step *step, const Tool *tool);
