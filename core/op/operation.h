/* The tables that the command line, the tree, --help and every README are made from.
 *
 * A path is a pattern: `{name}` stands for each member of the Collection of that name, and gives
 * its value to the option of that name. Tables end with an empty row. */
#pragma once

#include "core/op/workspace.h"

typedef struct Args Args;
typedef struct Plan Plan;

typedef enum {
    OPTION_TEXT,
    OPTION_FLAG,   /* --name */
    OPTION_SWITCH, /* --name or --no-name; unset is a third state */
    OPTION_INT,
    OPTION_REAL, /* finite; 1e-3 is one too */
    OPTION_DURATION,
    OPTION_NAME,   /* safe as a file name and a shell word */
    OPTION_INPUT,  /* a path, from the user's directory or else the root; made real */
    OPTION_OUTPUT, /* a path, from the user's directory; made real */
} OptionType;

enum {
    POSITIONAL = 1 << 0,
    REQUIRED = 1 << 1,
    REPEATED = 1 << 2,  /* every value is kept; otherwise the last wins */
    REMAINDER = 1 << 3, /* a positional that takes all further words, options too */
    TRAILING = 1 << 4,  /* also takes the words after `--`, once the positionals have a value */
    REREADS = 1 << 5,   /* with it, the command reads what an earlier one left in its outputs */
};

typedef struct {
    const char *name; /* without dashes */
    OptionType type;
    int flags;
    const char *value; /* what help calls the value */
    const char *help;
    Words choices;
    const char *fallback; /* the value if none is given */
    const char *alias;
    char letter; /* for -x */
    /* If set, gives the value to store, or refuses it. It may get that value again. */
    char *(*make_real)(const Args *args, const char *value, GError **error);
} Option;

/* Appends text. What it appended is shown even if it fails. */
typedef bool (*ShowFunc)(const Args *args, GString *out, GError **error);

/* Checks the request and adds steps or children. Changes nothing and is quick: it runs inside the
 * write that submits the job, for dry runs, and again when the job starts. A missing file or tool
 * is ENOENT, which --after forgives at submission, so check names first. */
typedef bool (*PlanFunc)(Plan *plan, const Args *args, GError **error);

enum {
    OP_WRITE = 1 << 0,            /* `path` is a trigger: each line written starts a job */
    OP_TOUCH = 1 << 1 | OP_WRITE, /* and so does touch */
    OP_ACTS = 1 << 2,             /* `answer` changes something, quickly, and never becomes a job */
    OP_TERMINAL = 1 << 3,         /* `answer` waits and prints by itself: command line only */
    OP_DEFAULT = 1 << 4,          /* the last word of the name may be left out */
    OP_ONCE = 1 << 5,        /* while the same command is unfinished, submitting gives that job */
    OP_SLOW = 1 << 6,        /* as VIEW_SLOW */
    OP_LIVE = 1 << 7,        /* as VIEW_LIVE */
    OP_GIVES_IDS = 1 << 8,   /* with OP_ACTS: the answer is the ids of new jobs */
    OP_REHEARSES = 1 << 9,   /* `answer` heeds --dry-run, and submitting checks it that way */
    OP_MAKES_ROOM = 1 << 10, /* its job is taken even when the queue is full */
};

#define MOST_OPTION_TABLES 10

/* A command. */
typedef struct {
    const char *name; /* "jobs cancel"; an upper-case word stands for the first positional */
    const char *summary;
    const char *path; /* a trigger, or without OP_WRITE a file that shows the answer; or NULL */
    int flags;
    const Option *options[MOST_OPTION_TABLES];
    PlanFunc plan;   /* either a job */
    ShowFunc answer; /* or a question, answered at once; in a trigger it becomes a job's log */
} Operation;

enum {
    VIEW_SLOW = 1 << 0,  /* too slow to show just to learn whether it has changed */
    VIEW_LIVE = 1 << 1,  /* watchers hear it change; implied for links, real files and `status` */
    VIEW_WAITS = 1 << 2, /* unlisted, and reading blocks until {job} has ended */
};

typedef char *(*PathFunc)(const Args *args);
typedef bool (*StoreFunc)(const Args *args, const char *text, GError **error);
typedef bool (*ControlFunc)(const Args *args, const char *line, GString *new_ids, GError **error);

/* A file of the tree that is not a command. With no function, it describes a directory. */
typedef struct {
    const char *path;
    const char *help;
    ShowFunc show;
    PathFunc file;       /* or: the content of a real file, and empty while there is none */
    PathFunc link;       /* or: a symbolic link, and absent while this gives NULL */
    StoreFunc store;     /* makes it a setting: takes the whole new content */
    ControlFunc control; /* or: takes each line written */
    int flags;
    /* A view that is slow and live gives the real directories whose names decide what it shows. */
    List *(*sources)(const Args *args);
} View;

/* The names that `{name}` stands for in a path. */
typedef struct {
    const char *name;
    List *(*list)(const Args *args);
    bool (*has)(const Args *args, const char *member); /* if quicker than listing */
    int64_t (*time)(const Args *args);                 /* when the member in `args` last changed */
    /* Real directories, existing or not, whose changes may change the members or a live view. */
    List *(*sources)(const Args *args);
    bool mirrors; /* the members are exactly the files of its one source, and may be very many */
} Collection;

/* The tables of one part of the program. Each may be NULL. */
typedef struct {
    const Operation *operations;
    const View *views;
    const Collection *collections;
} Subject;

/* The options that every job takes. */
extern const Option job_options[];

/* An operation's own options, then the common ones that it takes. */
GPtrArray *operation_options(const Operation *op);

const Option *operation_own_option(const Operation *op, const char *name); /* or NULL */

/* Whether that is one of its own options or a common one, even one that it does not take. */
bool operation_declares(const Operation *op, const char *name);

/* Whether its name begins with those whole words, and goes on. */
bool operation_is_in_group(const Operation *op, const char *group);

bool option_takes_value(const Option *option);
bool option_is_common(const Option *option);
