/* Reads a BPF ring. libbpf maps all of a ring twice over, and the kernel counts each of those pages
 * in our RSS and OOM score. This maps only the part that is being read. */
#pragma once

#include "base/base.h"

struct ring {
    int fd;
    size_t size;
    /* A result other than 0 ends the reading after that record. */
    int (*take)(void *context, void *record, size_t size);
    void *context;
    uint64_t *consumed;
    uint64_t *produced;
    char *view;          /* or NULL */
    uint64_t view_start; /* as a position, which never wraps */
    size_t view_size;
};

/* Returns 0 or a negative errno. The descriptor is borrowed. Close the ring in either case. */
int ring_open(struct ring *ring, int fd, int (*take)(void *context, void *record, size_t size),
              void *context);
void ring_close(struct ring *ring);
/* Hands over each record, up to one that is still being written. `take` must not read this ring. */
void ring_read(struct ring *ring);
