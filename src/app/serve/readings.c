#include "app/serve/readings.h"
#include "base/threads.h"

#include <sys/param.h>
#include <time.h>

/* Requests end at most one epoch a second, after a few at once: a scraper needs three together. */
#define CUT_EVERY_NS NS_PER_S
#define CUTS_AT_ONCE 4
/* Each of a profile's two edges may wait for a cut, and Parca gives up 3 s after the second. */
#define PATIENCE_NS (2800 * NS_PER_MS)
#define LOOK_EVERY_NS (100 * NS_PER_MS)
/* The start of the recording reaches us by way of the wall clock. */
#define CLOCK_SLACK_NS NS_PER_MS

enum stage {
    STAGE_BEFORE,
    STAGE_WITHIN,
    STAGE_DONE
};

struct waiter {
    struct stretch stretch;
    uint64_t length_ns;
    enum stage stage;
    uint64_t due_ns; /* the stage ends with the first epoch that ends at this time or later */
};

void readings_init(struct readings *readings)
{
    *readings = (struct readings){.turn = PTHREAD_MUTEX_INITIALIZER,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER};
}

void readings_start(struct readings *readings, const struct live *live)
{
    struct timespec wall;

    clock_gettime(CLOCK_REALTIME, &wall);
    uint64_t unix_ns = (uint64_t)wall.tv_sec * NS_PER_S + (uint64_t)wall.tv_nsec;
    readings->live = *live;
    readings->start_ns = clock_now_ns() - (MAX(unix_ns, live->start_unix_ns) - live->start_unix_ns);
}

static void advance(struct waiter *waiter, const struct aggregator *aggregator,
                    const struct epoch *epoch, uint64_t end_ns)
{
    if (waiter->stage == STAGE_WITHIN)
        stretch_add_epoch(&waiter->stretch, aggregator, epoch);
    if (waiter->stage == STAGE_DONE || end_ns + CLOCK_SLACK_NS < waiter->due_ns)
        return;
    if (waiter->length_ns)
        stretch_add_live(&waiter->stretch, aggregator, waiter->stage == STAGE_BEFORE ? -1 : 1);
    waiter->stage = waiter->stage == STAGE_BEFORE && waiter->length_ns ? STAGE_WITHIN : STAGE_DONE;
    waiter->due_ns = end_ns + waiter->length_ns;
}

void readings_add(struct readings *readings, const struct aggregator *aggregator,
                  const struct epoch *epoch)
{
    pthread_mutex_lock(&readings->lock);
    array_each (waiter, &readings->waiters)
        advance(*waiter, aggregator, epoch, readings->start_ns + epoch->end_ns);
    pthread_cond_broadcast(&readings->changed);
    pthread_mutex_unlock(&readings->lock);
}

void readings_end(struct readings *readings)
{
    pthread_mutex_lock(&readings->lock);
    readings->ended = true;
    pthread_cond_broadcast(&readings->changed);
    pthread_mutex_unlock(&readings->lock);
}

void readings_free(struct readings *readings)
{
    array_free(&readings->waiters);
}

/* A mutex is not fair: without the rest, a crowd of requests could keep the next epoch out. */
const struct aggregator *readings_lock(struct readings *readings)
{
    pthread_mutex_lock(&readings->turn);

    struct timespec until = {(time_t)(readings->rested_ns / NS_PER_S),
                             (long)(readings->rested_ns % NS_PER_S)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);

    const struct aggregator *aggregator = recorder_lock(readings->live.recorder);
    readings->rested_ns = clock_now_ns();
    return aggregator;
}

void readings_unlock(struct readings *readings)
{
    uint64_t now = clock_now_ns();

    readings->rested_ns = now + (now - readings->rested_ns);
    recorder_unlock(readings->live.recorder);
    pthread_mutex_unlock(&readings->turn);
}

/* One cut serves all who are due. Gives the time to come back. */
static uint64_t ask_for_cut(struct readings *readings, uint64_t due_ns, uint64_t now)
{
    uint64_t credit = (CUTS_AT_ONCE - 1) * CUT_EVERY_NS;
    uint64_t wanted = readings->cut_ns < due_ns ? due_ns : readings->cut_ns + CUT_EVERY_NS;
    uint64_t allowed = MAX(readings->paid_ns, credit) - credit;

    if (now < MAX(wanted, allowed))
        return MAX(wanted, allowed);
    capture_cut(readings->live.capture);
    readings->cut_ns = now;
    readings->paid_ns = MAX(readings->paid_ns, now) + CUT_EVERY_NS;
    return now + CUT_EVERY_NS;
}

/* Whether there is a stretch to show. A run that ends cuts it short, and its duration says so. */
static bool await_epochs(struct readings *readings, const struct request *request,
                         struct waiter *waiter)
{
    uint64_t now = waiter->due_ns, deadline = now + waiter->length_ns + PATIENCE_NS;

    pthread_mutex_lock(&readings->lock);
    *array_add(&readings->waiters) = waiter;
    while (waiter->stage != STAGE_DONE && !readings->ended && (now = clock_now_ns()) < deadline &&
           !request_is_abandoned(request)) {
        uint64_t next = ask_for_cut(readings, waiter->due_ns, now);

        thread_wait_until(&readings->changed, &readings->lock, MIN(next, now + LOOK_EVERY_NS));
    }
    array_each (place, &readings->waiters)
        if (*place == waiter)
            *place = readings->waiters.items[--readings->waiters.count];

    bool has_stretch =
        waiter->stage == STAGE_DONE || (readings->ended && waiter->stretch.has_epochs);
    pthread_mutex_unlock(&readings->lock);
    return has_stretch;
}

bool readings_profile(struct readings *readings, const struct request *request, enum view view,
                      unsigned seconds, struct pprof_bytes *out)
{
    struct waiter waiter = {
        .stretch = stretch_new(view), .length_ns = seconds * NS_PER_S, .due_ns = clock_now_ns()};

    /* The heap of a moment ago is still an answer: the profile carries its time. */
    bool ready = await_epochs(readings, request, &waiter) || !seconds;
    if (ready) {
        const struct aggregator *aggregator = readings_lock(readings);

        if (!seconds)
            stretch_add_run(&waiter.stretch, aggregator);
        else if (waiter.stage == STAGE_WITHIN)
            stretch_add_live(&waiter.stretch, aggregator, 1);
        *out = stretch_encode(&waiter.stretch, aggregator, readings->live.start_unix_ns);
        readings_unlock(readings);
        bytes_gzip(out);
    }
    stretch_clear(&waiter.stretch);
    return ready;
}
