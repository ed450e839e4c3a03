#include "app/serve/live_reader.h"
#include "base/threads.h"

#include <sys/param.h>
#include <time.h>

/* Requests end at most one epoch a second, after a few at once: a scraper needs three together. */
#define CUT_EVERY_NS NS_PER_S
#define CUTS_AT_ONCE 4
/* Each of a profile's two edges may wait for a cut, and Parca gives up 3 s after the second. */
#define EPOCH_TIMEOUT_NS (2800 * NS_PER_MS)
#define POLL_EVERY_NS (100 * NS_PER_MS)
/* The start of the recording reaches us by way of the wall clock. */
#define CLOCK_SLACK_NS NS_PER_MS

enum stage {
    STAGE_BEFORE,
    STAGE_WITHIN,
    STAGE_DONE
};

struct waiter {
    struct pprof_builder builder;
    uint64_t length_ns;
    enum stage stage;
    uint64_t due_ns; /* the stage ends with the first epoch that ends at this time or later */
};

void live_reader_init(struct live_reader *reader)
{
    *reader = (struct live_reader){.access = PTHREAD_MUTEX_INITIALIZER,
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .changed = PTHREAD_COND_INITIALIZER};
}

void live_reader_start(struct live_reader *reader, const struct live *live)
{
    uint64_t unix_ns = clock_unix_ns();

    reader->live = *live;
    reader->start_ns = clock_now_ns() - (MAX(unix_ns, live->start_unix_ns) - live->start_unix_ns);
}

static void advance(struct waiter *waiter, const struct aggregator *aggregator,
                    const struct epoch *epoch, uint64_t end_ns)
{
    if (waiter->stage == STAGE_WITHIN)
        pprof_builder_add_epoch(&waiter->builder, aggregator, epoch);
    if (waiter->stage == STAGE_DONE || end_ns + CLOCK_SLACK_NS < waiter->due_ns)
        return;
    if (waiter->length_ns)
        pprof_builder_add_live(&waiter->builder, aggregator,
                               waiter->stage == STAGE_BEFORE ? -1 : 1);
    waiter->stage = waiter->stage == STAGE_BEFORE && waiter->length_ns ? STAGE_WITHIN : STAGE_DONE;
    waiter->due_ns = end_ns + waiter->length_ns;
}

void live_reader_add(struct live_reader *reader, const struct aggregator *aggregator,
                     const struct epoch *epoch)
{
    pthread_mutex_lock(&reader->lock);
    array_each (waiter, &reader->waiters)
        advance(*waiter, aggregator, epoch, reader->start_ns + epoch->end_ns);
    pthread_cond_broadcast(&reader->changed);
    pthread_mutex_unlock(&reader->lock);
}

void live_reader_end(struct live_reader *reader)
{
    pthread_mutex_lock(&reader->lock);
    reader->ended = true;
    pthread_cond_broadcast(&reader->changed);
    pthread_mutex_unlock(&reader->lock);
}

void live_reader_free(struct live_reader *reader)
{
    array_free(&reader->waiters);
}

/* A mutex is not fair: without the backoff, a crowd of requests could keep the next epoch out. */
const struct aggregator *live_reader_lock(struct live_reader *reader)
{
    pthread_mutex_lock(&reader->access);

    struct timespec until = {(time_t)(reader->backoff_until_ns / NS_PER_S),
                             (long)(reader->backoff_until_ns % NS_PER_S)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);

    const struct aggregator *aggregator = recorder_lock(reader->live.recorder);
    reader->backoff_until_ns = clock_now_ns();
    return aggregator;
}

void live_reader_unlock(struct live_reader *reader)
{
    uint64_t now = clock_now_ns();

    reader->backoff_until_ns = now + (now - reader->backoff_until_ns);
    recorder_unlock(reader->live.recorder);
    pthread_mutex_unlock(&reader->access);
}

/* One cut serves all who are due. Gives the time to come back. */
static uint64_t ask_for_cut(struct live_reader *reader, uint64_t due_ns, uint64_t now)
{
    uint64_t credit = (CUTS_AT_ONCE - 1) * CUT_EVERY_NS;
    uint64_t wanted = reader->cut_ns < due_ns ? due_ns : reader->cut_ns + CUT_EVERY_NS;
    uint64_t allowed = MAX(reader->allowance_used_ns, credit) - credit;

    if (now < MAX(wanted, allowed))
        return MAX(wanted, allowed);
    capture_cut(reader->live.capture);
    reader->cut_ns = now;
    reader->allowance_used_ns = MAX(reader->allowance_used_ns, now) + CUT_EVERY_NS;
    return now + CUT_EVERY_NS;
}

/* Whether there is a profile to show. A run that ends cuts it short, and its duration says so. */
static bool await_epochs(struct live_reader *reader, const struct http_request *request,
                         struct waiter *waiter)
{
    uint64_t now = waiter->due_ns, deadline = now + waiter->length_ns + EPOCH_TIMEOUT_NS;

    pthread_mutex_lock(&reader->lock);
    *array_add(&reader->waiters) = waiter;
    while (waiter->stage != STAGE_DONE && !reader->ended && (now = clock_now_ns()) < deadline &&
           !http_request_is_abandoned(request)) {
        uint64_t next = ask_for_cut(reader, waiter->due_ns, now);

        thread_wait_until(&reader->changed, &reader->lock, MIN(next, now + POLL_EVERY_NS));
    }
    array_each (place, &reader->waiters)
        if (*place == waiter)
            *place = reader->waiters.items[--reader->waiters.count];

    bool has_profile = waiter->stage == STAGE_DONE || (reader->ended && waiter->builder.has_epochs);
    pthread_mutex_unlock(&reader->lock);
    return has_profile;
}

bool live_reader_profile(struct live_reader *reader, const struct http_request *request,
                         enum view view, unsigned seconds, struct pprof_bytes *out)
{
    struct waiter waiter = {.builder = pprof_builder_new(view),
                            .length_ns = seconds * NS_PER_S,
                            .due_ns = clock_now_ns()};

    /* The heap of a moment ago is still an answer: the profile carries its time. */
    bool ready = await_epochs(reader, request, &waiter) || !seconds;
    if (ready) {
        const struct aggregator *aggregator = live_reader_lock(reader);

        if (!seconds)
            pprof_builder_add_run(&waiter.builder, aggregator);
        else if (waiter.stage == STAGE_WITHIN)
            pprof_builder_add_live(&waiter.builder, aggregator, 1);
        *out = pprof_builder_encode(&waiter.builder, aggregator, reader->live.start_unix_ns);
        live_reader_unlock(reader);
        bytes_gzip(out);
    }
    pprof_builder_clear(&waiter.builder);
    return ready;
}

bool live_reader_scan_profile(struct live_reader *reader, enum view view, struct pprof_bytes *out)
{
    const struct aggregator *aggregator = live_reader_lock(reader);
    bool ready = aggregator_has_view(aggregator, view, false, NULL);

    if (ready)
        *out = pprof_builder_encode_scans(aggregator, view, reader->live.suppressions,
                                          reader->live.start_unix_ns);
    live_reader_unlock(reader);
    if (ready)
        bytes_gzip(out);
    return ready;
}
