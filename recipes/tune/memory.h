/* What earlier searches found out about the same model, inputs and backend, so that no candidate is
 * tried twice. It is a file in STATE/searches, and may be deleted. */
#pragma once

#include "recipes/tune/candidates.h"
#include "recipes/tune/tuning.h"

typedef struct Memory Memory;

/* The plan owns it. Under --afresh it begins empty, and under --no-cache it stays so. */
Memory *memory_open(const Tuning *tuning);

/* The best point that it has and that the space still has too. */
bool memory_best(const Memory *memory, Point *point);

/* Adds the candidates that it has. `measured` is memory_best(), which has just passed again: it
 * shows whether the machine is the same, and how fast that is today. With NULL, only those that do
 * not compile are added. Gives how many. */
guint memory_restore(Memory *memory, Candidates *candidates, const Candidate *measured);

void memory_save(Memory *memory, const Candidates *candidates);
