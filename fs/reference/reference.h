/* The reference pages, made from the tables. They are written as Markdown; see roff.h. */
#pragma once

#include "core/base/base.h"

#define REFERENCE_ARGUMENT "--reference"

/* Prints the man page `merlinfs.1` or `merlinfs.5`, or for NULL both as Markdown. */
bool reference_print(const char *page, GError **error);
