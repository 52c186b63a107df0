/* A site is a Linux machine, real or emulated, on which a job runs commands in a directory of its
 * own. A trial (trial.h) does the same things on every kind. */
#pragma once

#include "core/plan/step.h"
#include "recipes/run/run.h"
#include "targets/model/isa.h"

typedef struct Site Site;

typedef struct {
    Spawn spawn;      /* of which `argv`, `env`, `out`, `silent` and `tick` apply */
    const char *name; /* for messages */
    GString *copy;    /* see Run.printed */
    bool is_timed;
    double elapsed_ns; /* then set by the call, by the site's own clock */
} Call;

/* Strings that these give belong to the plan. */
typedef struct {
    /* Sets `isa`, `cpus` and `facts`. */
    bool (*enter)(Site *site, Step *step, GError **error);

    /* Makes a local file readable there, and gives its path as commands see it. A `private` one is
     * an executable copy under exactly that name, which they may change. */
    const char *(*place)(Site *site, Step *step, const char *path, const char *name, bool private,
                         GError **error);

    /* A command that fails gives an EXIT_STATUS error; any other is the site's own fault. */
    bool (*call)(Site *site, Step *step, Call *call, GError **error);

    /* A port of this machine that leads to that port of the site during the next call; or 0. */
    int (*reach)(Site *site, int port, GError **error);

    /* Makes artifacts of the files that commands have made or changed. */
    bool (*collect)(Site *site, Step *step, GError **error);

    /* Ends what still runs there. May come at any time, and again. */
    void (*leave)(Site *site, Step *step, bool wait);
} SiteKind;

typedef enum { RUNTIME_OF_COMPILER, RUNTIME_IN_DIRECTORY, RUNTIME_ON_PATH } RuntimeOrigin;

struct Site {
    const SiteKind *kind;
    const char *name;
    Words wrapper;    /* goes before every command */
    bool is_emulated; /* so timings mean nothing, and outputs are checked by default */
    RuntimeOrigin runtime_origin;
    const char *runtime; /* the local directory of IREE's run-time tools */

    Isa isa;     /* `arch` is NULL until it is known */
    int cpus;    /* how many there are */
    Json *facts; /* what a result records of it: `hardware` and `load`; the plan's */
};

/* This machine. The plan owns it. */
Site *site_local(Plan *plan, const char *name);

/* An empty object or text that the plan owns. */
GString *site_text(Plan *plan);
Json *site_object(Plan *plan);

/* The signal that an exit status stands for, as shells report it; or 0. */
int site_signal_of(int status);

/* Counts one more output file, and fails past the limit. */
bool site_count_output(int *count, GError **error);

/* A directory of the job's for files that nobody needs afterwards. */
const char *site_scratch(Plan *plan, const char *name);

/* A socket that listens on a free port of the loopback address; -1 on failure. */
int site_listen(int *port, GError **error);

/* Completes the site's `isa`, by running a few instructions there if it may be RISC-V. */
bool site_probe_vectors(Site *site, Step *step, GError **error);
