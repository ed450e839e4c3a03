#include "calls.h"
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

static void print_heap(const struct report *report)
{
    const struct tally *all = &report->ledger->all;
    const struct figures *figures = figures_of(report);
    FILE *out = report->out;

    fprintf(out, LABEL "%s live in %s", "heap", words_bytes((double)all->live.actual).text,
            words_count(all->live.blocks, "block").text);
    if (report->period == PERIOD_INTERVAL)
        fprintf(out, " (%s%s)", figures->growth.actual < 0 ? "" : "+",
                words_bytes((double)figures->growth.actual).text);
    fprintf(out, "; peak %s%s", report->ledger->tallies.count > 1 ? "at most " : "",
            words_bytes((double)figures->peak_actual).text);
    if (all->memory.rss)
        fprintf(out, "; RSS %s", words_bytes((double)all->memory.rss).text);
    if (all->memory.swapped)
        fprintf(out, "; swapped %s", words_bytes((double)all->memory.swapped).text);
    fputc('\n', out);
}

static void print_flow(const struct report *report, const char *label, struct amount amount)
{
    const struct span *span = &report->ledger->spans[report->period];
    double seconds = (double)(span->end_ns - span->start_ns) / NS_PER_S;

    fprintf(report->out, LABEL "%s in %s", label, words_bytes((double)amount.actual).text,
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
    print_flow(report, "free", figures->freed);
    if (figures->older_frees)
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
    print_heap(report);
    print_calls(report);
    print_endings(report);
    print_caveats(report);
}

static void print_amount(FILE *out, struct amount amount, enum weight weight, bool growth)
{
    int64_t bytes = weight == WEIGHT_REQUESTED ? amount.requested : amount.actual;

    fprintf(out, "%s%s%s%s%s", growth ? "+" : "", words_bytes((double)bytes).text,
            weight == WEIGHT_REQUESTED ? " requested" : "",
            !growth             ? " in "
            : amount.blocks < 0 ? ", "
                                : ", +",
            words_count(amount.blocks, "block").text);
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
    fprintf(out, "  #%-3zu%s", *number, entry->estimate ? "about " : "");
    print_amount(out, entry->amount, profile->weight, growth);
    fprintf(out, " (%s)",
            words_share((double)entry->value, (double)amount_weigh(profile->total, profile->weight))
                .text);
    if (report->ledger->all.processes > 1)
        fprintf(out, " in %s (pid %d)", process->name, process->pid);
    if (!repeated) {
        fputc('\n', out);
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
    else if ((uint64_t)profile->total.actual != peak)
        fprintf(report->out, "  These stacks hold %s of the peak's %s bytes.\n",
                words_number(profile->total.actual).text, words_number((int64_t)peak).text);
}

static void print_profile(struct report *report, const char *title, enum measure measure,
                          const struct profile *profile)
{
    size_t shown = profile_top(profile, report->top);
    bool growth = measure == MEASURE_INTERVAL_GROWTH;
    struct amount rest = profile->total;
    FILE *out = report->out;

    fprintf(out, "\n%s: %s", title, profile->estimate ? "about " : "");
    if (!shown) {
        fputs("nothing\n", out);
        return;
    }
    print_amount(out, profile->total, profile->weight, growth);
    fprintf(out, ", from %s\n", words_count((int64_t)profile->entries.count, "stack").text);
    if (measure == MEASURE_AT_PEAK)
        print_peak_notes(report, profile);
    for (size_t i = 0; i < shown; i++) {
        print_entry(report, profile, &profile->entries.items[i], growth);
        amount_add(&rest, profile->entries.items[i].amount, -1);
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
    struct profile profile;

    profile_build(report->ledger, &(struct profile_request){.measure = measure}, &profile);
    if (profile.entries.count || measure == MEASURE_LIVE)
        print_profile(report, title, measure, &profile);
    profile_free(&profile);
}

void report_interval(FILE *out, const struct ledger *ledger, uint64_t start_unix_ns, unsigned top)
{
    struct report report = report_new(out, ledger, PERIOD_INTERVAL, top);
    uint64_t now = start_unix_ns + ledger->spans[PERIOD_INTERVAL].end_ns;

    fprintf(out, "== %s: ", words_time(now, false).text);
    print_overview(&report);
    print_section(&report, "Grew", MEASURE_INTERVAL_GROWTH);
    print_section(&report, "Allocated", MEASURE_INTERVAL_ALLOCATED);
    fputc('\n', out);
    table_free(&report.shown);
}

void report_summary(FILE *out, const struct ledger *ledger, const char *recording, unsigned top)
{
    static const enum view sections[] = {VIEW_LIVE, VIEW_PEAK, VIEW_ALLOC};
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
    if (answer->profile->estimate &&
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
