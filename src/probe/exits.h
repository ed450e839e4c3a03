/* Finds the return instructions at which a function's calls end. */
#ifndef MEMTRACE_PROBE_EXITS_H
#define MEMTRACE_PROBE_EXITS_H

#include "code.h"

/* The probed functions that take a call over when it jumps to them, as the keys of two tables. */
struct takeovers {
    const struct table *addresses; /* in this file */
    const struct table *names;     /* in the process */
};

struct exits {
    ARRAY(uint64_t) returns; /* each is certainly the start of a return instruction */
    bool taken_over;         /* some path ends in another probed function */
    const char *gap;         /* why some path could not be followed, or NULL; static */
};

/* The caller frees `returns`. */
struct exits exits_find(struct code *code, uint64_t entry, const struct takeovers *takeovers);

#endif
