#include "report/text/overview.h"
#include "model/words.h"
#include "report/text/activity.h"
#include "report/text/scans.h"

#include <math.h>

static bool is_incomplete(const struct report *report)
{
    return aggregator_is_incomplete(report->aggregator, METRIC_ALLOC);
}

static void print_mode(const struct report *report)
{
    unsigned modes = heap_modes_with(figures_of(report)->modes, MODE_TRACES_HEAP);

    if (modes)
        fprintf(report->out, "; heap mode %s", words_heap_modes(modes, " and ").text);
    if (figures_are_estimates(figures_of(report)))
        fputs(" (estimates)", report->out);
    if (aggregator_has_heap(report->aggregator) && is_incomplete(report))
        fputs(", but " CALLS_UNSEEN, report->out);
}

/* Ends the heading that the caller began. */
static void print_subject(const struct report *report)
{
    const struct aggregator *aggregator = report->aggregator;
    const struct process_definition *process =
        catalog_process(aggregator->catalog, aggregator->all.process);
    const struct span *span = &aggregator->spans[report->period];

    fprintf(report->out, "%s to %s", words_duration(span->start_ns).text,
            words_duration(span->end_ns).text);
    if (aggregator->by_pid.count > 1)
        fprintf(report->out, "; %zu processes", aggregator->by_pid.count);
    else if (process)
        fprintf(report->out, "; %s (pid %d%s%s)", process->name, process->pid,
                *process->allocator ? ", " : "", process->allocator);
    if (!report->excerpt)
        print_mode(report);
    fprintf(report->out, "%s\n", report->palette->plain);
}

static void print_cost(const struct report *report)
{
    const struct period_figures *figures = figures_of(report);
    double percent =
        100 * aggregator_overhead(report->aggregator, &report->aggregator->all, report->period);
    FILE *out = report->out;

    if (!aggregator_has_heap(report->aggregator) && !figures->cost_ns)
        return;
    report_piece(report, RANK_TOTALS);
    fprintf(out, LABEL, "cost");
    if (isnan(percent))
        fputs("overhead not measured", out);
    else if (percent < 0.1)
        fputs("overhead under 0.1%", out);
    else
        fprintf(out, "overhead about %.*f%%", percent < 9.95, percent);
    if (report->aggregator->sampling.whole_machine)
        fputs(" of one CPU, in the probes alone", out);
    if (report->excerpt) {
        print_mode(report);
        fputc('\n', out);
        return;
    }
    if (figures_have_windows(figures) || figures->windows)
        fprintf(out, "; %s", words_count((int64_t)figures->windows, "window").text);
    if (figures_are_estimates(figures))
        fprintf(out, "; %s seen", words_count(figures->allocated.samples, "allocation").text);
    if (figures->sample_bytes)
        fprintf(out, ", one per %s allocated", words_bytes((double)figures->sample_bytes).text);
    fputc('\n', out);
}

void overview_print_blocks(FILE *out, struct quantity amount, const char *noun)
{
    if (!amount.samples)
        fprintf(out, " in %s", words_count(amount.blocks, noun).text);
    else if (quantity_is_vague(amount))
        fprintf(out, " in %s %ss",
                words_number_range(quantity_range_of(amount, amount.blocks)).text, noun);
    else
        fprintf(out, " in about %s %s%s", words_rough_number((double)amount.blocks).text, noun,
                amount.blocks == 1 ? "" : "s");
}

static void print_growth_and_peak(const struct report *report)
{
    const struct period_figures *figures = figures_of(report);
    struct quantity peak = quantity_sampled(figures->peak_actual, figures->sample_bytes);
    FILE *out = report->out;

    if (report->period == PERIOD_INTERVAL && figures_are_estimates(figures))
        fprintf(
            out, "; changed by %s",
            words_byte_range(totals_growth_range(&report->aggregator->all, report->period)).text);
    else if (report->period == PERIOD_INTERVAL)
        fprintf(out, " (%s)", words_change((double)figures->growth.actual).text);
    fprintf(out, "; peak %s%s", report->aggregator->by_pid.count > 1 ? "at most " : "",
            words_quantity(peak, peak.actual).text);
}

static void print_heap(const struct report *report)
{
    const struct process_totals *all = &report->aggregator->all;
    const struct period_figures *figures = figures_of(report);
    struct quantity live = totals_live(all);
    FILE *out = report->out;

    /* The heap that windows saw says little beside a scan's. */
    if (report->excerpt && figures_have_windows(figures) &&
        (report->aggregator->scans.count || !live.blocks))
        return;
    report_piece(report, RANK_MEMORY);
    if (totals_is_unmeasured(all)) {
        fprintf(out, LABEL "not measured yet: no window has ended", "heap");
    } else if (figures_are_estimates(figures) && !live.samples && !live.blocks) {
        fprintf(out, LABEL "none of the blocks seen is known to be live", "heap");
    } else if (is_incomplete(report) && !live.blocks) {
        fprintf(out, LABEL "no block is known to be live", "heap");
    } else {
        fprintf(out, LABEL "%s live", "heap", words_quantity(live, live.actual).text);
        overview_print_blocks(out, live, "block");
    }
    if (!figures_have_windows(figures) && (figures->peak_actual || !is_incomplete(report)))
        print_growth_and_peak(report);
    if (is_incomplete(report))
        fputs("; " CALLS_UNSEEN, out);
    fputc('\n', out);
}

static void print_estimated_flow(const struct report *report, struct quantity amount,
                                 double seconds)
{
    FILE *out = report->out;
    struct range bytes = quantity_range(amount), calls = quantity_range_of(amount, amount.blocks);
    struct words byte_rates =
        words_byte_range((struct range){bytes.low / seconds, bytes.high / seconds});
    struct words call_rates =
        words_number_range((struct range){calls.low / seconds, calls.high / seconds});

    if (quantity_is_vague(amount))
        fprintf(out, "the rate is known only as a range: %s a second, in %s calls", byte_rates.text,
                call_rates.text);
    else
        fprintf(out, "about %s/s (%s/s), about %s calls/s",
                words_rough_bytes((double)amount.actual / seconds).text, byte_rates.text,
                words_rough_number((double)amount.blocks / seconds).text);
    if (!quantity_is_vague(amount) && !report->excerpt)
        fprintf(out, " (%s)", call_rates.text);
}

/* `recorded` is the part of the amount that did not come while recording was stopped. */
static void print_flow(const struct report *report, const char *label, struct quantity amount,
                       struct quantity recorded)
{
    double seconds =
        figures_recorded_seconds(figures_of(report), report->aggregator->spans[report->period]);

    fprintf(report->out, LABEL, label);
    if (recorded.samples && seconds > 0) {
        print_estimated_flow(report, recorded, seconds);
        return;
    }
    if (!amount.blocks && (figures_are_estimates(figures_of(report)) || is_incomplete(report))) {
        fputs(is_incomplete(report) ? "none was seen, but " CALLS_UNSEEN : "none was seen",
              report->out);
        return;
    }

    /* Then these are the calls of the time that was traced exactly. */
    bool is_partial = !amount.samples && figures_have_windows(figures_of(report));
    fprintf(report->out, "%s%s in %s",
            amount.samples ? "about "
            : is_partial   ? "at least "
                           : "",
            words_bytes((double)amount.actual).text, words_count(amount.blocks, "call").text);
    if (is_partial) {
        fputs("; those between windows were not seen", report->out);
    } else if (seconds > 0 && recorded.blocks) {
        double rate = (double)recorded.blocks / seconds;

        fprintf(report->out, "; %s/s, ", words_bytes((double)recorded.actual / seconds).text);
        if (rate < 10)
            fprintf(report->out, "%.2g calls/s", rate);
        else
            fprintf(report->out, "%s calls/s", words_number(llround(rate)).text);
    }
}

static void print_calls(const struct report *report)
{
    const struct period_figures *figures = figures_of(report);
    FILE *out = report->out;

    report_piece(report, RANK_ACTIVITY);
    print_flow(report, "alloc", figures->allocated, figures->allocated);
    if (figures->failed_allocations)
        fprintf(out, "; %s failed", words_number((int64_t)figures->failed_allocations).text);
    fputc('\n', out);
    /* A window sees the frees of its own blocks only. */
    if (figures_have_windows(figures))
        return;
    report_piece(report, RANK_DETAIL);
    print_flow(report, "free", figures->freed, figures_recorded_frees(figures));
    if (figures->older_frees && !figures_are_estimates(figures))
        fprintf(out, "; %s more of untraced blocks",
                words_number((int64_t)figures->older_frees).text);
    fputc('\n', out);
}

static void print_endings(const struct report *report)
{
    const struct period_figures *figures = figures_of(report);
    double all = (double)figures->allocated.blocks;

    if (!figures->allocated.blocks ||
        (report->excerpt && (double)figures->by_ending[STACK_WHOLE] >= all))
        return;
    report_piece(report, RANK_DETAIL);
    fprintf(report->out, LABEL "%s of allocations have a whole stack\n", "stacks",
            words_share((double)figures->by_ending[STACK_WHOLE], all).text);
    for (int ending = 0; ending < STACK_ENDING_COUNT; ending++)
        if (ending != STACK_WHOLE && figures->by_ending[ending])
            fprintf(report->out, LABEL "%s stop early: %s\n", "",
                    words_share((double)figures->by_ending[ending], all).text,
                    ending_terms[ending].meaning);
}

static void print_events(const struct report *report)
{
    const struct period_figures *figures = figures_of(report);
    double events = (double)figures->events;

    if (!figures->events)
        return;
    report_piece(report, RANK_ASKED);
    fprintf(report->out, LABEL "%s", "events", words_number((int64_t)figures->events).text);
    if (aggregator_has_heap(report->aggregator) && !figures_have_windows(figures))
        fprintf(report->out, "; growth per event %s%s (%s requested); %s allocated per event",
                figures_are_estimates(figures) ? "about " : "",
                words_change((double)figures->growth.actual / events).text,
                words_change((double)figures->growth.requested / events).text,
                words_bytes((double)figures->allocated.actual / events).text);
    fputc('\n', report->out);
}

void overview_print_notices(const struct report *report, struct notices *notices)
{
    array_each (item, &notices->list) {
        enum notice_level level = notice_kinds[item->kind].level;
        bool warning = level == LEVEL_WARNING;

        report_piece(report, warning                 ? RANK_WARNING
                             : level == LEVEL_CAVEAT ? RANK_ASKED
                                                     : RANK_DETAIL);
        fprintf(report->out, "%s" LABEL "%s%s\n", warning ? report->palette->warning : "",
                item->kind == NOTICE_LOST ? "MISSED"
                : warning                 ? "NOTE"
                                          : "note",
                warning ? report->palette->plain : "", item->text);
        if (item->remedy)
            fprintf(report->out, LABEL "remedy: %s\n", "", item->remedy);
    }
    notices_free(notices);
}

void overview_print(const struct report *report)
{
    /* The heap's line has the first, and deaths end a report. */
    struct notices notices = {.except = NOTICE_BIT(NOTICE_UNMEASURED) | NOTICE_BIT(NOTICE_KILLED)};

    /* These would be the same in each interval, and the summary has them. */
    if (report->period == PERIOD_INTERVAL)
        notices.except |= NOTICE_BIT(NOTICE_ATTACHED) | NOTICE_BIT(NOTICE_WINDOWS);
    if (report->excerpt)
        notices.except |= NOTICE_BIT(NOTICE_WINDOWS);
    if (report->of_scan || (report->excerpt && report->aggregator->scans.count))
        notices.except |= NOTICE_BIT(NOTICE_ATTACHED);
    notices_add_run(&notices, report->aggregator, report->period, true);
    print_subject(report);
    print_cost(report);
    if (aggregator_has_heap(report->aggregator)) {
        print_heap(report);
        print_calls(report);
        print_endings(report);
    }
    print_events(report);
    activity_print_overview(report);
    scans_print_overview(report);
    overview_print_notices(report, &notices);
}
