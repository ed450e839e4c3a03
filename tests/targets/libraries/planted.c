/* Loses blocks as the program starts. Half of them are pointed to only by the other half. */
#include <stdlib.h>
#include <string.h>

#include "../planted.h"
#include "../site.h"

SITE void lose_pair(void)
{
    void **first = calloc(1, PLANTED_BYTES);

    if (first)
        *first = calloc(1, PLANTED_BYTES);
}

/* The addresses would otherwise stay in the stack that the program's own frames are to cover. */
SITE void wipe_stack(void)
{
    char below[16384];

    explicit_bzero(below, sizeof(below));
}

__attribute__((constructor)) SITE void plant_leak(void)
{
    for (int i = 0; i < PLANTED_BLOCKS / 2; i++)
        lose_pair();
    wipe_stack();
}
