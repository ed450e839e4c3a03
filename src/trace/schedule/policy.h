/* What the scheduler asks of a policy, which says who gets windows and whose budget pays for them.
 */
#pragma once

#include "trace/estimate/budget.h"
#include "trace/schedule/window.h"

/* A series of windows under one budget. It is the first member of its policy's own state. */
struct schedule {
    const struct window_policy *policy;
    struct windows *windows;
    struct budget *budget;
    uint64_t due_ns; /* of the next window */
};

struct window_policy {
    /* Comes in each step, after the window has been closed if it was over. `slowdown` is then what
     * window_close gave. */
    void (*account)(struct schedule *schedule, bool has_closed, double slowdown);
    /* Opens the next window. Returns false if there is no process for it. */
    bool (*open)(struct schedule *schedule);
    /* Sets `due_ns`, after a window or when one that was due has not been opened. */
    void (*postpone)(struct schedule *schedule, bool has_closed);
};
