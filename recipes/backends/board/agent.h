/* Talking to agent.sh, which runs on the board for as long as a job is connected. */
#pragma once

#include "core/ssh/ssh.h"

typedef struct Agent Agent;

/* Where the output of a request goes, and what it replied. */
typedef struct {
    ProgramOutput *log; /* takes stderr, and stdout unless `out` or `file` does; or NULL */
    GString *out;       /* up to 64 MiB */
    GString *copy;      /* of stdout, likewise */
    Fd *file;
    StepFunc tick;
    char words[256];
} Reply;

/* Connects and waits for the board's lock. `survey` gets what the agent says about the board. */
Agent *agent_start(Step *step, const SshAddress *address, const char *dir, GString *survey,
                   GError **error);

/* With `wait`, until the board has ended all that was started there. */
void agent_stop(Agent *agent, bool wait);

const Ssh *agent_connection(const Agent *agent);
void agent_forward(Agent *agent, int listener, int port);

/* Sends a command and does not wait. If it fails, so does whatever comes next. */
bool agent_tell(Agent *agent, Words command, GError **error);
bool agent_send(Agent *agent, const char *bytes, size_t size, GError **error);

/* Runs a command, which may take long, and waits. The reply is its exit status, or its own. */
bool agent_ask(Agent *agent, Words command, Reply *reply, GError **error);

/* The two halves of that, for a command that gives replies of its own before the last. */
bool agent_begin(Agent *agent, Words command, GError **error);
bool agent_await(Agent *agent, Reply *reply, GError **error);
