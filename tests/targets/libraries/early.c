/* Linked into a program, so the dynamic loader runs its constructor before the program's entry. */
#include <stdlib.h>

#include "../site.h"

static void *volatile block;

__attribute__((constructor)) SITE void early_constructor(void)
{
    block = malloc(1003);
}
