/* Finds the paths of a function's calls, and the instructions by which they leave. */
#pragma once

#include "binary/code/code.h"

/* The probed functions that take a call over when it jumps to them, as the keys of two tables. */
struct takeovers {
    const struct table *addresses; /* in this file */
    const struct table *names;     /* in the process */
    /* Not probed: the addresses to which a tail jump through a pointer is known to lead. */
    const struct table *handlers;
    /* Not probed, and may be NULL: the function's cold parts, to which a jump table can lead. */
    const struct table *parts;
    /* The function is an allocator's, so it is followed also where it has no unwind data. */
    bool is_known_code;
};

/* A return instruction, or a tail jump whose result is known. For a return that cannot be probed,
 * it is the instruction before that. */
struct exit_point {
    uint64_t address;
    uint8_t result; /* the register that holds it, or NO_REGISTER if it is yet to be made */
    bool stepped;
    int32_t frame_bytes; /* that the function still has of the stack */
};

#define UNPROBED_RETURN "the kernel cannot probe one of its returns"

/* An instruction that a call can reach. */
struct reached {
    const struct instruction *instruction; /* NULL where a path was given up */
    bool runs_on;                          /* to the next instruction, which is reached too */
    bool jumps;                            /* straight to its target, likewise */
    bool is_start;                         /* a path can arrive here in some other way */
    bool before_call; /* some path from the entry gets here without making a call */
};

struct exits {
    ARRAY(struct exit_point) returns;
    ARRAY(const struct decoded_function *) functions; /* that some path runs through */
    ARRAY(const struct instruction *) restarts;       /* jumps back to the entry */
    struct table reached;                             /* of struct reached, by address */
    ARRAY(struct instruction *) loose;                /* those that are in no function */
    bool taken_over; /* some path ends in another probed function */
    const char *gap; /* why some path could not be followed, or NULL; static */
    /* What the gap consists of: */
    struct table foreign_names; /* of functions in other files, as keys */
    bool jumps_by_pointer;
    bool has_unread_code;
};

struct exits exits_find(struct code *code, uint64_t entry, const struct takeovers *takeovers);
/* Takes a step from `*steps_left` for each instruction that it looks at. If none is left
 * afterwards, the search was cut short and its result can only be freed. */
struct exits exits_find_within(struct code *code, uint64_t entry, const struct takeovers *takeovers,
                               size_t *steps_left);
void exits_free(struct exits *exits);
