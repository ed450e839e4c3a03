#include "base/descriptors.h"

#include <sys/resource.h>
#include <unistd.h>

void descriptors_close(struct descriptors *descriptors)
{
    array_each (fd, &descriptors->list)
        close(*fd);
    array_free(&descriptors->list);
}

void descriptors_raise_limit(void)
{
    struct rlimit limit;

    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}
