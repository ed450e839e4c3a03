/* The ways to trace the heap, and what each of them can do. */
#pragma once

#include <stdbool.h>

/* An epoch is never HEAP_AUTO: that is exact or windowed in each. */
enum heap_mode {
    HEAP_OFF,
    HEAP_EXACT,
    HEAP_SAMPLED,
    HEAP_WINDOWED,
    HEAP_AUTO,
    HEAP_MODE_COUNT
};

enum heap_trait {
    MODE_TRACES_HEAP = 1 << 0,
    /* The kernel counts every call, so the figures are exact. */
    MODE_COUNTS_CALLS = 1 << 1,
    /* It records one block for so many bytes. */
    MODE_SAMPLES_BYTES = 1 << 2,
    /* The probes are in only now and then. The live heap is a list of survivors and no running sum,
     * and neither the peak nor the frees are known. */
    MODE_USES_WINDOWS = 1 << 3,
    /* The probes are in all the time, so the free of each recorded block is seen. */
    MODE_PROBES_STAY = 1 << 4,
    MODE_ESTIMATES = 1 << 5,
    MODE_KEEPS_BUDGET = 1 << 6,
    /* It puts each process into one of the other modes, by what that costs. */
    MODE_ADAPTS = 1 << 7,
};

/* As in recordings and on the command line. */
const char *heap_mode_name(enum heap_mode mode);
/* The mode with this name, or -ENOENT. */
int heap_mode_named(const char *name);
/* Whether it has any of these traits. */
bool heap_mode_has(enum heap_mode mode, enum heap_trait traits);

/* A set of modes has a bit for each. */
#define HEAP_MODE_BIT(mode) (1U << (mode))

/* The modes of a set that have any of these traits. */
unsigned heap_modes_with(unsigned modes, enum heap_trait traits);
