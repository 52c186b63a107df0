/* The length of a design's vectors. Code that is built for longer ones runs without complaint and
 * gives wrong numbers, so vector code runs only where the length is known. */
#pragma once

#include "recipes/chipyard/chipyard.h"
#include "targets/model/isa.h"

#define VECTORS_UNKNOWN (-1)

/* It belongs to the Chipyard. */
typedef struct {
    Chipyard *cy;
    bool is_borrowed; /* the hardware is another than the recipe's */
    int bits;         /* of the hardware; or VECTORS_UNKNOWN */
    bool would_trap;  /* nobody gave a length, and the elaborated design has no vectors */
    int needed_bits;  /* by the code that has been checked */
} Vectors;

Vectors *vectors_new(Chipyard *cy);

/* From the device tree that Chipyard writes as it elaborates a design: the shortest among the
 * cores that have vectors, or 0 if none has. */
int vectors_in_device_tree(const char *path);

/* Takes the backend's `vlen`, else `elaborated` or the recipe's `vlen`, whichever is less, else the
 * first of `names` that reads like V128D64. The settings say nothing of borrowed hardware. */
void vectors_learn(Vectors *vectors, int elaborated, Words names);

/* Refuses code that may need longer vectors than the hardware has, and says what to do instead. */
bool vectors_check(Vectors *vectors, const char *what, Isa needs, GError **error);
