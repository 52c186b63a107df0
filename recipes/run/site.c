#include "recipes/run/site.h"

#include <netinet/in.h>
#include <signal.h>

#define MOST_OUTPUT_FILES 1000

static void free_text(void *text)
{
    g_string_free(text, TRUE);
}

GString *site_text(Plan *plan)
{
    return plan_own(plan, g_string_new(NULL), free_text);
}

Json *site_object(Plan *plan)
{
    return plan_own(plan, json_object(), (GDestroyNotify)json_decref);
}

int site_signal_of(int status)
{
    return status > 128 && status - 128 < SIGRTMIN ? status - 128 : 0;
}

bool site_count_output(int *count, GError **error)
{
    return ++*count <= MOST_OUTPUT_FILES ||
           fail(error, E2BIG, "the program left more than %d files; make it pack them",
                MOST_OUTPUT_FILES);
}

const char *site_scratch(Plan *plan, const char *name)
{
    g_autofree char *scratch =
        plan->mode == PLAN_JOB ? job_path(plan->job, "scratch") : g_strdup("SCRATCH");
    return plan_own(plan, path_join(scratch, name), g_free);
}

int site_listen(int *port, GError **error)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    g_auto(Fd) fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(fd, 1) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0) {
        fail_errno(error, "cannot open a port on this machine");
        return -1;
    }
    *port = ntohs(address.sin_port);
    return g_steal_fd(&fd);
}
