/* All that the scheduler knows of a policy, which says who gets windows and whose budget pays. */
#pragma once

#include "trace/schedule/window.h"

/* It is the first member of a policy's own state, and `free` frees both. */
struct window_policy {
    /* These do the work of the scheduler's functions of the same names. */
    uint64_t (*tick)(struct window_policy *policy);
    void (*before_cut)(struct window_policy *policy);
    void (*after_cut)(struct window_policy *policy); /* may be NULL */
    struct windows *windows;
};

/* Named processes and their children each have a budget and a series of windows of their own. */
struct window_policy *per_process_new(struct windows *windows);
/* A whole machine's processes take turns at windows, under one budget. */
struct window_policy *round_robin_new(struct windows *windows);
