#include "app/serve/prometheus.h"
#include "analysis/notices.h"
#include "app/serve/exposition.h"
#include "app/serve/scan_metrics.h"
#include "base/units.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* One of the quantity's figures, or NAN where a report would give only a range. */
static double unless_vague(struct quantity quantity, int64_t figure)
{
    return quantity_is_vague(quantity) ? NAN : (double)figure;
}

static double seconds(uint64_t ns)
{
    return (double)ns / NS_PER_S;
}

/* ---- Processes ---- */

/* The aggregator's own total keeps what processes held when they exited, which would graph as a
 * leak. */
struct running {
    ARRAY(const struct process_totals *) list;
    struct quantity live;
    bool is_measured; /* the live heap of one of them, at least */
    struct memory_use memory;
    int64_t mapped;
};

static struct running find_running(const struct aggregator *aggregator)
{
    struct running running = {.memory = aggregator->running_memory};

    table_each (slot, &aggregator->by_pid) {
        const struct process_totals *totals = table_value(&aggregator->by_pid, slot);

        if (totals->ended || !catalog_process(aggregator->catalog, totals->process))
            continue;
        *array_add(&running.list) = totals;
        if (running.list.count == 1) {
            running.live = totals_live(totals);
        } else {
            quantity_add(&running.live, totals_live(totals), 1);
            running.live.ceiling = 0;
        }
        running.is_measured |= heap_modes_with(totals->over[PERIOD_RUN].modes, MODE_TRACES_HEAP) &&
                               !totals_is_unmeasured(totals);
        running.mapped += totals->mapped.actual;
    }
    return running;
}

static double resident_bytes(const struct process_totals *totals)
{
    return (double)totals->memory.rss;
}

static double cpu_seconds(const struct process_totals *totals)
{
    return seconds((uint64_t)figures_activity(&totals->over[PERIOD_RUN], METRIC_CPU).value);
}

/* Before its first window, nothing is known of a live heap. */
static double once_measured(const struct process_totals *totals, double figure)
{
    return totals_is_unmeasured(totals) ? NAN : figure;
}

static double live_bytes(const struct process_totals *totals)
{
    return once_measured(totals, unless_vague(totals_live(totals), totals_live(totals).actual));
}

static double live_low_bytes(const struct process_totals *totals)
{
    return once_measured(totals, floor(quantity_range(totals_live(totals)).low));
}

static double live_high_bytes(const struct process_totals *totals)
{
    return once_measured(totals, ceil(quantity_range(totals_live(totals)).high));
}

static double allocated_bytes(const struct process_totals *totals)
{
    struct quantity allocated = totals->over[PERIOD_RUN].allocated;

    return unless_vague(allocated, allocated.actual);
}

static double is_estimated(const struct process_totals *totals)
{
    return figures_are_estimates(&totals->over[PERIOD_RUN]);
}

typedef double figure_of(const struct process_totals *totals);

static int highest_first(const void *left, const void *right, void *context)
{
    const struct process_totals *one = *(const struct process_totals *const *)left;
    const struct process_totals *other = *(const struct process_totals *const *)right;
    figure_of *figure = *(figure_of **)context;

    if (figure(one) != figure(other))
        return figure(one) < figure(other) ? 1 : -1;
    return (one->pid > other->pid) - (one->pid < other->pid);
}

/* Brings the largest to the front, then the busiest of the rest, and gives their number. */
static size_t choose_processes(struct running *running)
{
    figure_of *rankings[] = {resident_bytes, cpu_seconds};
    size_t chosen = 0;

    for (size_t i = 0; i < COUNT_OF(rankings) && chosen < running->list.count; i++) {
        qsort_r((void *)(running->list.items + chosen), running->list.count - chosen,
                sizeof(const struct process_totals *), highest_first, (void *)&rankings[i]);
        chosen = MIN(chosen + METRICS_TOP_PROCESSES, running->list.count);
    }
    return chosen;
}

static const struct {
    const char *name;
    figure_of *figure;
    enum metric needs; /* or 0 */
    const char *help;
} process_metrics[] = {
    {"process_resident_bytes", resident_bytes, 0, "RSS."},
    {"process_cpu_seconds_total", cpu_seconds, METRIC_CPU, "CPU time, estimated from samples."},
    {"process_heap_live_bytes", live_bytes, METRIC_ALLOC, "Actual bytes of the live blocks."},
    {"process_heap_live_low_bytes", live_low_bytes, METRIC_ALLOC, "The lower end of their range."},
    {"process_heap_live_high_bytes", live_high_bytes, METRIC_ALLOC,
     "The upper end of their range."},
    {"process_heap_allocated_bytes_total", allocated_bytes, METRIC_ALLOC,
     "Actual bytes allocated."},
    {"process_heap_estimated", is_estimated, METRIC_ALLOC, "1 if its heap figures are estimates."},
};

static void write_processes(FILE *out, const struct aggregator *aggregator,
                            const struct running *running, size_t chosen)
{
    family_single(out, "processes", "Traced processes that are running.",
                  (double)running->list.count);
    family_single(out, "processes_unlisted", "Those of them that have no series of their own.",
                  (double)(running->list.count - chosen));
    for (size_t i = 0; i < COUNT_OF(process_metrics); i++) {
        enum metric metric = process_metrics[i].needs;

        if (!sampling_has(&aggregator->sampling, metric))
            continue;

        struct family all = family_begin(out, process_metrics[i].name, process_metrics[i].help);
        for (size_t place = 0; place < chosen; place++) {
            const struct process_totals *totals = running->list.items[place];
            const struct process_definition *process =
                catalog_process(aggregator->catalog, totals->process);

            if (!metrics[metric].is_heap ||
                heap_modes_with(totals->over[PERIOD_RUN].modes, MODE_TRACES_HEAP))
                family_add_process(all, process, NULL, NULL, process_metrics[i].figure(totals));
        }
    }
}

/* ---- The run ---- */

static void write_diagnosis(FILE *out, const struct diagnosis *diagnosis)
{
    if (diagnosis->cause == CAUSE_UNKNOWN)
        return;
    family_add(family_begin(out, "growth_bytes_per_second",
                            "How fast the fastest process grows, with the diagnosis."),
               LABELS("cause", cause_terms[diagnosis->cause].name, "confidence",
                      confidence_names[diagnosis->confidence]),
               diagnosis->growth);
}

static void write_leaks(FILE *out, const struct aggregator *aggregator, const struct live *live)
{
    struct profile_request request = {.view = VIEW_LEAKS, .suppressions = live->suppressions};
    struct profile profile;
    double suspects = 0, rate = 0;

    profile_build(aggregator, &request, &profile);
    array_each (entry, &profile.entries) {
        const struct process_totals *totals = aggregator_totals_of(aggregator, entry->stack);

        if (totals && !totals->ended && entry->suspicion.evidence != EVIDENCE_WEAK) {
            suspects++;
            rate += entry->suspicion.rate;
        }
    }
    family_single(out, "leak_suspects", "Stacks that seem to leak, without the weak ones.",
                  suspects);
    family_single(out, "leak_bytes_per_second", "How fast they grow: an estimate.", rate);
    family_single(out, "leak_unexplained_bytes_per_second",
                  "Growth of RSS that the traced heap lacks.", profile.search.unexplained_rate);
    family_single(out, "leak_judged_processes", "Processes watched long enough to have suspects.",
                  profile.search.judged);
    family_single(out, "leak_unjudged_processes", "Processes watched too briefly to tell.",
                  profile.search.too_short);
    write_diagnosis(out, &profile.diagnosis);
    profile_free(&profile);
}

static void write_live(FILE *out, struct quantity live)
{
    struct range range = quantity_range(live);

    family_single(out, "heap_live_bytes", "Actual bytes of the live blocks.",
                  unless_vague(live, live.actual));
    family_single(out, "heap_live_low_bytes", "The lower end of their range.", floor(range.low));
    family_single(out, "heap_live_high_bytes", "The upper end of their range.", ceil(range.high));
    family_single(out, "heap_live_requested_bytes", "Their requested bytes.",
                  unless_vague(live, live.requested));
    family_single(out, "heap_live_blocks", "Live blocks.", unless_vague(live, live.blocks));
}

static void write_heap(FILE *out, const struct aggregator *aggregator,
                       const struct running *running)
{
    const struct period_figures *run = &aggregator->all.over[PERIOD_RUN];
    struct range allocated = quantity_range(run->allocated);

    family_single(out, "heap_estimated", "1 if the heap figures are estimates.",
                  figures_are_estimates(run));
    family_single(out, "heap_shares_only",
                  "1 if the live heap or the allocations are known only as a range.",
                  quantity_is_vague(run->allocated) || quantity_is_vague(running->live));
    family_single(out, "heap_incomplete",
                  "1 if a miss may have kept calls out of the heap figures.",
                  aggregator_is_incomplete(aggregator, METRIC_ALLOC));
    if (running->is_measured || !running->list.count)
        write_live(out, running->live);
    family_single(out, "heap_allocations_total", "Successful allocations.",
                  unless_vague(run->allocated, run->allocated.blocks));
    family_single(out, "heap_allocated_bytes_total", "Their actual bytes.",
                  allocated_bytes(&aggregator->all));
    family_single(out, "heap_allocated_low_bytes", "The lower end of their range.",
                  floor(allocated.low));
    family_single(out, "heap_allocated_high_bytes", "The upper end of their range.",
                  ceil(allocated.high));
    family_single(out, "heap_failed_allocations_total", "Allocations that were seen to fail.",
                  (double)run->failed_allocations);
    if (!figures_have_windows(run)) {
        family_single(out, "heap_frees_total", "Frees of traced blocks.",
                      (double)run->freed.blocks);
        family_single(out, "heap_freed_bytes_total", "Their actual bytes.",
                      (double)run->freed.actual);
        family_single(out, "heap_peak_bytes", "The highest live heap.", (double)run->peak_actual);
    }

    struct family cut = family_begin(out, "heap_truncated_allocations_total",
                                     "Allocations whose stack did not reach its root.");
    for (size_t i = 0; i < STACK_ENDING_COUNT; i++)
        if (i != STACK_WHOLE)
            family_add(cut, LABELS("reason", ending_terms[i].name),
                       unless_vague(run->allocated, (int64_t)run->by_ending[i]));
}

static void write_modes(FILE *out, const struct aggregator *aggregator)
{
    unsigned used = aggregator->all.over[PERIOD_INTERVAL].modes;
    struct family heap = family_begin(out, "heap_mode", "1 for the modes of the latest interval.");

    for (size_t i = 0; i < HEAP_MODE_COUNT; i++)
        if (!heap_mode_has(i, MODE_ADAPTS))
            family_add(heap, LABELS("mode", heap_mode_name(i)), used >> i & 1);

    struct family cpu = family_begin(out, "cpu_mode", "1 for the way that the CPU is sampled.");
    for (size_t i = 0; i < CPU_MODE_COUNT; i++)
        family_add(cpu, LABELS("mode", cpu_mode_terms[i].name), i == aggregator->sampling.cpu);
}

static void write_costs(FILE *out, const struct aggregator *aggregator)
{
    double overhead = aggregator_overhead(aggregator, &aggregator->all, PERIOD_RUN);
    struct family losses = family_begin(out, "losses_total", "What memtrace could not record.");

    for (size_t i = 0; i < LOSS_COUNT; i++)
        family_add(losses, LABELS("kind", loss_terms[i].name), (double)aggregator->losses[i]);
    family_single(out, "overhead_seconds_total", "The time that the probes cost: an estimate.",
                  seconds(aggregator->all.over[PERIOD_RUN].cost_ns));
    if (isfinite(overhead))
        family_single(out, "overhead_ratio", "The probes' slowdown since the start: an estimate.",
                      overhead);
}

static void write_notices(FILE *out, const struct aggregator *aggregator)
{
    struct family kinds =
        family_begin(out, "notices", "How many notices of each kind the figures have.");
    struct notices notices = {0};
    unsigned counts[NOTICE_KIND_COUNT] = {0};

    notices_add_run(&notices, aggregator, PERIOD_SELECTED, true);
    array_each (item, &notices.list)
        counts[item->kind]++;
    for (size_t i = 0; i < NOTICE_KIND_COUNT; i++)
        if (counts[i])
            family_add(kinds, LABELS("kind", notice_kinds[i].name), counts[i]);
    notices_free(&notices);
}

static void write_figures(FILE *out, const struct aggregator *aggregator, const struct live *live)
{
    struct running running = find_running(aggregator);

    family_single(out, "data_time_seconds", "The moment that the figures are of, since 1970.",
                  seconds(live->start_unix_ns + aggregator->spans[PERIOD_RUN].end_ns));
    write_modes(out, aggregator);
    write_costs(out, aggregator);
    write_notices(out, aggregator);
    family_single(out, "processes_killed_total", "Traced processes that died of a signal.",
                  (double)(aggregator->deaths.count + aggregator->deaths.earlier));
    family_single(out, "resident_bytes", "RSS of the traced processes.",
                  (double)running.memory.rss);
    family_single(out, "anonymous_bytes", "The part that no file backs.",
                  (double)running.memory.anonymous);
    family_single(out, "swapped_bytes", "Their memory in swap.", (double)running.memory.swapped);
    if (sampling_has(&aggregator->sampling, METRIC_MAPPED))
        family_single(out, "mapped_bytes", "Traced mappings outside the heap.",
                      (double)running.mapped);
    if (sampling_has(&aggregator->sampling, METRIC_CPU))
        family_single(out, "cpu_seconds_total", "CPU time, estimated from samples.",
                      cpu_seconds(&aggregator->all));
    if (aggregator_has_heap(aggregator)) {
        write_heap(out, aggregator, &running);
        write_leaks(out, aggregator, live);
    }

    size_t chosen = choose_processes(&running);
    write_processes(out, aggregator, &running, chosen);
    if (aggregator->sampling.scans)
        scan_metrics_write(
            out, aggregator, live->suppressions,
            (struct metric_processes){running.list.items, running.list.count, chosen});
    array_free(&running.list);
}

void prometheus_write_run(FILE *out, const struct aggregator *aggregator, const struct live *live)
{
    family_add(family_begin(out, "build_info", "The version."), LABELS("version", MEMTRACE_VERSION),
               1);
    family_single(out, "start_time_seconds", "When tracing began, since 1970.",
                  seconds(live->start_unix_ns));
    family_single(out, "epochs_total", "Epochs that have ended.", aggregator->epoch);
    if (aggregator->epoch)
        write_figures(out, aggregator, live);
}

void prometheus_write_pushes(FILE *out, struct push_stats stats)
{
    static const char *const outcomes[PUSH_OUTCOME_COUNT] = {
        [PUSH_SENT] = "sent", [PUSH_REFUSED] = "refused", [PUSH_DROPPED] = "dropped"};
    struct family profiles =
        family_begin(out, "push_profiles_total", "Profiles that left the queue.");

    for (size_t i = 0; i < PUSH_OUTCOME_COUNT; i++)
        family_add(profiles, LABELS("result", outcomes[i]), (double)stats.by_outcome[i]);
    family_single(out, "push_failed_requests_total", "Requests that failed.",
                  (double)stats.failed_requests);
    family_single(out, "push_failing", "1 if the latest request failed.", stats.failing);
    family_single(out, "push_queue_profiles", "Profiles that wait.", (double)stats.waiting);
    family_single(out, "push_queue_bytes", "Their size.", (double)stats.waiting_bytes);
}
