/* Things of any type that are freed together, by g_ptr_array_unref(). */
#pragma once

#include "core/base/base.h"

GPtrArray *pool_new(void);

/* Gives `data` back, which may be NULL. */
void *pool_add(GPtrArray *pool, void *data, void (*destroy)(void *));
