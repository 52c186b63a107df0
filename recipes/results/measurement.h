/* One quantity that a run measured, such as the time of a function or the cycles of a dispatch. */
#pragma once

#include "core/base/json.h"

#include <math.h>

#define UNIT_NS "ns"
#define UNIT_CYCLES "cycles"
#define UNIT_INSTRUCTIONS "instructions"

/* A whole number that a result does not have. A real one is NAN. */
#define NO_NUMBER INT64_MIN
int64_t number_or_none(const Json *value);

/* For a fact that most results say nothing of. */
typedef enum { UNSTATED, STATED_NO, STATED_YES } YesOrNo;
YesOrNo yes_or_no_from_json(const Json *value);
Json *yes_or_no_to_json(YesOrNo answer); /* NULL if it is unstated */

typedef struct {
    char *name;
    char *unit;
    double mean;     /* may be of more samples than were printed */
    GArray *samples; /* of double */

    /* From Merlin's bare-metal benchmarks. */
    double ops_per_cycle;
    int64_t ordinal;
    int64_t workgroups;

    /* Of a step in the player's profile. */
    int64_t calls; /* in one call of the model */
    double total;  /* likewise; the mean is for one of `calls` */
    int64_t line;
    char *file;
    YesOrNo vector; /* it has such instructions */
    YesOrNo accelerator;
} Measurement;

/* Without samples. */
Measurement *measurement_new(const char *name, const char *unit, double mean);
void measurement_free(Measurement *measurement);

/* A list that owns its Measurements. */
typedef GPtrArray Measurements;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Measurements, g_ptr_array_unref)

Measurements *measurements_new(void);

/* Its total, or else its mean. */
double measurement_cost(const Measurement *measurement);
void measurements_sort_hottest_first(Measurements *measurements);

/* Leaves out whatever has neither a mean nor a sample. */
Measurements *measurements_from_json(const Json *array);
Json *measurements_to_json(const Measurements *measurements);

/* Timings in nanoseconds that come one by one, gathered by name. */
typedef struct Timings Timings;

Timings *timings_new(void);
void timings_free(Timings *timings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timings, timings_free)

void timings_add(Timings *timings, const char *name, double nanoseconds);
bool timings_have(const Timings *timings, const char *name);
guint timings_count_names(const Timings *timings);

/* Appends a measurement for each name, in the order of their first samples, and forgets them. */
void timings_move_to(Timings *timings, Measurements *measurements);
