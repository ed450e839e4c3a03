/* Loaded with dlopen. */
#include <stdlib.h>

#include "../site.h"

static void *volatile block;

__attribute__((constructor)) SITE void plugin_constructor(void)
{
    block = malloc(2001);
}

SITE void *plugin_work(void)
{
    return malloc(2002);
}

void *plugin_entry(void)
{
    return plugin_work();
}
