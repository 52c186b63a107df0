/* The parts of one line of a report, read from left to right. Each comes after one blank. */
#pragma once

#include "core/base/base.h"

/* A part that is missing or malformed reads as 0 or as empty, and so do all after it. */
typedef struct {
    const char *at;
    const char *end;
    bool is_broken;
} Fields;

uint64_t fields_number(Fields *fields);
int64_t fields_count(Fields *fields); /* a number that fits */
uint32_t fields_small_number(Fields *fields);

/* Valid UTF-8 of a bounded length, which the caller frees. */
char *fields_word(Fields *fields);
char *fields_rest(Fields *fields);

/* Decodes the rest of the line, and gives the number of bytes. */
size_t fields_bytes(Fields *fields, uint8_t *bytes, size_t room);

bool fields_remain(const Fields *fields);

/* Whether all parts were sound, and none is left. */
bool fields_were_whole(const Fields *fields);
