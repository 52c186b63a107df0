/* `ray cluster ...`: which cluster commands go to, and a head of our own on this machine. */
#pragma once

#include "core/ray/client.h"
#include "core/ray/state.h"

#define CLUSTER_DEFAULT_ADDRESS "http://127.0.0.1:8265"

extern const Subject ray_cluster_subject;

/* $RAY_ADDRESS, else the recorded cluster. Fails with ENODEV if there is none. Sends nothing. */
Ray *cluster_open(const Args *args, GError **error);
