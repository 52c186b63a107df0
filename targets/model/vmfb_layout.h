/* Where things are in a .vmfb, for those who read one. */
#pragma once

#include "targets/iree/compatibility.h"
#include "targets/model/flatbuffer.h"

#define FENCES 2 /* which follow the inputs of a function of the model `coarse-fences` */

/* Takes the module's name. */
#define NOT_A_MODULE "%s is not a module of IREE's; `compile` makes one"
#define NOT_A_WHOLE_MODULE \
    "%s is not a whole module, but cut short or damaged; copy or compile it again"

/* The numbers of the fields in IREE's bytecode_module_def.fbs. */
enum { MODULE_DEPENDENCIES = 5, MODULE_IMPORTS, MODULE_EXPORTS, MODULE_SIGNATURES, MODULE_DATA };
enum { MODULE_STATE = 11, MODULE_DESCRIPTORS, MODULE_BYTECODE_VERSION, MODULE_BYTECODE };
enum { MODULE_DEBUG_DATABASE = 15 };
enum { DEPENDENCY_NAME, DEPENDENCY_VERSION };
enum { IMPORT_NAME, IMPORT_SIGNATURE, IMPORT_FLAGS };
enum { EXPORT_NAME, EXPORT_ORDINAL };
enum { SIGNATURE_CONVENTION, SIGNATURE_ATTRIBUTES };
enum { ATTRIBUTE_KEY, ATTRIBUTE_VALUE };
enum { DATA_EMBEDDED = 2, DATA_OFFSET, DATA_LENGTH };
enum { STATE_GLOBAL_BYTES, STATE_GLOBAL_REFERENCES };

typedef struct {
    FlatBuffer flat;
    FlatTable root;
    const char *data; /* what follows the FlatBuffer */
    size_t data_size;
} Vmfb;

typedef struct {
    const char *bytes;
    size_t size;
} Segment;

/* For bytes that begin as a module does. */
Vmfb vmfb_open(const char *bytes, size_t size);

Versions vmfb_read_versions(Vmfb *module);

/* What an item of MODULE_DATA has after the FlatBuffer, which may be nothing. */
Segment vmfb_external_data(Vmfb *module, FlatTable segment);

/* A copy; empty if it is absent. */
char *vmfb_attribute(FlatBuffer *flat, FlatTable signature, const char *key);

bool vmfb_takes_fences(FlatBuffer *flat, FlatTable signature);
