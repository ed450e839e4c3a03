/* Views: the ways to put a figure on each stack. */
#pragma once

enum view {
    VIEW_LIVE,
    VIEW_ALLOC,
    VIEW_PEAK,
    VIEW_TEMPORARY,
    VIEW_LEAKS,
    VIEW_FREED,
    VIEW_CHURN,
    VIEW_CHURN_ALLOC,
    VIEW_CPU,
    VIEW_WALL,
    VIEW_FAULTS,
    VIEW_MMAP,
    VIEW_COUNT
};

enum weight {
    WEIGHT_ACTUAL,
    WEIGHT_REQUESTED,
    WEIGHT_BLOCKS, /* "count" */
    WEIGHT_COUNT
};

/* Names on the command line. */
const char *view_name(enum view view);
const char *weight_name(enum weight weight);
