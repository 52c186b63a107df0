#include "core/base/mapping.h"

#include <sys/mman.h>

static Mapping *volatile open_mappings;
static struct sigaction usual_action;

/* The read that faulted is made again when this returns. */
static void on_bus_error(int signal, siginfo_t *fault, void *context)
{
    const char *address = fault->si_addr;
    for (Mapping *mapping = open_mappings; mapping; mapping = mapping->next) {
        if (address < mapping->bytes || address >= mapping->bytes + mapping->size)
            continue;
        mapping->was_cut = true;
        int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS;
        if (mmap((void *)mapping->bytes, mapping->size, PROT_READ, flags, -1, 0) != MAP_FAILED)
            return;
    }
    sigaction(SIGBUS, &usual_action, NULL);
}

Mapping *mapping_open(const char *path, GError **error)
{
    g_autoptr(GError) cause = NULL;
    GMappedFile *file = g_mapped_file_new(path, FALSE, &cause);
    if (!file) {
        fail(error, cause->code == G_FILE_ERROR_NOENT ? ENOENT : EIO, "%s", cause->message);
        return NULL;
    }
    Mapping *mapping = g_new(Mapping, 1);
    *mapping = (Mapping){.path = g_strdup(path), .file = file, .next = open_mappings};
    mapping->size = g_mapped_file_get_length(file);
    mapping->bytes = mapping->size ? g_mapped_file_get_contents(file) : "";
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    if (!open_mappings)
        sigaction(SIGBUS, &action, &usual_action);
    open_mappings = mapping;
    return mapping;
}

void mapping_close(Mapping *mapping)
{
    Mapping *volatile *link = &open_mappings;
    while (*link != mapping)
        link = &(*link)->next;
    *link = mapping->next;
    if (!open_mappings)
        sigaction(SIGBUS, &usual_action, NULL);
    g_mapped_file_unref(mapping->file);
    g_free(mapping->path);
    g_free(mapping);
}

bool mapping_check(const Mapping *mapping, GError **error)
{
    return !mapping->was_cut ||
           fail(error, EAGAIN, "%s changed while it was read; try again", mapping->path);
}
