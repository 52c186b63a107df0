/* A compiler that takes no time, to measure all that is around one: INPUT -o OUTPUT [FLAG...]. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 4 || access(argv[1], R_OK) != 0 || strcmp(argv[2], "-o") != 0)
        return 1;
    int output = open(argv[3], O_WRONLY | O_CREAT | O_TRUNC, 0666);
    return write(output, argv[1], strlen(argv[1])) < 0;
}
