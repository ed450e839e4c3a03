/* Finds the return instructions at which a function's calls end. */
#ifndef MEMTRACE_PROBE_EXITS_H
#define MEMTRACE_PROBE_EXITS_H

#include "code.h"

/* The probed functions that take a call over when it jumps to them, as the keys of two tables. */
struct takeovers {
    const struct table *addresses; /* in this file */
    const struct table *names;     /* in the process */
    /* Not probed: the addresses to which a tail jump through a pointer is known to lead. */
    const struct table *handlers;
    /* Not probed, and may be NULL: the function's cold parts, to which a jump table can lead. */
    const struct table *parts;
};

/* A return instruction, or a tail jump whose result is known. */
struct exit_point {
    uint64_t address;
    uint8_t result; /* the register that holds it */
    bool stepped;
};

struct exits {
    ARRAY(struct exit_point) returns;
    ARRAY(const struct function *) functions; /* that some path runs through */
    size_t visited;                           /* instructions */
    bool taken_over;                          /* some path ends in another probed function */
    const char *gap; /* why some path could not be followed, or NULL; static */
};

struct exits exits_find(struct code *code, uint64_t entry, const struct takeovers *takeovers);
void exits_free(struct exits *exits);

#endif
