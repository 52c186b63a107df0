/* What a search may choose from: some choices, each with a few values. The first value of every
 * choice is to leave things as they are. docs/tuning.md describes the file. */
#pragma once

#include "core/base/list.h"
#include "recipes/results/measurement.h"

#define MOST_CHOICES 64
#define MOST_VALUES 64 /* of one choice */
#define AS_IT_IS "default"
#define PRECISION "precision"
#define INSTRUCTIONS "instructions"

/* These come first in every space, and no file has them. */
enum { CHOICE_COMPILER, CHOICE_BASE, CHOICE_THREADS, OWN_CHOICES };
enum { BASE_TARGET, BASE_PLAIN };

/* When a value may be chosen. What is NULL or unstated is no condition. */
typedef struct {
    const char *since;  /* the first release that takes it */
    const char *before; /* the first that does not */
    Words architectures;
    YesOrNo convolutions;
    YesOrNo quantized;
    const char *changes; /* PRECISION or INSTRUCTIONS */
    const char *with;    /* an earlier choice, without which it does nothing */
} Conditions;

typedef struct {
    const char *name;
    Words flags; /* of a compiler: the target's */
    Conditions when;
    bool is_added; /* by a file that extends another, and so worth an early try */

    const char *release;  /* of a compiler that is a stock one */
    const char *identity; /* of a compiler: changes with each build of it */
    const char *device;
    int threads;
} Value;

typedef struct {
    const char *name;
    GPtrArray *values;
} Choice;

/* What the conditions are about. */
typedef struct {
    const char *architecture;
    bool has_convolutions;
    bool is_quantized;
    Words may_change;
    int cores; /* 0 until it is known */
} Circumstances;

/* It owns all that it points to, but for its circumstances and what others put into its Values. */
typedef struct {
    GPtrArray *choices;
    GPtrArray *starts; /* a List of CHOICE=VALUE for each combination that is worth a first try */
    List *replaces;    /* the names of the target's flags that the plain base leaves out */
    Circumstances circumstances;
    int files; /* that it was read from */
    GPtrArray *pool;
} Space;

/* It has only its own choices, and no compiler yet. */
Space *space_new(void);
void space_free(Space *space);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Space, space_free)

Choice *space_add_choice(Space *space, const char *name);
Value *space_add_value(Space *space, Choice *choice, const char *name);

/* These give a position, or -1. */
int space_find_choice(const Space *space, const char *name);
int choice_find_value(const Choice *choice, const char *name);

/* Finds CHOICE=VALUE. */
bool space_find_setting(const Space *space, const char *text, int *choice, int *value);

/* Whether the model, the machine and the user allow it; and whether the compiler takes it. */
bool value_suits(const Value *value, const Circumstances *circumstances);
bool value_suits_compiler(const Value *value, const Value *compiler);

/* Adds the choices of a YAML file, or changes those of the same names. */
bool space_read(Space *space, const char *file, const GString *text, GError **error);
