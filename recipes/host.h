/* The backend `host`: this machine. */
#pragma once

#include "recipes/backend.h"

extern const BackendKind host_kind;
