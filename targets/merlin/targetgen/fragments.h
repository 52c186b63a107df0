/* A spec's own pieces of prompts: Markdown files whose front matter says where they apply.
 *
 * A fragment is a JSON object of its front matter, with its `source` file, its `scope` (`target` or
 * `overlay:NAME`), its `body` and the `line` on which that begins. */
#pragma once

#include "targets/merlin/targetgen/spec.h"

/* The target's fragments and then the overlay's. Errors go to the spec's problems. */
Json *fragments_load(const Workspace *ws, Spec *spec);

/* Those of `all` that match the selectors, each with its `text` filled in from `names`. One that
 * fails is a problem, and is dropped from `all` so that it is reported once. */
Json *fragments_fill(Json *all, Json *selectors, const Json *names, Problems *problems);
