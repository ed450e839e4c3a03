/* Gives the view models of a run or of a recording, and keeps them until they are out of date. */
#pragma once

#include "app/session/watcher.h"
#include "app/top/view_model.h"

#include <pthread.h>
#include <stdatomic.h>

struct listed_snapshot {
    uint32_t number;
    char *words; /* why it was taken, and its label */
};

struct data_source {
    struct selection selection;              /* its snapshot is the one that is shown */
    struct view_model models[VIEW_COUNT][2]; /* by view, and by whether they are of one interval */
    struct diagnosis diagnosis;              /* as old as the view models */

    /* Of a recording: */
    const char *path; /* NULL for a run */
    bool finished;
    bool knows_snapshots;
    ARRAY(struct listed_snapshot) snapshots;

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
    uint64_t backoff_until_ns;
};

/* `path` is NULL for a run. A recording is read here, and its selection's view is settled. The
 * caller closes it whatever the result. */
int data_source_open(struct data_source *source, const char *path,
                     const struct selection *selection, struct error *error);
void data_source_close(struct data_source *source);

/* Drops a run's view models if there are newer figures and it is time to show them. */
bool data_source_advance(struct data_source *source);
/* Whether `data_source_view_model` will have to read the recording. */
bool data_source_must_read(const struct data_source *source, enum view view);
/* It is not `taken` before a run's first epoch. It holds until the next call of the above or the
 * next two. */
const struct view_model *data_source_view_model(struct data_source *source, enum view view,
                                                bool of_interval);
/* A pause copies every view, so that all show one moment. */
void data_source_pause(struct data_source *source, bool paused);
/* Moves to a recording's previous or next snapshot. Its end comes after the last. False if there
 * is none that way. */
bool data_source_step(struct data_source *source, int direction);
/* Of the snapshot that is shown, or "". */
const char *data_source_snapshot_words(const struct data_source *source);

/* Runs `call` on the capture. False if the run has ended. */
bool data_source_ask(struct data_source *source, void (*call)(struct capture *capture));
void data_source_end(struct data_source *source);
