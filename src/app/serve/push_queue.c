#include "app/serve/push_queue.h"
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
#define PUSH_RETRY PUSH_OUTCOME_COUNT /* it is tried again */

struct queued_profile {
    struct queued_profile *next;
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

struct push_queue {
    char *endpoint;
    struct push_queue_limits limits;
    struct http_client *client;
    pthread_t thread;
    _Atomic uint64_t stop_ns;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    struct queued_profile *first; /* the oldest */
    uint64_t added;
    uint64_t closed_ns;
    struct push_stats stats;
    bool dropping; /* it was said, and the queue has not been empty since */
    uint64_t pause_ns;
    uint64_t retry_ns;
    uint64_t random;
};

static size_t queued_bytes(const struct queued_profile *profile)
{
    return sizeof(*profile) + strlen(profile->url) + profile->body.list.count;
}

static struct queued_profile *take(struct push_queue *queue, struct queued_profile *profile)
{
    struct queued_profile **link = &queue->first;

    while (*link != profile)
        link = &(*link)->next;
    *link = profile->next;
    return profile;
}

static void retire(struct push_queue *queue, struct queued_profile *profile,
                   enum push_outcome outcome)
{
    queue->stats.by_outcome[outcome]++;
    queue->stats.waiting--;
    queue->stats.waiting_bytes -= queued_bytes(profile);
    array_free(&profile->body.list);
    free(profile->url);
    free(profile);
}

static void insert_in_order(struct push_queue *queue, struct queued_profile *profile)
{
    struct queued_profile **link = &queue->first;

    while (*link && (*link)->number < profile->number)
        link = &(*link)->next;
    profile->next = *link;
    *link = profile;
}

void push_queue_add(struct push_queue *queue, char *query, struct pprof_bytes body)
{
    struct queued_profile *profile = memory_new(1, sizeof(*profile));

    *profile =
        (struct queued_profile){.url = text_format("%s?%s", queue->endpoint, query), .body = body};
    array_unshare(&profile->body.list); /* so that it takes no more than is counted */
    array_free(&body.list);
    free(query);

    pthread_mutex_lock(&queue->lock);
    bool was_dropping = queue->dropping;
    profile->number = queue->added++;
    queue->stats.waiting++;
    queue->stats.waiting_bytes += queued_bytes(profile);
    while (queue->first && queue->stats.waiting_bytes > queue->limits.bytes) {
        retire(queue, take(queue, queue->first), PUSH_DROPPED);
        queue->dropping = true;
    }
    insert_in_order(queue, profile);

    bool began_dropping = queue->dropping && !was_dropping;
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    if (began_dropping)
        log_line("the queue of --push is full, so its oldest profiles are dropped");
}

static bool is_success(long status)
{
    return status >= 200 && status < 300;
}

/* Whether the same request may do better later. */
static bool is_transient(long status)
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
static uint64_t back_off(struct push_queue *queue, uint64_t *pause_ns)
{
    *pause_ns = MIN(MAX(2 * *pause_ns, queue->limits.first_pause_ns), LONGEST_PAUSE_NS);
    return clock_now_ns() + *pause_ns - random_next(&queue->random) % (*pause_ns / 2);
}

/* No status says whether the fault is the server's or the profile's. It is taken to be the
 * profile's if the server has accepted another since this one last failed. */
static void count_failure(struct push_queue *queue, struct queued_profile *profile, long status)
{
    uint64_t sent = queue->stats.by_outcome[PUSH_SENT];

    profile->rejections += profile->failures && sent > profile->sent_before;
    profile->sent_before = sent;
    profile->server_errors += status == 500;
    profile->failures++;
}

static enum push_outcome outcome_of(const struct queued_profile *profile, long status)
{
    if (is_success(status))
        return PUSH_SENT;
    return is_transient(status) && profile->server_errors < MOST_SERVER_ERRORS &&
                   profile->rejections < MOST_REJECTIONS
               ? PUSH_RETRY
               : PUSH_REFUSED;
}

static void conclude(struct push_queue *queue, struct queued_profile *profile,
                     const struct post_result *result, enum push_outcome outcome)
{
    uint64_t now = clock_now_ns();

    queue->stats.failing = outcome != PUSH_SENT;
    queue->stats.failed_requests += outcome != PUSH_SENT;
    if (outcome == PUSH_RETRY) {
        /* One that the server singles out waits by itself. */
        if (profile->rejections)
            profile->retry_ns = back_off(queue, &profile->pause_ns);
        else
            queue->retry_ns = back_off(queue, &queue->pause_ns);
        queue->retry_ns = MAX(queue->retry_ns, now + MIN(result->retry_after_ns, LONGEST_PAUSE_NS));
        insert_in_order(queue, profile);
        return;
    }
    retire(queue, profile, outcome);
    queue->pause_ns = 0;
    queue->dropping &= queue->first != NULL;
    if (outcome == PUSH_SENT && queue->stop_ns != NEVER)
        queue->stop_ns = MIN(now + TIME_AT_EXIT_NS, queue->closed_ns + LONGEST_EXIT_NS);
}

/* What has been said. A server may take one kind of profile and refuse the other at each interval,
 * so a refusal is said once for as long as its status stays the same. */
struct reported {
    bool outage;
    long refusal;
    bool has_rejection; /* some profiles, with this status: that is no outage */
    long rejection;
};

static void report_outcome(const struct push_queue *queue, const struct queued_profile *profile,
                           const struct post_result *result, enum push_outcome outcome,
                           struct reported *reported)
{
    long status = result->status;

    if (outcome == PUSH_RETRY && profile->rejections) {
        reported->has_rejection = true;
        reported->rejection = status;
    }
    /* The parts of a large profile run into a rate limit as a matter of course. */
    if (outcome == PUSH_RETRY && ((reported->has_rejection && status == reported->rejection) ||
                                  (status == 429 && profile->failures < FAILURES_IN_ORDER)))
        return;
    if (outcome == PUSH_SENT && reported->outage)
        log_line("pushing to %s works again", queue->endpoint);
    if (outcome == PUSH_RETRY ? !reported->outage
                              : outcome == PUSH_REFUSED && reported->refusal != status)
        log_line("cannot push to %s: %s; %s", queue->endpoint, result->words,
                 outcome == PUSH_RETRY ? "will try again" : advice(status));
    reported->outage = outcome == PUSH_RETRY;
    if (outcome == PUSH_REFUSED)
        reported->refusal = status;
}

/* The oldest; or once that keeps failing, the oldest of those that have failed least. Gives NULL
 * if none is due, and then the time at which one will be. */
static struct queued_profile *choose(const struct push_queue *queue, uint64_t *due_ns)
{
    unsigned in_order = queue->stop_ns == NEVER ? FAILURES_IN_ORDER : 1;
    uint64_t now = clock_now_ns();
    struct queued_profile *best = NULL;

    *due_ns = NEVER;
    for (struct queued_profile *profile = queue->first; profile; profile = profile->next) {
        uint64_t due = MAX(profile->retry_ns, queue->retry_ns);

        *due_ns = MIN(*due_ns, due);
        if (due <= now && (!best || profile->failures < best->failures))
            best = profile;
        if (best && (!best->failures || (best == queue->first && best->failures < in_order)))
            break;
    }
    return best;
}

static void *deliver(void *context)
{
    struct push_queue *queue = context;
    struct reported reported = {.refusal = -1};
    uint64_t due_ns;

    pthread_mutex_lock(&queue->lock);
    while (clock_now_ns() < queue->stop_ns && (queue->first || queue->stop_ns == NEVER)) {
        struct queued_profile *profile = choose(queue, &due_ns);

        if (!profile) {
            thread_wait_until(&queue->changed, &queue->lock, MIN(due_ns, queue->stop_ns));
            continue;
        }
        take(queue, profile);
        pthread_mutex_unlock(&queue->lock);

        /* Only this thread counts what was sent. */
        struct post_result result = http_client_post(queue->client, profile->url, &profile->body);
        if (!is_success(result.status))
            count_failure(queue, profile, result.status);

        enum push_outcome outcome = outcome_of(profile, result.status);
        if (clock_now_ns() < queue->stop_ns)
            report_outcome(queue, profile, &result, outcome, &reported);
        pthread_mutex_lock(&queue->lock);
        conclude(queue, profile, &result, outcome);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

struct push_stats push_queue_stats(struct push_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    struct push_stats stats = queue->stats;
    pthread_mutex_unlock(&queue->lock);
    return stats;
}

static void push_queue_free(struct push_queue *queue)
{
    http_client_close(queue->client);
    free(queue->endpoint);
    free(queue);
}

int push_queue_open(const struct push_options *options, struct push_queue_limits limits,
                    struct push_queue **out, struct error *error)
{
    struct push_queue *queue = memory_new(1, sizeof(*queue));

    *queue = (struct push_queue){.endpoint = destination_endpoint(options),
                                 .limits = limits,
                                 .stop_ns = NEVER,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .changed = PTHREAD_COND_INITIALIZER,
                                 .random = clock_now_ns()};

    int result = http_client_open(options, &queue->stop_ns, &queue->client, error);
    if (!result)
        result = thread_start(&queue->thread, deliver, queue, error);
    if (result)
        push_queue_free(queue);
    else
        *out = queue;
    return result;
}

void push_queue_close(struct push_queue *queue)
{
    const uint64_t *outcomes = queue->stats.by_outcome;

    pthread_mutex_lock(&queue->lock);
    queue->closed_ns = clock_now_ns();
    queue->stop_ns = queue->closed_ns + TIME_AT_EXIT_NS;
    queue->retry_ns = queue->pause_ns = 0;
    for (struct queued_profile *profile = queue->first; profile; profile = profile->next)
        profile->retry_ns = profile->pause_ns = 0;
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    pthread_join(queue->thread, NULL);

    while (queue->first)
        retire(queue, take(queue, queue->first), PUSH_DROPPED);

    uint64_t lost = outcomes[PUSH_REFUSED] + outcomes[PUSH_DROPPED];
    if (lost)
        log_line("%" PRIu64 " of %" PRIu64 " profiles were not pushed: %" PRIu64
                 " refused, %" PRIu64 " dropped",
                 lost, lost + outcomes[PUSH_SENT], outcomes[PUSH_REFUSED], outcomes[PUSH_DROPPED]);
    push_queue_free(queue);
}
