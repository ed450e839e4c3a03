/* Prints the MIB that jemalloc itself gives each name. */
#include <jemalloc/jemalloc.h>
#include <stdio.h>

int main(int count, char **names)
{
    for (int i = 1; i < count; i++) {
        size_t mib[8], length = 8;

        if (mallctlnametomib(names[i], mib, &length))
            return 1;
        printf("%s", names[i]);
        for (size_t part = 0; part < length; part++)
            printf(" %zu", mib[part]);
        printf("\n");
    }
    return 0;
}
