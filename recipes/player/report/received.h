/* The data and the hashes that a player sent, by number. Data count only once a hash proves them.
 * Where a number comes again, in a later call, its first hash and data stay. */
#pragma once

#include "core/base/base.h"

typedef struct Received Received;

Received *received_new(void);
void received_free(Received *received);

void received_add_data(Received *received, uint32_t number, const uint8_t *bytes, size_t length);
void received_add_hash(Received *received, uint32_t number, uint64_t hash);

/* For data that came another way, before now. Takes a reference if their hash proves them. */
void received_offer(Received *received, uint32_t number, GBytes *bytes);

/* A new reference, or NULL. */
GBytes *received_data(const Received *received, uint32_t number);
bool received_hash(const Received *received, uint32_t number, uint64_t *hash);
