/* A command of a run, with the files that it needs. Where those lie on the machine is the backend's
 * choice, so the command's words are complete only once it has put them there. */
#pragma once

#include "recipes/run/run.h"

typedef enum {
    ROLE_TOOL,      /* IREE's; these three are only read, and may lie anywhere */
    ROLE_MODULE,    /* its path there must have no @, which IREE takes for its end */
    ROLE_INPUT,     /* of a model */
    ROLE_PROGRAM,   /* these three are copies in the directory that the command starts in */
    ROLE_DATA,      /* from --file */
    ROLE_DIRECTORY, /* an empty one, from --file */
} FileRole;

typedef struct {
    FileRole role;
    const char *path;  /* on this machine */
    const char *name;  /* relative, and no other file's in its run */
    const char *there; /* its path for the command; set by the backend */
} RunFile;

typedef enum {
    PURPOSE_PROGRAM,
    PURPOSE_OUTPUTS,  /* calls the module once, and prints its outputs */
    PURPOSE_TIMING,   /* of the whole module */
    PURPOSE_DISPATCH, /* the timing of one */
    PURPOSE_PLAY,     /* the player, for the whole run or for the profile alone */
} Purpose;

/* All of it belongs to the plan. */
typedef struct {
    Purpose purpose;
    const char *name; /* for messages */
    Words env;
    GPtrArray *files; /* of RunFile; the commands of a run may share one */
    bool is_captured; /* stdout goes into the Outcome; otherwise into the log and a Printout */
    Words written;    /* files that it writes in its directory, for the Outcome; or NULL */
    bool is_traced;
    bool gives_peak_memory; /* its process stands for the run in that */
    const char *progress;   /* for the job's status while it runs; or NULL */
    GArray *words;          /* see command_words() */
} Command;

RunFile *run_file_new(Plan *plan, FileRole role, const char *path, const char *name);
bool run_file_is_copy(const RunFile *file);

/* It begins with the words that pin and wrap the run's commands. */
Command *command_new(Plan *plan, const Run *run, Purpose purpose, const char *name);

/* The words must live as long as the plan. */
void command_add(Command *command, Words words);

/* A word that is `prefix` and then the file's path on the machine. */
void command_add_file(Command *command, const char *prefix, RunFile *file);

/* A file that is not on the machine yet is shown by its path here. */
List *command_words(const Command *command);
