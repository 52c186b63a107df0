/* A job in words. */
#pragma once

#include "core/job/job.h"

/* `key value` lines, and for a parent a table of its children. */
void job_show_status(const Job *job, GString *out);
void job_show_children(const Job *job, GString *out);
void job_show_json(const Job *job, GString *out);

/* What an unfinished job is doing or waiting for, on one line. */
char *job_activity(const Job *job);

/* Why a job that has ended is not done. */
char *job_failure(const Job *job);

/* Its name in a parent's table and log. */
const char *job_title(const Job *job);

/* The supervisor sets the `waiting` or `progress` line of the status with this. NULL clears it. */
void job_set_progress(const Job *job, const char *key, const char *text);
