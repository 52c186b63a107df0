/* `ray cluster ...`: which cluster commands go to, and the record of it. */
#pragma once

#include "core/ray/client.h"
#include "recipes/ray/merlin/state.h"

#define CLUSTER_DEFAULT_ADDRESS "http://127.0.0.1:8265"

extern const Subject ray_cluster_subject;

/* The cluster that Ray's variables name, else the recorded one. Fails with ENODEV if there is none.
 * Neither of these sends anything. */
Ray *cluster_open(const Args *args, GError **error);
Ray *cluster_open_at(const Args *args, const char *address, GError **error);
