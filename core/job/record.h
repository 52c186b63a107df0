/* A job's record: all that is known of it, as a struct and as the file `jobs/ID/record`.
 *
 * The file is append-only. Each line is a JSON object whose keys replace earlier ones, except that
 * "+key" extends an array or an object. A line is one write(), so any process may add one, and a
 * crash leaves at worst a torn line, which readers skip.
 *
 * Each field below is stored under its own name. Every later release must read these keys. Those
 * marked "hidden" are left out of job.json. */
#pragma once

#include "core/job/needs.h"
#include "core/job/store.h"

typedef enum {
    JOB_QUEUED,
    JOB_RUNNING,
    JOB_DONE,
    JOB_FAILED,
    JOB_CANCELLED,
    JOB_LOST,
    JOB_STATES
} JobState;

extern const char *const job_state_names[];
JobState job_state_parse(const char *name); /* JOB_STATES if it is none */

typedef struct {
    size_t count;
    JobId *ids;
} JobIds;

/* What is absent is NULL, 0 or false. The pointers last until the record next changes. */
typedef struct {
    /* The first line has what was submitted. */
    const char *command;   /* for people: on one line, with paths below the root shortened */
    Words words;           /* the same command in full, which the supervisor parses */
    const char *directory; /* where the submitter was */
    const char *root;      /* the workspace at that time; it may have been moved since */
    const char *place;     /* the directory of the tree that the command belongs to */
    const char *label;
    const char *title; /* of a child: its name in its parent's table */
    JobId parent;
    JobId retry_of;
    JobIds after; /* the jobs that must be done first */
    int priority;
    bool held;             /* the child does not start until its parent releases it, or ends */
    const char *submitted; /* a time, as text_time() writes it; so are `started` and `ended` */
    const char *nonce;     /* hidden: random, so that no other job has the same job_tag() */
    mode_t umask;          /* hidden: the submitter's */
    Json *limits;          /* hidden: the submitter's; see limits.h */
    const char *launcher;  /* hidden: names the launcher that has those limits */

    /* Later lines say how it goes. */
    JobState state; /* as recorded; Job.state is the true one */
    const char *started;
    const char *stage; /* the name of the step that runs, or that ran last */
    int attempt;       /* under --retries: 2 for the second, and 0 or 1 for the first */
    const char *warning;
    JobIds children;
    Words results; /* the names of its files in `results/` */
    bool cancel;   /* hidden: someone has asked for it to be cancelled */
    const char *ended;
    int exit;
    const char *error;

    /* These let a new supervisor take over from one that died. */
    const char *device;     /* the marker file of the device that it took */
    const char *replacing;  /* hidden: the output directory whose files it is replacing */
    const char *last_words; /* hidden: why its supervisor had to exit */

    /* All the lines, folded. Only record.c looks inside. It has these further keys, which the
     * functions below read:
     *   inputs       the SHA-256 of each file that the job read, by path, in the order of reading
     *   outputs      the SHA-256 of each artifact, by name
     *   tools        an object that describes each tool that it used, by name
     *   facts        the further `key value` lines of its status
     *   commands     the argument vector of each program that it ran
     *   cache_steps  a CacheStep for each look in the cache
     *   needs        hidden: the resources that it last asked for, which a new runner takes as held
     * Any other key is an extension. */
    Json *json;
} JobRecord;

typedef struct {
    const char *step;
    bool hit;
    const char *why; /* it missed; may be NULL */
} CacheStep;

typedef struct {
    const char *name;
    const char *text;
} NamedText;

typedef struct {
    const char *name;
    Json *value;
} NamedJson;

/* One more line of a record. Only the fields that are set change anything. Nothing is taken. */
typedef struct {
    JobState state; /* with the time; an end also has `exit` and `error` */
    int exit;
    const char *error;
    int attempt; /* also forgets the last attempt's outputs, facts and cache steps */
    bool cancel;
    bool release;  /* clears `held` */
    bool replaced; /* clears `replacing` */

    /* Each of these replaces the key of its name. */
    const char *stage;
    const char *warning;
    const Needs *needs;
    const char *device;
    const char *replacing;
    const char *last_words;

    /* Each of these adds one item. */
    JobId child;
    const char *result;
    NamedText input;
    NamedText output;
    NamedJson tool;
    NamedText fact;
    Words command;
    const CacheStep *cache_step;
    NamedJson extension; /* an array or an object, which extends what that key already has */
} JobChange;

/* Fills a zeroed record from the text of its file, which may be NULL. False if that is no job's. */
bool record_parse(JobRecord *record, const GString *text);
void record_clear(JobRecord *record);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JobRecord, record_clear)

/* The first line of a new job, from the fields that say what was submitted. */
GString *record_first_line(const JobRecord *record);

/* Appends the change to the open file, and applies it. If that fails, it sets errno. */
bool record_append(JobRecord *record, int fd, const JobChange *change);

/* Appends job.json. `state` and `exit_status` are the true ones. */
void record_show(const JobRecord *record, JobId id, JobState state, int exit_status, GString *out);

List *record_input_paths(const JobRecord *record);
const char *record_input_hash(const JobRecord *record, const char *path);
List *record_output_names(const JobRecord *record);
const char *record_output_hash(const JobRecord *record, const char *name);
List *record_fact_keys(const JobRecord *record);
const char *record_fact(const JobRecord *record, const char *key);
const char *record_tool_path(const JobRecord *record, const char *name);
const char *record_tool_version(const JobRecord *record, const char *name);
GPtrArray *record_commands(const JobRecord *record); /* of List */
GArray *record_cache_steps(const JobRecord *record); /* of CacheStep */
Needs *record_needs(const JobRecord *record);        /* NULL if it has never asked for any */

/* "hit", "partial" or "miss"; NULL if the job never looked in the cache. */
const char *record_cache_outcome(const JobRecord *record);

/* Parts of job.json, for documents that quote them whole. Each is the record's, and may be NULL. */
Json *record_inputs_json(const JobRecord *record);
Json *record_tools_json(const JobRecord *record);
Json *record_commands_json(const JobRecord *record);

/* What a higher layer keeps under a key of its own, which job.json shows as it is; or NULL. */
Json *record_extension(const JobRecord *record, const char *key);
