/* The player: a freestanding program that carries out the lists of actions in its image. play.c and
 * say.c are the same everywhere, and bare.c or linux.c is the platform. */
#pragma once

#include "recipes/player/program/image.h"

#define EXIT_FAULT 1

extern const Image image; /* where the linker's script has left room */

/* play.c */

/* Prints the report, and exits. `unit` is what the counter counts. */
_Noreturn void play(const char *unit);

/* For a trap or a signal: prints `word`, the two numbers and what was running, and exits. */
_Noreturn void play_fail(const char *word, uint64_t cause, uint64_t value, Address instruction);

/* For a timer: names what is running if that has taken `patience`, and fails at `limit`.
 * `now` counts from the player's start. */
void play_look(uint64_t now, uint64_t patience, uint64_t limit, Address instruction);

/* say.c. A line is begun with its first word, and each further part comes after a blank. */

void say_begin(const char *word);
void say_text(const char *text);
void say_number(uint64_t number); /* in hex */
void say_bytes(const uint8_t *bytes, uint64_t length);
void say_end(void);
void say_flush(void);

/* The platform. */

uint64_t platform_count(void);
uint64_t platform_nanoseconds(void); /* 0 without a clock */
uint64_t platform_vector_bits(void); /* traps without vectors */
bool platform_kept_stack(void);

/* Does a chore, and leaves its cost out of the counter and the clock. On bare metal, the count is
 * exactly that of a call with no chore. */
typedef void (*Chore)(const Action *action);
void platform_uncounted(Chore chore, const Action *action);

/* A NUL follows the text. */
void platform_print(const char *text, uint64_t length);

/* False if data are to be printed instead. */
bool platform_save(const uint8_t *bytes, uint64_t length);

_Noreturn void platform_exit(int status);
