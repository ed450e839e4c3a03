/* Loaded where plugin.c was, with other names and other frame sizes. */
#include <stdlib.h>

#include "../site.h"

SITE void *successor_work(void)
{
    volatile size_t sizes[40] = {2003};

    return malloc(sizes[0]);
}

void *plugin_entry(void)
{
    return successor_work();
}
