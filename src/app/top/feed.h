/* Gives the sheets of a run or of a recording, and keeps them until they are out of date. */
#pragma once

#include "app/session/live.h"
#include "app/top/view_model.h"

#include <pthread.h>
#include <stdatomic.h>

struct feed_snapshot {
    uint32_t number;
    char *words; /* why it was taken, and its label */
};

struct feed {
    struct selection selection;         /* its snapshot is the one that is shown */
    struct sheet sheets[VIEW_COUNT][2]; /* by view, and by whether they are recent */

    /* Of a recording: */
    const char *path; /* NULL for a run */
    bool finished;
    bool knows_snapshots;
    ARRAY(struct feed_snapshot) snapshots;

    /* Of a run. The thread that records writes the first three, under the lock or atomically. */
    struct live live;
    atomic_uint epochs;
    atomic_uint snapshot; /* the latest */
    atomic_bool ended;
    pthread_mutex_t lock; /* keeps the capture from being closed */
    regex_t focus;
    bool has_focus;
    bool paused;
    unsigned epochs_shown;
    uint64_t rests_until_ns;
};

/* `path` is NULL for a run. A recording is read here, and its selection's view is settled. The
 * caller closes it whatever the result. */
int feed_open(struct feed *feed, const char *path, const struct selection *selection,
              struct error *error);
void feed_close(struct feed *feed);

/* Drops a run's sheets if there are newer figures and it is time to show them. */
bool feed_advance(struct feed *feed);
/* Whether `feed_sheet` will have to read the recording. */
bool feed_must_read(const struct feed *feed, enum view view);
/* It is not `taken` before a run's first epoch. It holds until the next call of the above or the
 * next two. */
const struct sheet *feed_sheet(struct feed *feed, enum view view, bool recent);
/* A pause copies every view, so that all show one moment. */
void feed_pause(struct feed *feed, bool paused);
/* Moves to a recording's previous or next snapshot. Its end comes after the last. False if there
 * is none that way. */
bool feed_step(struct feed *feed, int direction);
/* Of the snapshot that is shown, or "". */
const char *feed_snapshot_words(const struct feed *feed);

/* Runs `request` on the capture. False if the run has ended. */
bool feed_ask(struct feed *feed, void (*request)(struct capture *capture));
void feed_end(struct feed *feed);
