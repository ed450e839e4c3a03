#include "analysis/leaks/traced/leak_analysis.h"

#include <math.h>
#include <sys/param.h>

/* The slice in [first, last] whose start is nearest to `ns`. */
static size_t nearest_edge(const struct sliced_time *sliced, size_t first, size_t last, double ns)
{
    size_t best = first;

    for (size_t i = first; i <= last; i++)
        if (fabs((double)sliced->slices[i].span.start_ns - ns) <
            fabs((double)sliced->slices[best].span.start_ns - ns))
            best = i;
    return best;
}

/* Whether some slice of its time has had no window. */
static bool has_gaps(const struct leak_analysis *analysis)
{
    for (size_t i = 0; i + 1 < analysis->sliced->count; i++) {
        if (analysis->sliced->slices[i].span.start_ns >= analysis->heap->span.start_ns &&
            analysis->heap->slices[i].windows <= 0)
            return true;
    }
    return false;
}

/* The running sum is the better evidence, if it has run for the last half of the time. */
static void choose_span(struct leak_analysis *analysis)
{
    const struct process_heap *heap = analysis->heap;
    struct span counted = {MAX(heap->span.start_ns, heap->windowed_until_ns), heap->span.end_ns};
    bool by_sum = 2 * span_seconds(counted) >= span_seconds(heap->span);

    analysis->span = by_sum ? counted : heap->span;
    /* Windows are sparse on a whole machine, without multi links, and over the budget. */
    analysis->sparse_windows = !by_sum && (analysis->sparse_windows || has_gaps(analysis));
    /* Nothing is known of the births since its last window. */
    if (analysis->sparse_windows)
        analysis->span.end_ns = MAX(heap->last_window_ns, analysis->span.start_ns);
    analysis->mode = !by_sum ? HEAP_WINDOWED : heap->sample_bytes ? HEAP_SAMPLED : HEAP_EXACT;
}

/* Moves the inner edges so that the parts have about as many windows each. */
static void cut_by_windows(struct leak_analysis *analysis)
{
    const struct heap_slice *slices = analysis->heap->slices;
    size_t *edges = analysis->edges, with_windows[MOST_SLICES], count = 0;

    for (size_t i = edges[EARLY]; i < edges[PART_COUNT]; i++)
        if (slices[i].windows > 0)
            with_windows[count++] = i;
    if (count < PART_COUNT)
        return;
    /* A window stands for the time before it. */
    edges[MIDDLE] = with_windows[count / 3 - 1] + 1;
    edges[RECENT] = with_windows[2 * count / 3 - 1] + 1;
}

/* Returns false if the time is too short to tell. */
static bool cut_in_parts(struct leak_analysis *analysis)
{
    const struct sliced_time *sliced = analysis->sliced;
    const struct time_slice *slices = sliced->slices;
    struct span span = analysis->span;
    double shortest = heap_mode_has(analysis->mode, MODE_USES_WINDOWS) ? SHORTEST_WINDOWED_SECONDS
                                                                       : SHORTEST_COUNTED_SECONDS;
    size_t first = 0, end = sliced->count, *edges = analysis->edges;

    while (first < end && slices[first].span.end_ns <= span.start_ns)
        first++;
    while (end > first && slices[end - 1].span.start_ns >= span.end_ns)
        end--;
    if (end - first < PART_COUNT ||
        span_seconds((struct span){span.start_ns, analysis->heap->span.end_ns}) < shortest)
        return false;

    double start = (double)span.start_ns, third = (double)(span.end_ns - span.start_ns) / 3;
    edges[EARLY] = first;
    edges[MIDDLE] = nearest_edge(sliced, first + 1, end - 2, start + third);
    edges[RECENT] = nearest_edge(sliced, edges[MIDDLE] + 1, end - 1, start + 2 * third);
    edges[PART_COUNT] = end;
    if (analysis->sparse_windows)
        cut_by_windows(analysis);
    for (int part = 0; part < PART_COUNT; part++) {
        analysis->seconds[part] =
            span_seconds((struct span){MAX(slices[edges[part]].span.start_ns, span.start_ns),
                                       MIN(slices[edges[part + 1] - 1].span.end_ns, span.end_ns)});
        for (size_t i = edges[part]; i < edges[part + 1]; i++)
            analysis->windows[part] += analysis->heap->slices[i].windows;
        if (analysis->seconds[part] <= 0 ||
            (analysis->sparse_windows && analysis->windows[part] <= 0))
            return false;
    }
    analysis->later_seconds = analysis->seconds[MIDDLE] + analysis->seconds[RECENT];
    return true;
}

/* It is empty if there was none. */
static const struct memory_reading *reading_before(const struct leak_analysis *analysis,
                                                   size_t slice)
{
    size_t index = slice - 1;

    while (index && !analysis->heap->slices[index].memory.ns)
        index--;
    return &analysis->heap->slices[index].memory;
}

static struct memory_rates memory_since(const struct leak_analysis *analysis, size_t slice)
{
    const struct memory_reading *from = reading_before(analysis, slice);
    const struct memory_reading *to = reading_before(analysis, analysis->edges[PART_COUNT]);
    double seconds = span_seconds((struct span){from->ns, to->ns});
    double touched = to->resident - from->resident, data = to->data - from->data;

    if (!from->ns || seconds <= 0)
        return (struct memory_rates){0};
    return (struct memory_rates){touched >= LEAST_GAIN / 2 ? touched / seconds : 0,
                                 data >= LEAST_GAIN / 2 ? data / seconds : 0};
}

double leak_analysis_growth_behind(const struct leak_analysis *analysis, double rate)
{
    if (analysis->memory.resident > 0 && analysis->memory.resident >= rate / 2)
        return analysis->memory.resident;
    return fmax(analysis->memory.resident, analysis->memory.data);
}

double leak_analysis_growth_limit(const struct leak_analysis *analysis)
{
    return GROWTH_SLACK * fmax(analysis->memory.resident, analysis->memory.data) +
           GROWTH_STEP / 4 / analysis->later_seconds;
}

/* The clock of the slices ran on through its pauses, which would pass for those of its stacks. */
static bool was_often_paused(const struct process_heap *heap)
{
    return heap->missed_ns > (heap->span.end_ns - heap->span.start_ns) / 4;
}

bool leak_analysis_begin(struct leak_analysis *analysis)
{
    choose_span(analysis);
    if (!analysis->heap->traced || was_often_paused(analysis->heap) || !cut_in_parts(analysis))
        return false;
    analysis->memory = memory_since(analysis, analysis->edges[MIDDLE]);
    if (analysis->memory_trend.began_late && analysis->memory_trend.grows)
        analysis->memory.resident = analysis->memory_trend.rate;
    return true;
}
