/* A point of a space has one value for each choice. All zeros is the starting point: what `run`
 * would do. */
#pragma once

#include "recipes/tune/space.h"

typedef struct {
    uint8_t values[MOST_CHOICES];
} Point;

const Value *point_value(const Space *space, const Point *point, int choice);

/* The point with that one value changed, and without the values that may then not be chosen. */
Point point_with(const Space *space, Point point, int choice, int value);

/* From CHOICE=VALUE words, on top of `*point`. Those that do not suit the circumstances are left
 * out. False if the space or the compiler lacks one. */
bool point_read(const Space *space, Words settings, Point *point);

/* CHOICE=VALUE for each that differs from the starting point, and for the compiler. */
List *point_settings(const Space *space, const Point *point);

/* Likewise for people: `start`, or the differences on one line. */
char *point_name(const Space *space, const Point *point);

/* In how many choices they differ. */
int point_distance(const Point *one, const Point *other);

/* What stands in for the target's flags. */
List *point_flags(const Space *space, const Point *point);

/* A text that two points share if they compile and run in the same way, in any space. */
char *point_identity(const Space *space, const Point *point);
