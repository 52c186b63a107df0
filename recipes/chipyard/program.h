/* Whether a file is a program that Chipyard's cores run, and how. */
#pragma once

typedef enum {
    PROGRAM_FOREIGN, /* anything but a 64-bit RISC-V executable */
    PROGRAM_BARE_METAL,
    PROGRAM_LINUX,
} ProgramKind;

ProgramKind program_kind(const char *path);
