#include "base/descriptors.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

int open_in_root(int root_fd, const char *path, int flags)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC | flags,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};

    return (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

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
