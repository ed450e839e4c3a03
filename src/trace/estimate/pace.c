#include "trace/estimate/pace.h"

#include <math.h>

/* The modelled cost of the probes is taken to be right within this factor. */
#define COST_UNCERTAINTY 1.5
/* A trap leaves the caches and branch predictors cold. The thread's own time in a gap then seems
 * longer by up to this factor, and by up to this share of a trap. Half of each is typical. */
#define COLD_FACTOR 1.4
#define COLD_SHARE 0.3
/* It seems shorter by up to this share, since a call's own work passes for a part of the trap. */
#define HIDDEN_SHARE 0.05
/* No thread allocates and frees in less than three times this, and that makes three hits. */
#define FASTEST_HIT_NS 3.0
/* The most CPU time that going to sleep and waking up takes. */
#define DEAREST_SLEEP_NS 20000.0
/* No measure is better than this, since a window's calls are not quite like all the others. */
#define LEAST_ERROR 0.15
/* What is left of a window's part in the sums after the next window. */
#define FADING 0.9
/* Likewise of the work that waits for a busy window, so that its errors cannot pile up for hours.
 */
#define CARRIED 0.98
/* A window with less than this share of the latest ones' hits has met the process at rest. */
#define TELLING_SHARE 0.25
/* A range whose ends are within this ratio is as good as any. */
#define PRECISE_WIDTH 1.7
/* More scatter than this comes from a change of load, which the windows do follow. */
#define LARGEST_ERROR_OF_MOMENTS 0.6
/* Beyond this, it is rare large blocks that set bytes and hits apart, and no fault of a weight. */
#define LARGEST_SKEW 2.0

static const struct sample_weight unknown = {1, 1, INFINITY};

static double width(struct sample_weight weight)
{
    return weight.high / weight.low;
}

static struct sample_weight narrower(struct sample_weight one, struct sample_weight other)
{
    return width(other) < width(one) ? other : one;
}

/* A call stands at least for itself. */
static struct sample_weight in_order(double likely, double low, double high)
{
    low = fmax(low, 1);
    high = fmax(high, low);
    return (struct sample_weight){fmin(fmax(likely, low), high), low, high};
}

/* ---- By time ---- */

/* Untraced, the same calls would have taken the window's length less the stall, and less any wait
 * for a CPU that the stall has caused. If they come at a set pace they are only delayed, and then
 * the length itself is the right measure. */
static struct sample_weight by_clock(const struct window_facts *window)
{
    double length = fmax((double)window->length_ns, 1), stall = (double)window->stall_ns;
    double span = fmax((double)window->span_ns, length), threads = fmax(window->threads, 1);
    double hits = fmax((double)window->recorded.hits, 1);
    double shortest = fmin(hits * FASTEST_HIT_NS / threads, length);
    double own = fmax(length - stall / threads, shortest);
    double waited = window->is_full ? (double)window->counts.waited_ns : 0;

    return in_order(span / sqrt(own * length), span / length,
                    span / fmax(length - stall * COST_UNCERTAINTY - waited, shortest));
}

/* The CPU time between the windows, divided by the threads' own time for a hit, gives hits. */
static struct sample_weight by_cpu_time(const struct window_facts *window, double cpu_ns)
{
    const struct pace_counts *counts = &window->counts;
    double gaps = (double)counts->gaps, hits = (double)counts->work.hits;

    if (!window->knows_cpu || !counts->gaps)
        return unknown;

    double own = (double)counts->own_ns / gaps, cold = COLD_SHARE * window->trap_ns;
    double steps = window->step_ns * (double)counts->stepped_gaps / gaps * (COST_UNCERTAINTY - 1);
    double least = fmax(own / COLD_FACTOR - cold - steps, FASTEST_HIT_NS);
    double most = fmax(own, least) + HIDDEN_SHARE * window->trap_ns + steps;
    double likely = fmax(own / sqrt(COLD_FACTOR) - cold / 2, sqrt(least * most));
    /* A gap with a sleep in it has had an unknown part of its length on the CPU. */
    most += (double)counts->slept_ns / gaps;

    /* Threads that never allocate use CPU time too, and so do the sleeps that a window spares. */
    double all_ns = fmax(window->cpu_before_ns + window->cpu_within_ns, 1);
    double working_ns = cpu_ns * fmin((double)counts->cpu_ns / all_ns, 1) -
                        DEAREST_SLEEP_NS * (double)counts->sleeps;
    double recorded = fmax((double)window->recorded.hits, 1);
    return in_order((hits + cpu_ns / likely) / recorded,
                    (hits + working_ns / most) / recorded / (1 + LEAST_ERROR),
                    (hits + cpu_ns / least) / recorded * (1 + LEAST_ERROR));
}

/* ---- By counters ---- */

static uint64_t common_divisor(uint64_t one, uint64_t other)
{
    while (other) {
        uint64_t rest = one % other;

        one = other;
        other = rest;
    }
    return one;
}

static void fit_add(struct ratio_fit *fit, double ticks, double work)
{
    fit->t = FADING * fit->t + ticks;
    fit->w = FADING * fit->w + work;
    fit->tt = FADING * fit->tt + ticks * ticks;
    fit->tw = FADING * fit->tw + ticks * work;
    fit->ww = FADING * fit->ww + work * work;
}

/* Windows with less work count as fewer. */
static double fit_windows(const struct ratio_fit *fit)
{
    return fit->ww > 0 ? fit->w * fit->w / fit->ww : 0;
}

/* How far single windows lie from the common ratio, as a share of it. */
static double fit_scatter(const struct ratio_fit *fit)
{
    if (!(fit->tw > 0))
        return 0;

    double slope = fit->t / fit->w, expected = slope * slope * fit->ww;
    return sqrt(fmax(fit->tt - 2 * slope * fit->tw + expected, 0) / expected);
}

/* The relative error of the work for a tick. It does not shrink with the number of windows, because
 * those tend to begin and end at the same points of a program's cycle. For the same reason each may
 * miss half a step. Among many counters, some agree with a few windows by chance. */
static double fit_error(const struct ratio_fit *fit, uint64_t step)
{
    double windows = fit_windows(fit);

    if (windows < 1.5 || !(fit->tw > 0))
        return INFINITY;
    return hypot(fit_scatter(fit) * (1 + 3 / (windows - 1)), (double)step / 2 / (fit->tw / fit->w));
}

static void learn(struct pace_counter *counter, struct range hits)
{
    counter->pending_ticks += (double)counter->ticks;
    counter->step = common_divisor(counter->step, counter->own_ticks);
    fit_add(&counter->with_hits, (double)counter->own_ticks, (double)counter->own_work.hits);
    fit_add(&counter->with_bytes, (double)counter->own_ticks, (double)counter->own_work.bytes);
    /* A new counter has missed the time before its first window. */
    if (!counter->windows++ || !isfinite(hits.high))
        return;
    counter->all_ticks = FADING * counter->all_ticks + counter->pending_ticks;
    counter->all_hits.low = FADING * counter->all_hits.low + hits.low;
    counter->all_hits.high = FADING * counter->all_hits.high + hits.high;
}

/* A clock also goes evenly with the hits of windows, but it does not slow down with them. A count
 * of idle turns slows down more than they do. */
static bool agrees_with_cpu_time(const struct pace_counter *counter)
{
    if (!(counter->with_hits.t > 0))
        return false;

    double hits = counter->all_ticks * counter->with_hits.w / counter->with_hits.t;
    return hits >= counter->all_hits.low && hits <= counter->all_hits.high * COST_UNCERTAINTY;
}

/* The work since the last window, by the counter that has the least error so far. */
struct best_count {
    double work;
    double error;
};

static void consider(struct best_count *best, const struct pace_counter *counter,
                     const struct ratio_fit *fit, uint64_t step)
{
    double error = agrees_with_cpu_time(counter) ? fit_error(fit, step) : INFINITY;

    if (error < best->error)
        *best = (struct best_count){counter->pending_ticks * fit->w / fit->t, error};
}

/* Windows that always meet the same part of a burst can have smaller blocks than the rest of it.
 * One weight then cannot be right for both calls and bytes, so it lies between them. */
static double skew_of_bytes(struct pace *pace, struct best_count bytes, double weighed_bytes)
{
    bool is_known = bytes.error < LEAST_ERROR;

    pace->counted_bytes = FADING * pace->counted_bytes + (is_known ? bytes.work : weighed_bytes);
    pace->weighed_bytes = FADING * pace->weighed_bytes + weighed_bytes;
    if (!(pace->weighed_bytes > 0))
        return 1;
    return fmin(fmax(pace->counted_bytes / pace->weighed_bytes, 1 / LARGEST_SKEW), LARGEST_SKEW);
}

static struct sample_weight by_counters(struct pace *pace, const struct window_facts *window,
                                        struct pace_counter *const *counters, size_t count)
{
    struct best_count hits = {0, INFINITY}, bytes = hits;

    /* Bursts are counted whole, so they miss no part of a step. */
    consider(&hits, &pace->bursts, &pace->bursts.with_hits, 0);
    for (size_t i = 0; i < count; i++) {
        consider(&hits, counters[i], &counters[i]->with_hits, counters[i]->step);
        consider(&bytes, counters[i], &counters[i]->with_bytes, counters[i]->step);
    }
    if (!isfinite(hits.error))
        return unknown;

    double weight = fmax(hits.work / fmax((double)window->recorded.hits, 1), 1);
    double skew = sqrt(skew_of_bytes(pace, bytes, weight * (double)window->recorded.bytes));
    double factor = (1 + hypot(hits.error, LEAST_ERROR)) * fmax(skew, 1 / skew);
    weight = fmax(weight * skew, 1);
    return (struct sample_weight){weight, weight / factor, weight * factor};
}

/* ---- The choice ---- */

/* The clock takes the window's moment for the whole span. The error of that is the scatter of the
 * windows' rates, which averages out. A full window has also cut its last burst short, and knows
 * nothing of the rest. */
static struct sample_weight with_doubt_of_moment(struct pace *pace, struct sample_weight weight,
                                                 const struct window_facts *window)
{
    double bursts = (double)window->counts.bursts, span = (double)window->span_ns;

    fit_add(&pace->moments, weight.likely * (double)window->recorded.hits, span);
    if (window->is_full && !window->counts.bursts)
        return unknown;

    double error = 2 * fit_scatter(&pace->moments) / sqrt(fmax(fit_windows(&pace->moments), 1));
    double factor = 1 + fmin(error, LARGEST_ERROR_OF_MOMENTS);
    return in_order(weight.likely, weight.low / factor,
                    weight.high * fmax(factor, window->is_full ? 1 + 1 / bursts : 1));
}

static void learn_all(struct pace *pace, const struct window_facts *window, struct range hits,
                      struct pace_counter *const *counters, size_t count)
{
    const struct pace_counts *counts = &window->counts;

    pace->bursts.ticks = counts->sleeps;
    pace->bursts.own_ticks = counts->bursts;
    pace->bursts.own_work.hits = counts->slept_ns ? counts->burst_hits : counts->work.hits;
    learn(&pace->bursts, hits);
    for (size_t i = 0; i < count; i++)
        learn(counters[i], hits);
}

static void settle(struct pace_counter *counter, double weight, bool takes_all)
{
    double rest = counter->pending_ticks - (double)counter->own_ticks * weight;

    counter->pending_ticks = takes_all || counter->windows == 1 ? 0 : CARRIED * fmax(rest, 0);
}

/* A window that has seen little must not be given the work of a burst that it has missed. What it
 * does not stand for is left to a later one. */
static void settle_all(struct pace *pace, const struct window_facts *window, double weight,
                       bool takes_all, struct pace_counter *const *counters, size_t count)
{
    double own_ns = fmax(window->cpu_within_ns - (double)window->stall_ns, 0);

    pace->pending_cpu_ns =
        takes_all ? 0 : CARRIED * fmax(pace->pending_cpu_ns - own_ns * (weight - 1), 0);
    settle(&pace->bursts, weight, takes_all);
    for (size_t i = 0; i < count; i++)
        settle(counters[i], weight, takes_all);
}

struct sample_weight pace_weigh(struct pace *pace, const struct window_facts *window,
                                struct pace_counter *const *counters, size_t count)
{
    double recorded = (double)window->recorded.hits;
    bool is_telling = window->is_full || recorded > TELLING_SHARE * pace->most_hits;

    pace->most_hits = fmax(FADING * pace->most_hits, recorded);
    pace->pending_cpu_ns += window->cpu_before_ns;

    struct sample_weight cpu = by_cpu_time(window, pace->pending_cpu_ns), clock = by_clock(window);
    struct sample_weight weight = with_doubt_of_moment(pace, clock, window);
    learn_all(pace, window, (struct range){cpu.low * recorded, cpu.high * recorded}, counters,
              count);
    if (is_telling) {
        weight = narrower(narrower(weight, cpu), by_counters(pace, window, counters, count));
        weight = isfinite(weight.high) ? weight : clock;
        pace->is_precise = width(weight) < PRECISE_WIDTH;
    } else if (width(clock) > PRECISE_WIDTH) {
        /* A cut has ended it at once. */
        weight = (struct sample_weight){1, 1, 1};
    }
    settle_all(pace, window, weight.likely, is_telling, counters, count);
    return in_order(weight.likely, weight.low, weight.high);
}
