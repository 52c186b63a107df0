/* Asking whether a file has a writer must survive one that comes at that very moment. */
#include "core/hash/writers.h"

#include <fcntl.h>
#include <sys/wait.h>

#define OPENINGS 20000

static void a_writer_that_breaks_the_lease_does_no_harm(void)
{
    g_autofree char *path = NULL;
    close(g_file_open_tmp("merlinfs-XXXXXX", &path, NULL));
    g_auto(Fd) fd = open(path, O_RDONLY);
    pid_t writer = fork();
    if (!writer) {
        for (int count = 0; count < OPENINGS; count++)
            close(open(path, O_WRONLY));
        _exit(0);
    }
    while (!waitpid(writer, NULL, WNOHANG))
        writers_check(fd);
    g_assert_cmpint(writers_check(fd), !=, WRITES_ARE_ONGOING);
    g_assert_cmpint(fcntl(fd, F_GETLEASE), ==, F_UNLCK);
    unlink(path);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/writers/lease", a_writer_that_breaks_the_lease_does_no_harm);
    return g_test_run();
}
