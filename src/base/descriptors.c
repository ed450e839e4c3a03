#include "base/descriptors.h"

#include <unistd.h>

void descriptors_close(struct descriptors *descriptors)
{
    array_each (fd, &descriptors->list)
        close(*fd);
    array_free(&descriptors->list);
}
