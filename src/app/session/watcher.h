/* What shows a run while it is being recorded, or passes it on. */
#pragma once

#include "app/session/recorder.h"
#include "trace/capture/capture.h"

/* A run that has started. Any thread may use it, until the watcher is closed. */
struct live {
    struct recorder *recorder; /* for `recorder_lock` */
    struct capture *capture;   /* for `capture_stop`, `capture_cut` and `capture_snapshot` */
    const char *recording;     /* its path, or NULL */
    uint64_t start_unix_ns;
    uint64_t interval_ns;
    const struct suppressions *suppressions; /* or NULL */
};

/* The first member of a watcher's own state. All of these run on the main thread. */
struct watcher {
    int (*start)(struct watcher *watcher, const struct live *live, struct error *error);
    /* The aggregator has just taken the epoch, and is locked. A failure ends the run. */
    int (*add)(struct watcher *watcher, const struct aggregator *aggregator,
               const struct epoch *epoch, struct error *error);
    /* Also if it was never started. The probes are out, and the aggregator is still there. */
    void (*close)(struct watcher *watcher);
};
