#include "analysis/leaks/trend.h"
#include "analysis/leaks/thresholds.h"

#include <math.h>
#include <sys/param.h>

/* The readings that are judged, cut into thirds. */
struct stretch {
    const struct point *items;
    size_t start;
    size_t last;
    struct point edges[4]; /* between readings they are interpolated */
};

void series_add(struct time_series *series, struct point reading)
{
    if (series->count < MOST_READINGS &&
        (!series->count || reading.seconds > series->items[series->count - 1].seconds))
        series->items[series->count++] = reading;
}

/* The last reading that is no later. */
static size_t index_at(const struct stretch *stretch, double seconds)
{
    size_t index = stretch->start;

    while (index + 1 < stretch->last && stretch->items[index + 1].seconds <= seconds)
        index++;
    return index;
}

static struct stretch stretch_of(const struct time_series *series, size_t start, size_t last)
{
    struct stretch stretch = {.items = series->items, .start = start, .last = last};
    double from = series->items[start].seconds, third = (series->items[last].seconds - from) / 3;

    for (size_t i = 0; i < COUNT_OF(stretch.edges); i++) {
        double seconds = from + (double)i * third;
        const struct point *before = &series->items[index_at(&stretch, seconds)];
        double share = (seconds - before->seconds) / (before[1].seconds - before->seconds);

        stretch.edges[i] =
            (struct point){seconds, before->amount + share * (before[1].amount - before->amount),
                           before->chance + share * (before[1].chance - before->chance)};
    }
    stretch.edges[3] = series->items[last];
    return stretch;
}

/* Sets the rate and its range, which is two standard errors. */
static void fit_line(const struct point *items, struct trend *trend)
{
    double count = (double)(trend->last - trend->first + 1), time = 0, amount = 0;
    double spread = 0, product = 0, squares = 0;

    for (size_t i = trend->first; i <= trend->last; i++) {
        time += items[i].seconds / count;
        amount += (items[i].amount - items[trend->first].amount) / count;
    }
    for (size_t i = trend->first; i <= trend->last; i++) {
        double across = items[i].seconds - time;
        double up = items[i].amount - items[trend->first].amount - amount;

        spread += across * across;
        product += across * up;
        squares += up * up;
    }
    trend->rate = spread > 0 ? product / spread : 0;

    double left = fmax(squares - trend->rate * product, 0);
    double error = count > 2 && spread > 0 ? 2 * sqrt(left / (count - 2) / spread) : 0;
    trend->range = (struct range){trend->rate - error, trend->rate + error};
}

double series_rate(const struct time_series *series, const struct trend *over)
{
    struct trend trend = {.first = over->first, .last = over->last};

    fit_line(series->items, &trend);
    return trend.rate;
}

double series_scatter(const struct time_series *series, const struct trend *over)
{
    const struct point *items = series->items;
    double steps = (double)(over->last - over->first), squares = 0;
    double seconds = items[over->last].seconds - items[over->first].seconds;

    if (steps < 2)
        return INFINITY;
    for (const struct point *one = &items[over->first]; one < &items[over->last]; one++) {
        double time = one[1].seconds - one->seconds;
        double off = one[1].amount - one->amount - over->gain / seconds * time;

        squares += off * off / time;
    }
    /* The second factor is about Student's, for an estimate from few steps. */
    return sqrt(squares / (steps - 1) * seconds) * (steps + 1) / (steps - 1);
}

static double deepest_fall(const struct point *items, size_t first, size_t last)
{
    double high = items[first].amount, fall = 0;

    for (size_t i = first; i <= last; i++) {
        high = fmax(high, items[i].amount);
        fall = fmax(fall, high - items[i].amount);
    }
    return fall;
}

/* What is filled and emptied again and again fails this, wherever in its cycle the time ends. The
 * very start is left out, since a program frees there what it needed to start. */
static bool lows_pass_highs(const struct stretch *stretch)
{
    const struct point *items = stretch->items, *edges = stretch->edges;
    double started = items->seconds + (edges[3].seconds - items->seconds) * NOTABLE_SHARE;
    double high = edges[1].amount, low = edges[2].amount;

    for (size_t i = 0; i <= stretch->last; i++) {
        if (items[i].seconds >= started && items[i].seconds <= edges[1].seconds)
            high = fmax(high, items[i].amount);
        if (items[i].seconds >= edges[2].seconds)
            low = fmin(low, items[i].amount);
    }
    return low > high;
}

/* The other rises are then only noise around one burst. */
static bool is_one_step(const struct point *items, const struct trend *trend)
{
    double seconds = items[trend->last].seconds - items[trend->first].seconds;

    for (const struct point *one = &items[trend->first]; one < &items[trend->last]; one++)
        if (one[1].amount - one->amount > MOST_OF_IT * trend->gain &&
            one[1].seconds - one->seconds < seconds / 2)
            return trend->last >= FEWEST_SEEN;
    return false;
}

static double pace_since_start_up(const struct stretch *stretch)
{
    const struct point *start = stretch->edges, *end = &stretch->edges[3];
    const struct point *from =
        &stretch->items[1 + index_at(stretch, start->seconds +
                                                  NOTABLE_SHARE * (end->seconds - start->seconds))];

    return from->seconds < end->seconds
               ? (end->amount - from->amount) / (end->seconds - from->seconds)
               : 0;
}

/* Counts the rises. Returns whether the pause since the last is longer than the earlier ones make
 * likely, as when a cache has filled. */
static bool has_stopped(const struct stretch *stretch, struct trend *trend)
{
    const struct point *items = stretch->items, *risen = &items[stretch->start];
    double whole = stretch->edges[3].seconds - stretch->edges->seconds, longest = 0;
    double pace = fmax(trend->rate, pace_since_start_up(stretch));

    for (size_t i = stretch->start + 1; i <= stretch->last; i++) {
        double least = LEAST_PACE * pace * (items[i].seconds - risen->seconds);
        double pause = items[i - 1].seconds - risen->seconds;

        if (items[i].amount - risen->amount <= fmax(least, trend->fall))
            continue;
        /* A long wait for the first rise was no pause. */
        if (trend->rises++ || pause < whole / 4)
            longest = fmax(longest, pause);
        risen = &items[i];
    }
    trend->quiet_seconds = items[stretch->last].seconds - risen->seconds;
    return trend->quiet_seconds > fmax(2 * longest + 1, whole / 8);
}

static struct trend trend_from(const struct time_series *series, size_t start, size_t last)
{
    struct stretch stretch = stretch_of(series, start, last);
    const struct point *edges = stretch.edges;
    struct trend trend = {
        .first = index_at(&stretch, edges[1].seconds), .last = last, .since = edges->seconds};
    double gains[3];

    for (size_t i = 0; i < COUNT_OF(gains); i++)
        gains[i] = edges[i + 1].amount - edges[i].amount;
    fit_line(series->items, &trend);
    trend.gain = edges[3].amount - series->items[trend.first].amount;
    trend.fall = deepest_fall(series->items, trend.first, last);
    trend.last_gain = gains[2];
    trend.never_falls = trend.fall <= 0;
    trend.is_slowing = gains[1] < SLOWING * gains[0] && gains[2] < SLOWING * gains[1] &&
                       gains[0] - gains[2] > SIGNIFICANT * trend.fall;

    bool is_late = start || gains[0] < LEAST_PACE * (gains[1] + gains[2]);
    trend.has_stopped = has_stopped(&stretch, &trend);
    trend.grew = trend.rate > 0 &&
                 gains[1] + gains[2] > SIGNIFICANT * fmax(edges[1].chance, trend.fall / 1.5);
    trend.grows =
        trend.grew && !trend.has_stopped &&
        gains[2] > fmax((is_late ? SIGNIFICANT : SIGNIFICANT - 1) * edges[2].chance, trend.fall) &&
        trend.rises >= MIN(FEWEST_RISES, last - start) && lows_pass_highs(&stretch) &&
        !is_one_step(series->items, &trend);
    return trend;
}

/* The reading from which a steady rate after a level start fits best, by least squares. */
static size_t find_onset(const struct time_series *series, size_t last)
{
    const struct point *end = &series->items[last];
    double best_fit = 0;
    size_t best = 0;

    for (size_t i = 0; i < last; i++) {
        double gain = fmax(end->amount - series->items[i].amount, 0);
        double fit = gain * gain / (end->seconds - series->items[i].seconds);

        if (fit > best_fit) {
            best_fit = fit;
            best = i;
        }
    }
    return best;
}

size_t series_last_before_clean_up(const struct time_series *series)
{
    const struct point *items = series->items;
    size_t end = series->count - 1, peak = end;

    for (size_t i = end; series->has_ended && i > FEWEST_RISES; i--) {
        if (items[i].amount > items[i - 1].amount ||
            3 * (items[end].seconds - items[i].seconds) > items[end].seconds - items->seconds)
            break;
        if (items[i].amount < items[i - 1].amount)
            peak = i - 1;
    }
    return peak;
}

struct trend trend_of(const struct time_series *series)
{
    if (series->count < 2)
        return (struct trend){0};

    const struct point *items = series->items;
    size_t last = series_last_before_clean_up(series), onset = find_onset(series, last);
    double whole = items[last].seconds - items->seconds;
    double late = items[last].seconds - items[onset].seconds;

    if (late <= 0.75 * whole && late >= fmax(SHORTEST_LATE_SECONDS, SHORTEST_LATE_SHARE * whole) &&
        last - onset >= FEWEST_RISES) {
        struct trend trend = trend_from(series, onset, last);
        bool was_level =
            items[onset].amount - items->amount < LEAST_PACE * (items[last].amount - items->amount);

        /* It began at some moment near that reading, which the line tells better. */
        trend.began_late = trend.grew;
        trend.since = items[last].seconds - (items[last].amount - items[onset].amount) / trend.rate;
        trend.since = fmin(fmax(trend.since, items[onset - 1].seconds), items[onset + 1].seconds);
        if (trend.grows || was_level)
            return trend;
    }
    return trend_from(series, 0, last);
}
