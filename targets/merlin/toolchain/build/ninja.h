/* What CMake's and Ninja's output says: how far a build is, and why it failed. Pure. */
#pragma once

#include "core/base/base.h"

typedef struct {
    int64_t done;
    double time_s;
} NinjaMark;

typedef struct {
    int64_t done, total;
    NinjaMark older, newer; /* the pace is measured from the older one */
    bool has_failed;
    bool gave_up;         /* after a failure, having let its other commands end */
    bool may_leave_half;  /* of the compiler: its link or the installation failed */
    bool expects_command; /* the next line is the one that failed */
    int lines_to_keep;    /* of a message from CMake */
    char first_error[2048];
} NinjaLog;

/* Starts from a zeroed log. True if the line reports progress. */
bool ninja_read_line(NinjaLog *log, const char *line, double time_s);

/* "120/4800 (2%), about 1h02m left" */
char *ninja_progress(const NinjaLog *log, double time_s);
