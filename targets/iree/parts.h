/* Adds the files that a tool is made of to a cache key. From a program it follows wrapper scripts,
 * Python's launchers and packages, and shared libraries. What cannot be followed is a doubt, and
 * the product is then not cached. */
#pragma once

#include "core/op/workspace.h"
#include "core/store/inputs.h"

#define MOST_TOOL_PARTS 500

typedef struct {
    Inputs *inputs;
    const Workspace *ws;
    const char *role; /* "compiler" or "importer", for the names of the key's parts */
    bool is_portable; /* leaves out what differs between two installs of one release */

    List *homes;               /* the directories of the tool's own program and library */
    List *seen;                /* the real paths of the files that were added */
    List *library_directories; /* all in which a library was looked for */
    List *libraries_found;     /* by name */
    List *libraries_missing;   /* by name */
} ToolParts;

ToolParts *tool_parts_new(Inputs *inputs, const Workspace *ws, const char *role);

/* Adds a doubt if a library was found nowhere, and frees `parts`. */
void tool_parts_finish(ToolParts *parts);

/* The tool's own program, or another that it may start. */
void tool_parts_add_tool(ToolParts *parts, const char *path);
void tool_parts_add_program(ToolParts *parts, const char *path);

/* A library, or any other file that is read and not executed. */
void tool_parts_add_library(ToolParts *parts, const char *path);

/* A library that is opened by its name or path once the tool has started. */
void tool_parts_add_plugin(ToolParts *parts, const char *name);
