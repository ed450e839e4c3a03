#include "app/serve/push_queue.h"
#include "app/serve/destination.h"
#include "base/threads.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LONGEST_PAUSE_NS (30 * NS_PER_S)
#define TIME_AT_EXIT_NS (3 * NS_PER_S) /* and again after each profile that arrives */
#define LONGEST_EXIT_NS (30 * NS_PER_S)
/* After so many, the oldest profile lets the others pass. */
#define FAILURES_IN_ORDER 4
#define MOST_REJECTIONS 10
/* Status 500 can be the profile's own fault, and it must not hold up the rest for ever. */
#define MOST_SERVER_ERRORS 5
#define NEVER UINT64_MAX
#define FATE_OPEN FATE_COUNT /* it is tried again */

struct parcel {
    struct parcel *next;
    char *url;
    struct pprof_bytes body;
    uint64_t number; /* in the order of the queue */
    unsigned failures;
    unsigned server_errors;
    unsigned rejections;  /* failures that were its own fault */
    uint64_t sent_before; /* how many others, at its latest failure */
    uint64_t pause_ns;    /* its own, once it has been rejected */
    uint64_t retry_ns;
};

struct courier {
    char *endpoint;
    struct courier_limits limits;
    struct poster *poster;
    pthread_t thread;
    _Atomic uint64_t stop_ns;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    struct parcel *first; /* the oldest */
    struct parcel *last;
    uint64_t added;
    uint64_t closed_ns;
    struct deliveries deliveries;
    bool dropping; /* it was said, and the queue has not been empty since */
    uint64_t pause_ns;
    uint64_t retry_ns;
    uint64_t random;
};

static size_t parcel_bytes(const struct parcel *parcel)
{
    return sizeof(*parcel) + strlen(parcel->url) + parcel->body.list.count;
}

static struct parcel *take(struct courier *courier, struct parcel *parcel)
{
    struct parcel **link = &courier->first, *before = NULL;

    for (; *link != parcel; link = &before->next)
        before = *link;
    *link = parcel->next;
    if (courier->last == parcel)
        courier->last = before;
    return parcel;
}

static void settle(struct courier *courier, struct parcel *parcel, enum fate fate)
{
    courier->deliveries.by_fate[fate]++;
    courier->deliveries.waiting--;
    courier->deliveries.waiting_bytes -= parcel_bytes(parcel);
    array_free(&parcel->body.list);
    free(parcel->url);
    free(parcel);
}

static void put_back(struct courier *courier, struct parcel *parcel)
{
    struct parcel **link = &courier->first;

    while (*link && (*link)->number < parcel->number)
        link = &(*link)->next;
    parcel->next = *link;
    *link = parcel;
    if (!parcel->next)
        courier->last = parcel;
}

void courier_add(struct courier *courier, char *query, struct pprof_bytes body)
{
    struct parcel *parcel = memory_new(1, sizeof(*parcel));

    *parcel = (struct parcel){.url = text_format("%s?%s", courier->endpoint, query), .body = body};
    array_unshare(&parcel->body.list); /* so that it takes no more than is counted */
    array_free(&body.list);
    free(query);

    pthread_mutex_lock(&courier->lock);
    bool was_dropping = courier->dropping;
    parcel->number = courier->added++;
    courier->deliveries.waiting++;
    courier->deliveries.waiting_bytes += parcel_bytes(parcel);
    while (courier->first && courier->deliveries.waiting_bytes > courier->limits.bytes) {
        settle(courier, take(courier, courier->first), FATE_DROPPED);
        courier->dropping = true;
    }
    *(courier->last ? &courier->last->next : &courier->first) = parcel;
    courier->last = parcel;

    bool is_news = courier->dropping && !was_dropping;
    pthread_cond_signal(&courier->changed);
    pthread_mutex_unlock(&courier->lock);
    if (is_news)
        notice("the queue of --push is full, so its oldest profiles are dropped");
}

static bool is_success(long status)
{
    return status >= 200 && status < 300;
}

/* Whether the same request may do better later. */
static bool is_passing(long status)
{
    return status < 200 || status == 408 || status == 429 || (status >= 500 && status != 501);
}

static const char *advice(long status)
{
    if (status == 401 || status == 403)
        return "check --push-auth-file and --push-tenant";
    if (status >= 300 && status < 400)
        return "redirects are not followed, so give the final URL";
    return status == 404 || status == 405 ? "check the URL" : "such profiles are left out";
}

/* Doubles the pause, and gives its end. The jitter keeps a fleet from coming back all at once. */
static uint64_t back_off(struct courier *courier, uint64_t *pause_ns)
{
    *pause_ns = MIN(MAX(2 * *pause_ns, courier->limits.first_pause_ns), LONGEST_PAUSE_NS);
    return clock_now_ns() + *pause_ns - random_next(&courier->random) % (*pause_ns / 2);
}

/* No status says whether the fault is the server's or the profile's. It is taken to be the
 * profile's if the server has accepted another since this one last failed. */
static void count_failure(struct courier *courier, struct parcel *parcel, long status)
{
    uint64_t sent = courier->deliveries.by_fate[FATE_SENT];

    parcel->rejections += parcel->failures && sent > parcel->sent_before;
    parcel->sent_before = sent;
    parcel->server_errors += status == 500;
    parcel->failures++;
}

static enum fate fate_of(const struct parcel *parcel, long status)
{
    if (is_success(status))
        return FATE_SENT;
    return is_passing(status) && parcel->server_errors < MOST_SERVER_ERRORS &&
                   parcel->rejections < MOST_REJECTIONS
               ? FATE_OPEN
               : FATE_REFUSED;
}

static void conclude(struct courier *courier, struct parcel *parcel,
                     const struct post_result *result, enum fate fate)
{
    uint64_t now = clock_now_ns();

    courier->deliveries.failing = fate != FATE_SENT;
    courier->deliveries.failed_requests += fate != FATE_SENT;
    if (fate == FATE_OPEN) {
        /* One that the server singles out waits by itself. */
        if (parcel->rejections)
            parcel->retry_ns = back_off(courier, &parcel->pause_ns);
        else
            courier->retry_ns = back_off(courier, &courier->pause_ns);
        courier->retry_ns =
            MAX(courier->retry_ns, now + MIN(result->retry_after_ns, LONGEST_PAUSE_NS));
        put_back(courier, parcel);
        return;
    }
    settle(courier, parcel, fate);
    courier->pause_ns = 0;
    courier->dropping &= courier->first != NULL;
    if (fate == FATE_SENT && courier->stop_ns != NEVER)
        courier->stop_ns = MIN(now + TIME_AT_EXIT_NS, courier->closed_ns + LONGEST_EXIT_NS);
}

/* What has been said. A server may take one kind of profile and refuse the other at each interval,
 * so a refusal is said once for as long as its status stays the same. */
struct news {
    bool outage;
    long refusal;
    bool singles_out; /* some profiles, with this status: that is no outage */
    long singling;
};

static void tell(const struct courier *courier, const struct parcel *parcel,
                 const struct post_result *result, enum fate fate, struct news *said)
{
    long status = result->status;

    if (fate == FATE_OPEN && parcel->rejections) {
        said->singles_out = true;
        said->singling = status;
    }
    /* The parts of a large profile run into a rate limit as a matter of course. */
    if (fate == FATE_OPEN && ((said->singles_out && status == said->singling) ||
                              (status == 429 && parcel->failures < FAILURES_IN_ORDER)))
        return;
    if (fate == FATE_SENT && said->outage)
        notice("pushing to %s works again", courier->endpoint);
    if (fate == FATE_OPEN ? !said->outage : fate == FATE_REFUSED && said->refusal != status)
        notice("cannot push to %s: %s; %s", courier->endpoint, result->words,
               fate == FATE_OPEN ? "will try again" : advice(status));
    said->outage = fate == FATE_OPEN;
    if (fate == FATE_REFUSED)
        said->refusal = status;
}

/* The oldest; or once that keeps failing, the oldest of those that have failed least. Gives NULL
 * if none is due, and then the time at which one will be. */
static struct parcel *choose(const struct courier *courier, uint64_t *due_ns)
{
    unsigned in_order = courier->stop_ns == NEVER ? FAILURES_IN_ORDER : 1;
    uint64_t now = clock_now_ns();
    struct parcel *best = NULL;

    *due_ns = NEVER;
    for (struct parcel *parcel = courier->first; parcel; parcel = parcel->next) {
        uint64_t due = MAX(parcel->retry_ns, courier->retry_ns);

        *due_ns = MIN(*due_ns, due);
        if (due <= now && (!best || parcel->failures < best->failures))
            best = parcel;
        if (best && (!best->failures || (best == courier->first && best->failures < in_order)))
            break;
    }
    return best;
}

static void *deliver(void *context)
{
    struct courier *courier = context;
    struct news said = {.refusal = -1};
    uint64_t due_ns;

    pthread_mutex_lock(&courier->lock);
    while (clock_now_ns() < courier->stop_ns && (courier->first || courier->stop_ns == NEVER)) {
        struct parcel *parcel = choose(courier, &due_ns);

        if (!parcel) {
            thread_wait_until(&courier->changed, &courier->lock, MIN(due_ns, courier->stop_ns));
            continue;
        }
        take(courier, parcel);
        pthread_mutex_unlock(&courier->lock);

        /* Only this thread counts what was sent. */
        struct post_result result = poster_send(courier->poster, parcel->url, &parcel->body);
        if (!is_success(result.status))
            count_failure(courier, parcel, result.status);

        enum fate fate = fate_of(parcel, result.status);
        if (clock_now_ns() < courier->stop_ns)
            tell(courier, parcel, &result, fate, &said);
        pthread_mutex_lock(&courier->lock);
        conclude(courier, parcel, &result, fate);
    }
    pthread_mutex_unlock(&courier->lock);
    return NULL;
}

struct deliveries courier_deliveries(struct courier *courier)
{
    pthread_mutex_lock(&courier->lock);
    struct deliveries deliveries = courier->deliveries;
    pthread_mutex_unlock(&courier->lock);
    return deliveries;
}

static void courier_free(struct courier *courier)
{
    poster_close(courier->poster);
    free(courier->endpoint);
    free(courier);
}

int courier_open(const struct push_options *options, struct courier_limits limits,
                 struct courier **out, struct error *error)
{
    struct courier *courier = memory_new(1, sizeof(*courier));

    *courier = (struct courier){.endpoint = destination_endpoint(options),
                                .limits = limits,
                                .stop_ns = NEVER,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER,
                                .random = clock_now_ns()};

    int result = poster_open(options, &courier->stop_ns, &courier->poster, error);
    if (!result)
        result = thread_start(&courier->thread, deliver, courier, error);
    if (result)
        courier_free(courier);
    else
        *out = courier;
    return result;
}

void courier_close(struct courier *courier)
{
    const uint64_t *fates = courier->deliveries.by_fate;

    pthread_mutex_lock(&courier->lock);
    courier->closed_ns = clock_now_ns();
    courier->stop_ns = courier->closed_ns + TIME_AT_EXIT_NS;
    courier->retry_ns = courier->pause_ns = 0;
    for (struct parcel *parcel = courier->first; parcel; parcel = parcel->next)
        parcel->retry_ns = parcel->pause_ns = 0;
    pthread_cond_signal(&courier->changed);
    pthread_mutex_unlock(&courier->lock);
    pthread_join(courier->thread, NULL);

    while (courier->first)
        settle(courier, take(courier, courier->first), FATE_DROPPED);

    uint64_t lost = fates[FATE_REFUSED] + fates[FATE_DROPPED];
    if (lost)
        notice("%" PRIu64 " of %" PRIu64 " profiles were not pushed: %" PRIu64 " refused, %" PRIu64
               " dropped",
               lost, lost + fates[FATE_SENT], fates[FATE_REFUSED], fates[FATE_DROPPED]);
    courier_free(courier);
}
