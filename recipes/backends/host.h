/* The backend `host`: this machine. */
#pragma once

#include "recipes/run/backend.h"

extern const BackendKind host_kind;
