#include "courier.h"
#include "destination.h"
#include "threads.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define FIRST_PAUSE_NS (250 * NS_PER_MS)
#define LONGEST_PAUSE_NS (30 * NS_PER_S)
#define TIME_AT_EXIT_NS (3 * NS_PER_S)
/* Status 500 can be the profile's own fault, and it must not hold up the rest for ever. */
#define MOST_SERVER_ERRORS 5
#define NEVER UINT64_MAX

struct parcel {
    struct parcel *next;
    char *url;
    struct pprof_bytes body;
    unsigned server_errors;
};

struct courier {
    char *endpoint;
    size_t most_bytes;
    struct poster *poster;
    pthread_t thread;
    _Atomic uint64_t stop_ns;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    struct parcel *first; /* the oldest */
    struct parcel *last;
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

static struct parcel *take_first(struct courier *courier)
{
    struct parcel *parcel = courier->first;

    courier->first = parcel->next;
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
    parcel->next = courier->first;
    if (!courier->first)
        courier->last = parcel;
    courier->first = parcel;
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
    courier->deliveries.waiting++;
    courier->deliveries.waiting_bytes += parcel_bytes(parcel);
    while (courier->first && courier->deliveries.waiting_bytes > courier->most_bytes) {
        settle(courier, take_first(courier), FATE_DROPPED);
        courier->dropping = true;
    }
    *(courier->first ? &courier->last->next : &courier->first) = parcel;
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
    if (is_passing(status))
        return "will try again";
    if (status == 401 || status == 403)
        return "check --push-auth-file and --push-tenant";
    if (status < 400)
        return "redirects are not followed, so give the final URL";
    return status == 404 || status == 405 ? "check the URL" : "such profiles are left out";
}

/* The jitter keeps a fleet from coming back all at once. */
static void back_off(struct courier *courier, uint64_t asked_ns)
{
    courier->pause_ns = MIN(MAX(2 * courier->pause_ns, FIRST_PAUSE_NS), LONGEST_PAUSE_NS);

    uint64_t pause = courier->pause_ns - random_next(&courier->random) % (courier->pause_ns / 2);
    courier->retry_ns = clock_now_ns() + MAX(pause, MIN(asked_ns, LONGEST_PAUSE_NS));
}

static void conclude(struct courier *courier, struct parcel *parcel,
                     const struct post_result *result)
{
    bool sent = is_success(result->status);

    courier->deliveries.failing = !sent;
    courier->deliveries.failed_requests += !sent;
    parcel->server_errors += result->status == 500;
    if (is_passing(result->status) && parcel->server_errors < MOST_SERVER_ERRORS) {
        put_back(courier, parcel);
        back_off(courier, result->retry_after_ns);
        return;
    }
    settle(courier, parcel, sent ? FATE_SENT : FATE_REFUSED);
    courier->pause_ns = 0;
    courier->dropping &= courier->first != NULL;
}

/* What has been said. A server may take one kind of profile and refuse the other at each interval,
 * so a refusal is said once for as long as its status stays the same. */
struct news {
    bool outage;
    long refusal;
};

static void tell(const struct courier *courier, const struct post_result *result, struct news *said)
{
    bool passing = is_passing(result->status), sent = is_success(result->status);

    if (sent && said->outage)
        notice("pushing to %s works again", courier->endpoint);
    if (passing ? !said->outage : !sent && said->refusal != result->status)
        notice("cannot push to %s: %s; %s", courier->endpoint, result->words,
               advice(result->status));
    said->outage = passing;
    if (!passing && !sent)
        said->refusal = result->status;
}

static void *deliver(void *context)
{
    struct courier *courier = context;
    struct news said = {0};

    pthread_mutex_lock(&courier->lock);
    while (clock_now_ns() < courier->stop_ns && (courier->first || courier->stop_ns == NEVER)) {
        if (!courier->first || clock_now_ns() < courier->retry_ns) {
            thread_wait_until(&courier->changed, &courier->lock,
                              MIN(courier->first ? courier->retry_ns : NEVER, courier->stop_ns));
            continue;
        }
        struct parcel *parcel = take_first(courier);
        pthread_mutex_unlock(&courier->lock);

        struct post_result result = poster_send(courier->poster, parcel->url, &parcel->body);
        if (clock_now_ns() < courier->stop_ns)
            tell(courier, &result, &said);
        pthread_mutex_lock(&courier->lock);
        conclude(courier, parcel, &result);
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

int courier_open(const struct push_options *options, size_t most_bytes, struct courier **out,
                 struct error *error)
{
    struct courier *courier = memory_new(1, sizeof(*courier));

    *courier = (struct courier){.endpoint = destination_endpoint(options),
                                .most_bytes = most_bytes,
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
    courier->stop_ns = clock_now_ns() + TIME_AT_EXIT_NS;
    courier->retry_ns = courier->pause_ns = 0;
    pthread_cond_signal(&courier->changed);
    pthread_mutex_unlock(&courier->lock);
    pthread_join(courier->thread, NULL);

    while (courier->first)
        settle(courier, take_first(courier), FATE_DROPPED);

    uint64_t lost = fates[FATE_REFUSED] + fates[FATE_DROPPED];
    if (lost)
        notice("%" PRIu64 " of %" PRIu64 " profiles were not pushed: %" PRIu64 " refused, %" PRIu64
               " dropped",
               lost, lost + fates[FATE_SENT], fates[FATE_REFUSED], fates[FATE_DROPPED]);
    courier_free(courier);
}
