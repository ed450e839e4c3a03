/* Takes closed epochs, names their stacks, stores them and writes each interval's reports. */
#pragma once

#include "analysis/report_input.h"

/* All that they point to must outlive the recorder. */
struct recorder_options {
    const char *recording; /* NULL for none */
    bool force;            /* replace an existing recording */
    const char *json;      /* NULL for none; "-" for stdout; %p gives a file per process */
    const char *csv;       /* likewise */
    const char *flame_dir; /* NULL for none */
    FILE *reports;         /* NULL for none */
    unsigned top;          /* stacks per report, 0 for all */
    bool short_reports;    /* they are cut to about a screen */
    bool interpreter_frames;
    uint64_t interval_ns;
    uint64_t keep_ns;                        /* how much history to keep; 0 for all */
    const char *command_line;                /* memtrace's own */
    const struct debug_search *debug_search; /* or NULL */
    const struct suppressions *suppressions; /* likewise */
};

struct recorder;

/* Creates the outputs, so that a bad path fails before anything is traced. */
int recorder_open(const struct recorder_options *options, struct recorder **out,
                  struct error *error);
/* Sets the recording's start, in nanoseconds since 1970. Comes before the first epoch. */
int recorder_start(struct recorder *recorder, uint64_t unix_ns, struct error *error);
/* Hold the lock if other threads use it. After a failure the outputs stay readable, and only
 * `recorder_close` may follow. */
int recorder_add(struct recorder *recorder, struct epoch *epoch, struct error *error);
/* Keeps the aggregator and its catalog as they are, for any thread, until the unlock. The next
 * epoch waits meanwhile. */
const struct aggregator *recorder_lock(struct recorder *recorder);
void recorder_unlock(struct recorder *recorder);
/* Prints the summary and marks the recording as finished. */
int recorder_finish(struct recorder *recorder, struct error *error);
/* Only marks it, for a caller that prints a report of its own. */
int recorder_finish_quietly(struct recorder *recorder, struct error *error);
/* Removes the outputs that it created if it was never started. */
void recorder_close(struct recorder *recorder);
