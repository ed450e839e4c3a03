/* File descriptors: opening and closing them, and the limit on their number. */
#pragma once

#include "base/base.h"

struct descriptors {
    ARRAY(int) list;
};

/* Gives an O_PATH descriptor, or -1 with errno set. No link leads out of `root_fd`. */
int open_in_root(int root_fd, const char *path, int flags);
void close_if_open(int fd);
/* Leaves an empty list. */
void descriptors_close(struct descriptors *descriptors);
/* As far as it can be raised. Without multi links, each probe in each process takes some. */
void descriptors_raise_limit(void);
