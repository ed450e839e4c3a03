#include "calls.h"
#include "suspects.h"
#include "units.h"
#include "view.h"

#include <math.h>
#include <stdlib.h>

#define LABEL "  %-8s"

struct report {
    FILE *out;
    const struct ledger *ledger;
    enum period period;
    unsigned top;
    struct table shown; /* a stack's index to the number that it was printed under */
};

static struct report report_new(FILE *out, const struct ledger *ledger, enum period period,
                                unsigned top)
{
    return (struct report){out, ledger, period, top, TABLE_OF(size_t)};
}

static const struct figures *figures_of(const struct report *report)
{
    return &report->ledger->all.over[report->period];
}

/* Ends the heading that the caller began. */
static void print_subject(const struct report *report)
{
    const struct ledger *ledger = report->ledger;
    const struct process_definition *process =
        catalog_process(ledger->catalog, ledger->all.process);
    const struct span *span = &ledger->spans[report->period];
    const char *joint = "; heap mode ";

    fprintf(report->out, "%s to %s", words_duration(span->start_ns).text,
            words_duration(span->end_ns).text);
    if (ledger->tallies.count > 1)
        fprintf(report->out, "; %zu processes", ledger->tallies.count);
    else if (process)
        fprintf(report->out, "; %s (pid %d%s%s)", process->name, process->pid,
                *process->allocator ? ", " : "", process->allocator);
    for (int mode = 0; mode < HEAP_MODE_COUNT; mode++) {
        if (figures_of(report)->modes >> mode & 1) {
            fprintf(report->out, "%s%s", joint, heap_mode_terms[mode].name);
            joint = " and ";
        }
    }
    fputs(figures_are_estimates(figures_of(report)) ? " (estimates)\n" : "\n", report->out);
}

static void print_cost(const struct report *report)
{
    const struct figures *figures = figures_of(report);
    double percent = 100 * (double)figures->cost_ns / fmax((double)figures->work_ns, 1);
    FILE *out = report->out;

    fprintf(out, LABEL, "cost");
    if (!figures->work_ns)
        fputs("overhead not measured", out);
    else if (percent < 0.1)
        fputs("overhead under 0.1%", out);
    else
        fprintf(out, "overhead about %.*f%%", percent < 9.95, percent);
    if (figures_have_windows(figures) || figures->windows)
        fprintf(out, "; %s", words_count((int64_t)figures->windows, "window").text);
    if (figures_are_estimates(figures))
        fprintf(out, "; %s", words_count(figures->allocated.samples, "sample").text);
    if (figures->sample_bytes)
        fprintf(out, ", one per %s allocated", words_bytes((double)figures->sample_bytes).text);
    fputc('\n', out);
}

/* " in 3 blocks", or as much of it as an estimate supports. */
static void print_blocks(FILE *out, struct quantity amount, const char *noun)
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
    const struct figures *figures = figures_of(report);
    struct quantity peak = quantity_sampled(figures->peak_actual, figures->sample_bytes);
    FILE *out = report->out;

    if (report->period == PERIOD_INTERVAL && figures_are_estimates(figures))
        fprintf(out, "; changed by %s",
                words_byte_range(tally_growth_range(&report->ledger->all, report->period)).text);
    else if (report->period == PERIOD_INTERVAL)
        fprintf(out, " (%s%s)", figures->growth.actual < 0 ? "" : "+",
                words_bytes((double)figures->growth.actual).text);
    fprintf(out, "; peak %s%s", report->ledger->tallies.count > 1 ? "at most " : "",
            words_quantity(peak, peak.actual).text);
}

static void print_heap(const struct report *report)
{
    const struct tally *all = &report->ledger->all;
    const struct figures *figures = figures_of(report);
    struct quantity live = tally_live(all);
    FILE *out = report->out;

    if (figures_are_estimates(figures) && !live.samples && !live.blocks) {
        fprintf(out, LABEL "no sampled block is known to be live", "heap");
    } else {
        fprintf(out, LABEL "%s live", "heap", words_quantity(live, live.actual).text);
        print_blocks(out, live, "block");
    }
    if (!figures_have_windows(figures))
        print_growth_and_peak(report);
    if (all->memory.rss)
        fprintf(out, "; RSS %s", words_bytes((double)all->memory.rss).text);
    if (all->memory.swapped)
        fprintf(out, "; swapped %s", words_bytes((double)all->memory.swapped).text);
    fputc('\n', out);
}

static void print_estimated_flow(FILE *out, struct quantity amount, double seconds)
{
    struct range bytes = quantity_range(amount), calls = quantity_range_of(amount, amount.blocks);
    struct words byte_rates =
        words_byte_range((struct range){bytes.low / seconds, bytes.high / seconds});
    struct words call_rates =
        words_number_range((struct range){calls.low / seconds, calls.high / seconds});

    if (quantity_is_vague(amount))
        fprintf(out, "the rate is known only as a range: %s a second, in %s calls", byte_rates.text,
                call_rates.text);
    else
        fprintf(out, "about %s/s (%s/s), about %s calls/s (%s)",
                words_rough_bytes((double)amount.actual / seconds).text, byte_rates.text,
                words_rough_number((double)amount.blocks / seconds).text, call_rates.text);
}

static void print_flow(const struct report *report, const char *label, struct quantity amount)
{
    double seconds = span_seconds(report->ledger->spans[report->period]);

    fprintf(report->out, LABEL, label);
    if (amount.samples && seconds > 0) {
        print_estimated_flow(report->out, amount, seconds);
        return;
    }
    if (!amount.blocks && figures_are_estimates(figures_of(report))) {
        fputs("none was seen", report->out);
        return;
    }
    fprintf(report->out, "%s in %s", words_bytes((double)amount.actual).text,
            words_count(amount.blocks, "call").text);
    if (seconds > 0 && amount.blocks) {
        double rate = (double)amount.blocks / seconds;

        fprintf(report->out, "; %s/s, ", words_bytes((double)amount.actual / seconds).text);
        if (rate < 10)
            fprintf(report->out, "%.2g calls/s", rate);
        else
            fprintf(report->out, "%s calls/s", words_number(llround(rate)).text);
    }
}

static void print_calls(const struct report *report)
{
    const struct figures *figures = figures_of(report);
    FILE *out = report->out;

    print_flow(report, "alloc", figures->allocated);
    if (figures->failed_allocations)
        fprintf(out, "; %s failed", words_number((int64_t)figures->failed_allocations).text);
    fputc('\n', out);
    /* A window sees the frees of its own blocks only. */
    if (figures_have_windows(figures))
        return;
    print_flow(report, "free", figures->freed);
    if (figures->older_frees && !figures_are_estimates(figures))
        fprintf(out, "; %s more of untraced blocks",
                words_number((int64_t)figures->older_frees).text);
    fputc('\n', out);
}

static void print_endings(const struct report *report)
{
    const struct figures *figures = figures_of(report);
    double all = (double)figures->allocated.blocks;

    if (!figures->allocated.blocks)
        return;
    fprintf(report->out, LABEL "%s of allocations have a whole stack\n", "stacks",
            words_share((double)figures->by_ending[STACK_WHOLE], all).text);
    for (int ending = 0; ending < STACK_ENDING_COUNT; ending++)
        if (ending != STACK_WHOLE && figures->by_ending[ending])
            fprintf(report->out, LABEL "%s stop early: %s\n", "",
                    words_share((double)figures->by_ending[ending], all).text,
                    ending_terms[ending].meaning);
}

static void print_caveats(const struct report *report)
{
    const struct ledger *ledger = report->ledger;
    bool attached = false, inexact = false;

    table_each (slot, &ledger->heaps) {
        const struct process_definition *process =
            catalog_process(ledger->catalog, (uint32_t)table_key(&ledger->heaps, slot));

        attached |= !process->from_start;
        inexact |= *process->allocator && !process->actual_is_exact;
    }
    if (attached && report->period != PERIOD_INTERVAL)
        fprintf(report->out, LABEL "blocks from before the trace are in RSS only\n", "note");
    if (figures_have_windows(figures_of(report)) && report->period != PERIOD_INTERVAL)
        fprintf(report->out,
                LABEL "windows give no peak and no frees (--heap exact does); live blocks are "
                      "those that pass checks\n",
                "note");
    if (inexact)
        fprintf(report->out, LABEL "requested sizes stand in for some actual sizes\n", "note");
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (ledger->losses[loss])
            fprintf(report->out, LABEL "%s %s\n" LABEL "remedy: %s\n", "LOST",
                    words_number((int64_t)ledger->losses[loss]).text, loss_terms[loss].meaning, "",
                    loss_terms[loss].remedy);
}

static void print_overview(const struct report *report)
{
    print_subject(report);
    print_cost(report);
    print_heap(report);
    print_calls(report);
    print_endings(report);
    print_caveats(report);
}

static void print_amount(FILE *out, struct quantity amount, enum weight weight, bool growth)
{
    int64_t bytes = weight == WEIGHT_REQUESTED ? amount.requested : amount.actual;

    if (amount.samples) {
        fprintf(out, "%s%s", words_quantity(amount, bytes).text,
                weight == WEIGHT_REQUESTED ? " requested" : "");
        print_blocks(out, amount, "block");
        return;
    }
    fprintf(out, "%s%s%s%s%s", growth ? "+" : "", words_bytes((double)bytes).text,
            weight == WEIGHT_REQUESTED ? " requested" : "",
            !growth             ? " in "
            : amount.blocks < 0 ? ", "
                                : ", +",
            words_count(amount.blocks, "block").text);
}

static void print_weight(FILE *out, const struct profile *profile,
                         const struct profile_entry *entry, bool growth)
{
    double share = profile_share(profile, entry);

    if (!entry->amount.samples) {
        fputs(entry->estimate ? "about " : "", out);
        print_amount(out, entry->amount, profile->weight, growth);
        fprintf(out, " (%s%s)", profile->total.samples ? "about " : "", words_share(share, 1).text);
        return;
    }
    if (!quantity_is_vague(entry->amount)) {
        print_amount(out, entry->amount, profile->weight, growth);
        fputs("; ", out);
    }
    fprintf(
        out, "about %s, from %s",
        words_share_range(share, quantity_share_range(entry->amount, profile->total, share)).text,
        words_count(entry->amount.samples, "sample").text);
}

static void print_entry(struct report *report, const struct profile *profile,
                        const struct profile_entry *entry, bool growth)
{
    const struct catalog *catalog = profile->catalog;
    const struct process_definition *process = catalog_process(catalog, entry->stack->process);
    size_t *number = table_put(&report->shown, entry->stack->alike);
    bool repeated = *number;
    FILE *out = report->out;

    if (!repeated)
        *number = report->shown.count;
    fprintf(out, "  #%-3zu", *number);
    if (entry->suspicion.grounds)
        suspect_print_growth(out, entry);
    else
        print_weight(out, profile, entry, growth);
    if (report->ledger->all.processes > 1)
        fprintf(out, " in %s (pid %d)", process->name, process->pid);
    if (!repeated) {
        fputc('\n', out);
        if (entry->suspicion.grounds)
            suspect_print_evidence(out, entry);
        calls_print(out, catalog, entry->stack);
        return;
    }

    struct calls calls = {0};
    catalog_calls(catalog, entry->stack, &calls);
    fprintf(out, ": %s, as above\n",
            calls.list.count ? catalog_name(catalog, calls.list.items->source.function) : "stack");
    array_free(&calls.list);
}

static void print_peak_notes(const struct report *report, const struct profile *profile)
{
    uint64_t peak = figures_of(report)->peak_actual;

    if (report->ledger->all.processes > 1)
        fputs("  Each process is shown at its own peak; they need not have coincided.\n",
              report->out);
    else if ((uint64_t)profile->total.actual != peak && !profile->estimate)
        fprintf(report->out, "  These stacks hold %s of the peak's %s bytes.\n",
                words_number(profile->total.actual).text, words_number((int64_t)peak).text);
}

static bool has_estimates(const struct profile *profile)
{
    array_each (entry, &profile->entries)
        if (entry->estimate)
            return true;
    return false;
}

static void print_leaks(struct report *report, const char *title, const struct profile *profile)
{
    size_t shown = profile_top(profile, report->top), count = profile->entries.count;

    fprintf(report->out, "\n%s: ", title);
    suspects_print_verdict(report->out, profile);
    for (size_t i = 0; i < shown; i++)
        print_entry(report, profile, &profile->entries.items[i], false);
    if (shown < count)
        fprintf(report->out, "  and %s (-T 0 shows all)\n",
                words_count((int64_t)(count - shown), "more suspect").text);
}

static void print_profile(struct report *report, const char *title, enum measure measure,
                          const struct profile *profile)
{
    size_t shown = profile_top(profile, report->top);
    bool growth = measure == MEASURE_INTERVAL_GROWTH;
    struct quantity rest = profile->total;
    FILE *out = report->out;

    if (measure == MEASURE_LEAKS) {
        print_leaks(report, title, profile);
        return;
    }
    fprintf(out, "\n%s: ", title);
    if (!shown) {
        fputs(profile->estimate ? "nothing that was seen\n" : "nothing\n", out);
        return;
    }
    if (!profile->total.samples && has_estimates(profile))
        fputs("about ", out);
    print_amount(out, profile->total, profile->weight, growth);
    fprintf(out, ", from %s\n", words_count((int64_t)profile->entries.count, "stack").text);
    if (quantity_is_vague(profile->total))
        fputs("  Windows slow what they measure, so the total is known only as that range. These "
              "are shares.\n",
              out);
    if (measure == MEASURE_AT_PEAK)
        print_peak_notes(report, profile);
    for (size_t i = 0; i < shown; i++) {
        print_entry(report, profile, &profile->entries.items[i], growth);
        quantity_add(&rest, profile->entries.items[i].amount, -1);
    }
    if (shown < profile->entries.count) {
        fputs("  and ", out);
        print_amount(out, rest, profile->weight, growth);
        fprintf(out, " from %s (-T 0 shows all)\n",
                words_count((int64_t)(profile->entries.count - shown), "more stack").text);
    }
}

static void print_section(struct report *report, const char *title, enum measure measure)
{
    bool needs_every_call = measure == MEASURE_AT_PEAK || measure == MEASURE_INTERVAL_GROWTH;
    struct profile profile;

    if (needs_every_call && figures_have_windows(figures_of(report)))
        return;
    profile_build(report->ledger, &(struct profile_request){.measure = measure}, &profile);
    if (profile.entries.count || measure_has_ages(measure))
        print_profile(report, title, measure, &profile);
    profile_free(&profile);
}

void report_interval(FILE *out, const struct ledger *ledger, uint64_t start_unix_ns, unsigned top)
{
    struct report report = report_new(out, ledger, PERIOD_INTERVAL, top);
    uint64_t now = start_unix_ns + ledger->spans[PERIOD_INTERVAL].end_ns;

    fprintf(out, "== %s: ", words_time(now, false).text);
    print_overview(&report);
    print_section(&report, views[VIEW_LEAKS].title, MEASURE_LEAKS);
    print_section(&report, "Grew", MEASURE_INTERVAL_GROWTH);
    print_section(&report, "Allocated", MEASURE_INTERVAL_ALLOCATED);
    fputc('\n', out);
    table_free(&report.shown);
}

void report_summary(FILE *out, const struct ledger *ledger, const char *recording, unsigned top)
{
    static const enum view sections[] = {VIEW_LEAKS, VIEW_LIVE, VIEW_PEAK, VIEW_ALLOC};
    struct report report = report_new(out, ledger, PERIOD_RUN, top);

    fputs("== Summary: ", out);
    print_overview(&report);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        print_section(&report, views[sections[i]].title, views[sections[i]].measure);
    if (recording) {
        char *path = text_printable(recording);

        fprintf(out, "\nRecorded in %s; see `memtrace report`.\n", path);
        free(path);
    }
    table_free(&report.shown);
}

static void print_selection(FILE *out, const struct answer *answer)
{
    const struct selection *selection = answer->selection;

    if (!answer->facts.finished)
        fprintf(out,
                LABEL "the recording is unfinished: memtrace is still writing it, or was cut "
                      "short\n",
                "NOTE");
    if (selection->older_ns)
        fprintf(out, LABEL "blocks from the epochs that ended at least %s before the end\n",
                "older", words_duration(selection->older_ns).text);
    if (selection->focus) {
        char *focus = text_printable(selection->focus);

        fprintf(out, LABEL "stacks with a function that matches %s\n", "focus", focus);
        free(focus);
    }
    if (answer->profile->estimate && !answer->profile->total.samples &&
        !figures_are_estimates(&answer->ledger->all.over[PERIOD_SELECTED]))
        fprintf(out,
                LABEL "\"about\" marks an estimate: the selection cuts through old blocks "
                      "that were counted together\n",
                "note");
}

void report_answer(FILE *out, const struct answer *answer)
{
    struct report report = report_new(out, answer->ledger, PERIOD_SELECTED, answer->top);
    const struct view_definition *view = &views[answer->selection->view];

    fprintf(out, "== Recorded %s: ", words_time(answer->facts.start_unix_ns, true).text);
    print_overview(&report);
    print_selection(out, answer);
    print_profile(&report, view->title, view->measure, answer->profile);
    table_free(&report.shown);
}

void report_losses(const struct ledger *ledger)
{
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (ledger->losses[loss])
            notice("lost: %s %s; %s", words_number((int64_t)ledger->losses[loss]).text,
                   loss_terms[loss].meaning, loss_terms[loss].remedy);
}
