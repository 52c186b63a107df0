/* The messages to and from the runner. None carries anything that is not also on the disk, or that
 * its sender cannot repeat.
 *
 * Each is sent as a JSON object whose first key names its kind. That form must not change, since
 * the processes of a job may outlive an upgrade. */
#pragma once

#include "core/job/needs.h"
#include "core/job/store.h"

typedef enum {
    /* From anyone to the runner: */
    LINK_LOOK,  /* `job` is new, released or has ended; with 0, the settings have changed */
    LINK_WATCH, /* asks for LINK_CHANGED and LINK_ENDED about `job` */
    LINK_WATCH_CHILDREN, /* asks for LINK_ENDED about each child of `job`; with 0, about every job
                          */

    /* From a supervisor to the runner, and from the runner to those who watch: */
    LINK_CHANGED, /* the log or the status of `job` has changed */
    LINK_ENDED,   /* `job` has ended; with 0, LINK_WATCH_CHILDREN is in force from now on */

    /* From a supervisor or its worker to the runner, and the two answers: */
    LINK_CLAIM,   /* all that `job` holds and wants */
    LINK_WAITING, /* it must wait, for `reason` */
    LINK_GRANTED, /* it now has `holds` */

    /* From the runner to a launcher: */
    LINK_SUPERVISE, /* fork a supervisor for `job` */

    LINK_UNKNOWN,
} LinkMessageKind;

typedef struct {
    LinkMessageKind kind;
    JobId job;
    Needs *holds;
    const char *reason;

    /* Only a claim has these. */
    Needs *wants;            /* NULL unless it waits */
    const char *next_device; /* as in a Claim; may be NULL */
    bool is_worker;          /* it comes from a parallel step, and not from the supervisor */
    bool has_started;        /* the job no longer prepares: it is running, or has waited outside */
} LinkMessage;

Json *link_message_to_json(const LinkMessage *message);

/* The result owns what it points to, and is the only kind that is freed. */
LinkMessage *link_message_from_json(Json *object);
void link_message_free(LinkMessage *message);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LinkMessage, link_message_free)
