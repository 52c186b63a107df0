/* The operations of IREE's virtual machine. Each has a row in the table of interpreter.c. */
#pragma once

#include "recipes/player/host/frame.h"

/* In a table, an opcode that follows the prefix for 32-bit floats. */
#define F32(opcode) (0x100 + (opcode))
#define OPCODES F32(0x100)

/* Carries out a routine to its end. Both arrays are as its convention says. */
void routine_run(Host *host, const Routine *routine, const Value *arguments, Value *results);

/* Those that only compute a number from numbers. Each gives false for another's opcode. */
bool integers_compute(Frame *frame, unsigned opcode);
bool floats_compute(Frame *frame, unsigned opcode);

typedef struct Operation Operation;
typedef void Perform(Frame *frame, const Operation *operation);

struct Operation {
    Perform *perform;
    char letter;     /* of the value that it moves */
    unsigned detail; /* for elements of a vm.buffer, their size; else flags */
};

enum { INDIRECT = 1 };               /* a global is named by a register */
enum { VARIADIC = 1, YIELDING = 2 }; /* a call */

Perform perform_call, perform_return, perform_import_check;

Perform perform_global_load, perform_global_store, perform_segment;
Perform perform_list_new, perform_list_reserve, perform_list_size, perform_list_resize;
Perform perform_list_get, perform_list_set;
Perform perform_bytes_new, perform_bytes_clone, perform_bytes_length, perform_bytes_copy;
Perform perform_bytes_compare, perform_bytes_load, perform_bytes_store, perform_bytes_fill;
