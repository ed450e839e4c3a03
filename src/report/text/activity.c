#include "report/text/activity.h"
#include "model/container.h"
#include "model/words.h"

#include <math.h>

void activity_print_amount(FILE *out, enum metric metric, struct quantity amount)
{
    fprintf(out, "%s%s", amount.samples ? "about " : "",
            words_weighed(metric, WEIGHT_ACTUAL, (double)amount.value, amount.samples).text);
    if (metric != METRIC_OFF_CPU)
        fprintf(out, " in %s", words_count(amount.count, metrics[metric].noun).text);
}

static struct quantity amount_of(const struct aggregator *aggregator, enum period period,
                                 enum metric metric)
{
    return activity_quantity(&aggregator->sampling, metric,
                             figures_activity(&aggregator->all.over[period], metric));
}

static double percent_of_a_cpu(const struct aggregator *aggregator, enum period period, int64_t ns)
{
    return 100 * (double)ns /
           fmax((double)figures_recorded_ns(&aggregator->all.over[period],
                                            aggregator->spans[period]),
                1);
}

static void print_cpu(const struct report *report)
{
    const struct aggregator *aggregator = report->aggregator;
    enum period period = report->period;
    FILE *out = report->out;
    struct quantity cpu = amount_of(aggregator, period, METRIC_CPU);
    double whole = (double)aggregator->all.over[period].whole_cpu_samples;

    fprintf(out, LABEL, "cpu");
    if (cpu.count) {
        activity_print_amount(out, METRIC_CPU, cpu);
        fprintf(out, ", %.0f%% of a CPU", percent_of_a_cpu(aggregator, period, cpu.value));
        if (!report->excerpt || whole < (double)cpu.count)
            fprintf(out, "; %s whole stacks", words_share(whole, (double)cpu.count).text);
    } else {
        fputs("no sample", out);
    }
    if (!report->excerpt)
        fprintf(out, "; sampler %s at %u Hz", cpu_mode_terms[aggregator->sampling.cpu].name,
                aggregator->sampling.frequency);
    fputc('\n', out);
    if (!sampling_has(&aggregator->sampling, METRIC_OFF_CPU))
        return;

    double off = (double)amount_of(aggregator, period, METRIC_OFF_CPU).actual;
    fprintf(out, LABEL "%s, about %s of the threads' time\n", "off cpu",
            words_thread_time(off).text, words_share(off, off + (double)cpu.value).text);
}

static void print_rss(FILE *out, const struct aggregator *aggregator)
{
    const struct memory_use *memory = &aggregator->all.memory;
    struct rss_parts parts = aggregator_rss_parts(aggregator, &aggregator->all);
    struct quantity live = totals_live(&aggregator->all);
    bool heap = aggregator_has_heap(aggregator), mappings = aggregator->sampling.mappings;

    fprintf(out, LABEL "%s: ", "RSS", words_bytes((double)memory->rss).text);
    if (totals_is_unmeasured(&aggregator->all))
        fputs("traced heap not measured yet, ", out);
    else if (heap && live.samples)
        fprintf(out, "traced heap roughly %s, ", words_rough_bytes((double)parts.heap).text);
    else if (heap)
        fprintf(out, "traced heap %s, ", words_bytes((double)parts.heap).text);
    if (mappings)
        fprintf(out, "other mappings %s (address space), ",
                words_bytes((double)parts.mappings).text);
    fprintf(out, "files %s", words_bytes((double)parts.files).text);
    if (parts.heap + parts.mappings > memory->anonymous)
        fprintf(out, "; only %s of anonymous memory is resident",
                words_bytes((double)memory->anonymous).text);
    else
        fprintf(out, ", %s %s", heap || mappings ? "the rest" : "anonymous",
                live.samples ? words_rough_bytes((double)parts.rest).text
                             : words_bytes((double)parts.rest).text);
    if (memory->swapped)
        fprintf(out, "; swapped %s", words_bytes((double)memory->swapped).text);
    if (parts.without_ended)
        fputs("; without what ended processes left", out);
    fputs(aggregator->by_pid.count > 1 ? "; shared pages count in each process\n" : "\n", out);
}

/* The next line then gives the parts, as a scan has measured them. */
static bool has_scanned_parts(const struct aggregator *aggregator)
{
    const struct process_definition *process =
        catalog_process(aggregator->catalog, aggregator->all.process);
    const struct kept_scan *kept = process ? scans_shown(&aggregator->scans, process->pid) : NULL;

    return aggregator->by_pid.count == 1 && kept && kept->process == process->id &&
           kept->scan.summary.depth >= SCAN_CENSUS;
}

static void print_rss_alone(FILE *out, const struct memory_use *memory)
{
    fprintf(out, LABEL "%s", "RSS", words_bytes((double)memory->rss).text);
    if (memory->swapped)
        fprintf(out, "; swapped %s", words_bytes((double)memory->swapped).text);
    fputc('\n', out);
}

/* Each has counted as a page of the machine that made the recording. */
static void print_faults(FILE *out, struct quantity faults)
{
    fprintf(out, LABEL, "faults");
    activity_print_amount(out, METRIC_FAULT, faults);
    if (faults.count > 0)
        fprintf(out, ", at %.0f KiB each", (double)faults.value / (double)faults.count / 1024);
    fputc('\n', out);
}

void activity_print_overview(const struct report *report)
{
    const struct aggregator *aggregator = report->aggregator;
    enum period period = report->period;
    FILE *out = report->out;

    report_piece(report, aggregator_has_heap(aggregator) ? RANK_ACTIVITY : RANK_TOTALS);
    if (sampling_has(&aggregator->sampling, METRIC_CPU))
        print_cpu(report);
    report_piece(report, RANK_ASKED);
    if (sampling_has(&aggregator->sampling, METRIC_FAULT))
        print_faults(out, amount_of(aggregator, period, METRIC_FAULT));
    if (sampling_has(&aggregator->sampling, METRIC_MAPPED)) {
        fprintf(out, LABEL, "mmap");
        activity_print_amount(out, METRIC_MAPPED, aggregator->all.mapped);
        if (period == PERIOD_INTERVAL)
            fprintf(out, " (%s)", words_change((double)figures_of(report)->mapped_growth).text);
        if (aggregator_is_incomplete(aggregator, METRIC_MAPPED))
            fputs("; " CALLS_UNSEEN, out);
        fputc('\n', out);
    }
    report_piece(report, RANK_TOTALS);
    if (aggregator->all.memory.rss && has_scanned_parts(aggregator))
        print_rss_alone(out, &aggregator->all.memory);
    else if (aggregator->all.memory.rss)
        print_rss(out, aggregator);
}

static void print_process(FILE *out, const struct aggregator *aggregator, uint32_t id)
{
    const struct process_definition *process = catalog_process(aggregator->catalog, id);
    struct container container = container_of_cgroup(process->cgroup);

    fprintf(out, "%s (pid %d", process->name, process->pid);
    if (aggregator->sampling.whole_machine && *container.id)
        fprintf(out, ", container %.12s", container.id);
    else if (aggregator->sampling.whole_machine && *process->cgroup)
        fprintf(out, ", cgroup %s", process->cgroup);
    fputc(')', out);
}

void activity_print_process(FILE *out, const struct aggregator *aggregator, uint32_t id)
{
    fputs(" in ", out);
    print_process(out, aggregator, id);
}

static void print_ranking(const struct report *report, enum ranking ranking, unsigned top)
{
    const struct aggregator *aggregator = report->aggregator;
    enum period period = report->period;
    FILE *out = report->out;
    struct ranked ranked;

    aggregator_rank(aggregator, period, ranking, &ranked);
    report_piece(report, RANK_SUSPECTS);
    if (ranked.list.count)
        fputs(ranking == RANK_BY_CPU ? "\nProcesses by CPU, estimated:\n"
                                     : "\nProcesses by growth of anonymous memory:\n",
              out);
    for (size_t i = 0; i < ranked.list.count && (!top || i < top); i++) {
        const struct process_totals *totals = ranked.list.items[i];
        const struct period_figures *figures = &totals->over[period];
        int64_t ns = figures_activity(figures, METRIC_CPU).value;

        report_next_piece(report, RANK_SUSPECTS, i);
        if (ranking == RANK_BY_CPU)
            fprintf(out, "  %8s  %5.1f%% of a CPU  ", words_thread_time((double)ns).text,
                    percent_of_a_cpu(aggregator, period, ns));
        else
            fprintf(out, "  +%-9s  RSS %-9s  ", words_bytes((double)figures->memory_growth).text,
                    words_bytes((double)totals->memory.rss).text);
        print_process(out, aggregator, totals->process);
        fputc('\n', out);
    }
    if (top && ranked.list.count > top && !report->excerpt)
        fprintf(out, "  and %zu more\n", ranked.list.count - top);
    array_free(&ranked.list);
}

void activity_print_rankings(const struct report *report, unsigned top)
{
    if (!report->aggregator->sampling.whole_machine || report->aggregator->filter.pid)
        return;
    print_ranking(report, RANK_BY_CPU, top);
    print_ranking(report, RANK_BY_GROWTH, top);
}
