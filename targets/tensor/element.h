/* How each element type encodes its values. Only this folder needs to know. */
#pragma once

#include "targets/tensor/tensor.h"

/* Holds each value of each real element type exactly. */
typedef long double Number;

/* NumPy's letter for the kind of type: b, i, u, f or c. */
char element_kind(Element element);

/* The type that NumPy has of that kind and size; or ELEMENT_UNKNOWN. */
Element element_from_numpy(char kind, size_t size);

bool element_is_integer(Element element); /* which a bool is not */

/* Whether the bytes of one type are meant as those of another. IREE's integers have no sign, and
 * files that cannot name bf16, such as ONNX's older ones, have its bits as ui16. */
bool element_holds_bits_of(Element stored, Element meant);

/* Of a float: the bits after its point, and the step between its values nearest to zero. */
int element_fraction_bits(Element element);
double element_smallest(Element element);

/* Value `index` of an array, which need not be aligned. None of these takes a complex type. */
Number element_load(Element element, const void *array, size_t index);

#define CHUNK_VALUES 1024 /* so many doubles fit the stack and the nearest cache */

/* Many at once, which is faster. Integers of more than 53 bits are rounded. */
void element_load_many(Element element, const void *array, size_t count, double *values);

/* A float is rounded to the nearest, and is infinite or NaN if it is too large. False if the type
 * is an integer or a bool that lacks the value. */
bool element_store(Element element, void *array, size_t index, Number value);

void element_repeat_first(Element element, void *array, size_t count);

/* The value in the fewest digits that tell it from its neighbours in that type. */
char *element_value_text(Element element, Number value);
