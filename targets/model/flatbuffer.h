/* Reading a FlatBuffer in place. Whatever lies outside it reads as absent, and marks it damaged. */
#pragma once

#include "core/base/base.h"

typedef struct {
    const char *bytes;
    size_t size;
    bool is_damaged;
} FlatBuffer;

/* A table's place in its buffer; 0 if it is absent. Its fields are numbered from 0, in the order of
 * the schema, and a union takes two numbers. */
typedef size_t FlatTable;

typedef struct {
    size_t start;
    size_t count;
} FlatVector;

FlatTable flat_root(FlatBuffer *buffer);

/* A number of `width` bytes; 0 if it is absent. */
uint64_t flat_number(FlatBuffer *buffer, FlatTable table, int field, size_t width);

/* A copy; empty if it is absent. */
char *flat_text(FlatBuffer *buffer, FlatTable table, int field);

FlatTable flat_table(FlatBuffer *buffer, FlatTable table, int field);

FlatVector flat_structs(FlatBuffer *buffer, FlatTable table, int field, size_t item_size);
FlatVector flat_bytes(FlatBuffer *buffer, FlatTable table, int field);
FlatVector flat_tables(FlatBuffer *buffer, FlatTable table, int field);
FlatTable flat_item(FlatBuffer *buffer, FlatVector tables, size_t index);

/* A little-endian number of `width` bytes, at any place. */
uint64_t flat_number_at(FlatBuffer *buffer, size_t at, size_t width);
