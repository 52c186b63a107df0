/* Stands in for iree-benchmark-module on RISC-V Linux. Its timing is the size of the module, which
 * shows that the right file reached the guest. A module that begins with `!` fails. */
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strncmp(argv[i], "--module=", strlen("--module=")) != 0)
            continue;
        FILE *module = fopen(strchr(argv[i], '=') + 1, "r");
        if (!module || getc(module) == '!' || fseek(module, 0, SEEK_END) != 0)
            return puts("NOT_FOUND; cannot load the module") > 0 ? 3 : 4;
        printf("BM_main/process_time/real_time %ld ns 1 ns 10\n[ 1.5] random: crng init done\n"
               "BM_main/process_time/real_time_mean 1 ns 1 ns 1\n",
               ftell(module));
        return fclose(module);
    }
    return 2;
}
