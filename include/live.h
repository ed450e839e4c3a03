/* What shows a run while it is being recorded, or passes it on. */
#ifndef MEMTRACE_LIVE_H
#define MEMTRACE_LIVE_H

#include "capture.h"
#include "recorder.h"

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
    /* The ledger has just taken the epoch, and is locked. A failure ends the run. */
    int (*add)(struct watcher *watcher, const struct ledger *ledger, const struct epoch *epoch,
               struct error *error);
    /* Also if it was never started. The probes are out, and the ledger is still there. */
    void (*close)(struct watcher *watcher);
};

#endif
