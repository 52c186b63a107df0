#include "recipes/backends/shell/shell.h"

#include "recipes/backends/shell/measure.h"
#include "recipes/backends/shell/probe.h"
#include "recipes/run/runtime.h"

#include <netinet/in.h>

#define MOST_OUTPUT_FILES 1000

static const Tool *find_tool(Plan *plan, Machine *machine, const Run *run, const char *name,
                             GError **error)
{
    const Shell *shell = (Shell *)machine;
    if (shell->runtime)
        return runtime_in(plan, shell->runtime, machine, name, error);
    return runtime_of_compiler(plan, run, name, error);
}

void shell_init(Plan *plan, Shell *shell, const ShellKind *kind, const char *name, unsigned can)
{
    *shell = (Shell){.kind = kind};
    machine_init(plan, &shell->machine, name, can);
    shell->machine.plan = measure_plan;
    shell->machine.find_tool = find_tool;
}

bool shell_enter(Shell *shell, Step *step, GError **error)
{
    if (!shell->kind->enter(shell, step, error))
        return false;
    const char *real_arch = shell->machine.isa.arch;
    if (!shell->machine.knows_isa && !probe_vectors(shell, step, error))
        return false;
    shell->is_emulated |= !streq(shell->machine.isa.arch, real_arch); /* by a board's wrapper */
    return true;
}

void shell_leave(Shell *shell, bool wait)
{
    if (shell->kind->leave)
        shell->kind->leave(shell, wait);
}

bool shell_count_output(int *count, GError **error)
{
    *count += 1;
    return *count <= MOST_OUTPUT_FILES ||
           fail(error, E2BIG, "the program left more than %d files; make it pack them",
                MOST_OUTPUT_FILES);
}

int shell_listen(int *port, GError **error)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    socklen_t size = sizeof address;
    g_auto(Fd) fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, 1) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0) {
        fail_errno(error, "cannot open a port on this machine");
        return -1;
    }
    *port = ntohs(address.sin_port);
    return g_steal_fd(&fd);
}
