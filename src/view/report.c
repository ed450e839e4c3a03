#include "activity.h"
#include "calls.h"
#include "overview.h"
#include "suspects.h"
#include "units.h"
#include "view.h"

#include <stdlib.h>

/* CPU is sampled by default, and must not push the heap off the screen. */
#define BRIEF_STACKS 5

static struct report report_new(FILE *out, const struct ledger *ledger, enum period period,
                                unsigned top)
{
    return (struct report){out, ledger, period, top, false, TABLE_OF(size_t)};
}

static void print_amount(FILE *out, const struct profile *profile, struct quantity amount,
                         bool growth)
{
    enum weight weight = profile->weight;
    int64_t bytes = weight == WEIGHT_REQUESTED ? amount.requested : amount.actual;

    if (profile->source != SOURCE_HEAP) {
        activity_print_amount(out, profile->source, amount);
        return;
    }
    if (amount.samples) {
        fprintf(out, "%s%s", words_quantity(amount, bytes).text,
                weight == WEIGHT_REQUESTED ? " requested" : "");
        overview_print_blocks(out, amount, "block");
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

    if (profile->source != SOURCE_HEAP) {
        fputs(entry->estimate && !entry->amount.samples ? "about " : "", out);
        print_amount(out, profile, entry->amount, growth);
        if (profile->source == SOURCE_WALL)
            fputs(entry->off_cpu ? " off CPU" : " on CPU", out);
        fprintf(out, " (%s)", words_share(share, 1).text);
        return;
    }
    if (!entry->amount.samples) {
        fputs(entry->estimate ? "about " : "", out);
        print_amount(out, profile, entry->amount, growth);
        fprintf(out, " (%s%s)", profile->total.samples ? "about " : "", words_share(share, 1).text);
        return;
    }
    if (!quantity_is_vague(entry->amount)) {
        print_amount(out, profile, entry->amount, growth);
        fputs("; ", out);
    }
    fprintf(
        out, "about %s, from %s",
        words_share_range(share, quantity_share_range(entry->amount, profile->total, share)).text,
        words_count(entry->amount.samples, "sample").text);
}

static void print_owner(const struct report *report, const struct profile *profile,
                        const struct stack *stack)
{
    if (report->ledger->all.processes > 1 || report->ledger->sampling.whole_machine)
        activity_print_process(report->out, report->ledger, stack->process);
    if (profile->split_threads && stack->thread)
        fprintf(report->out, " on thread %s (%d)", catalog_thread_name(profile->catalog, stack),
                stack->thread);
}

static void print_entry(struct report *report, const struct profile *profile,
                        const struct profile_entry *entry, bool growth)
{
    const struct catalog *catalog = profile->catalog;
    size_t *number = table_put(&report->shown, (uint64_t)(entry->stack - catalog->stacks.items));
    bool repeated = *number;
    FILE *out = report->out;

    if (!repeated)
        *number = report->shown.count;
    fprintf(out, "  #%-3zu", *number);
    if (entry->suspicion.grounds)
        suspect_print_growth(out, entry);
    else
        print_weight(out, profile, entry, growth);
    print_owner(report, profile, entry->stack);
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

static unsigned brief_top(const struct report *report)
{
    return report->top < BRIEF_STACKS ? report->top : BRIEF_STACKS;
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
    print_amount(out, profile, profile->total, growth);
    fprintf(out, ", from %s\n", words_count((int64_t)profile->entries.count, "stack").text);
    if (quantity_is_vague(profile->total))
        fputs("  Windows slow what they measure, so the total is known only as that range. These "
              "are shares.\n",
              out);
    if (report->brief) {
        activity_print_brief(out, report->ledger, profile, brief_top(report));
        return;
    }
    if (measure == MEASURE_AT_PEAK)
        print_peak_notes(report, profile);
    for (size_t i = 0; i < shown; i++) {
        print_entry(report, profile, &profile->entries.items[i], growth);
        quantity_add(&rest, profile->entries.items[i].amount, -1);
    }
    rest.ceiling = 0;
    if (shown < profile->entries.count) {
        fputs("  and ", out);
        print_amount(out, profile, rest, growth);
        fprintf(out, " from %s (-T 0 shows all)\n",
                words_count((int64_t)(profile->entries.count - shown), "more stack").text);
    }
}

static void print_section(struct report *report, const char *title, enum measure measure)
{
    bool needs_every_call = measure == MEASURE_AT_PEAK || measure == MEASURE_INTERVAL_GROWTH;
    enum source source = measure_source(measure);
    struct profile profile;

    if (needs_every_call && figures_have_windows(figures_of(report)))
        return;
    if (source == SOURCE_HEAP ? !ledger_has_heap(report->ledger)
                              : !sampling_has(&report->ledger->sampling, source))
        return;
    /* With the heap off, the summary has room for whole stacks. */
    report->brief =
        source != SOURCE_HEAP && (report->period == PERIOD_INTERVAL ||
                                  (source == SOURCE_CPU && ledger_has_heap(report->ledger)));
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
    overview_print(&report);
    activity_print_rankings(out, ledger, PERIOD_INTERVAL, brief_top(&report));
    print_section(&report, views[VIEW_LEAKS].title, MEASURE_LEAKS);
    print_section(&report, "Grew", MEASURE_INTERVAL_GROWTH);
    print_section(&report, "Allocated", MEASURE_INTERVAL_ALLOCATED);
    print_section(&report, views[VIEW_CPU].title, MEASURE_INTERVAL_CPU);
    print_section(&report, views[VIEW_WALL].title, MEASURE_INTERVAL_WALL);
    print_section(&report, views[VIEW_FAULTS].title, MEASURE_INTERVAL_FAULTS);
    print_section(&report, "Mappings grew", MEASURE_INTERVAL_MAPPED);
    fputc('\n', out);
    table_free(&report.shown);
}

void report_summary(FILE *out, const struct ledger *ledger, const char *recording, unsigned top)
{
    static const enum view sections[] = {VIEW_LEAKS, VIEW_LIVE, VIEW_PEAK,   VIEW_ALLOC,
                                         VIEW_CPU,   VIEW_WALL, VIEW_FAULTS, VIEW_MMAP};
    struct report report = report_new(out, ledger, PERIOD_RUN, top);

    fputs("== Summary: ", out);
    overview_print(&report);
    activity_print_rankings(out, ledger, PERIOD_RUN, top);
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
    if (answer->facts.base_epoch)
        fprintf(out,
                LABEL "--keep has dropped the earlier time; what was still live from it counts\n",
                "note");
    if (selection->thread) {
        char *thread = text_printable(selection->thread);

        fprintf(out, LABEL "stacks of thread %s; the lines above are of all threads\n", "thread",
                thread);
        free(thread);
    }
    if (selection->older_ns)
        fprintf(out, LABEL "blocks from the epochs that ended at least %s before the end\n",
                "older", words_duration(selection->older_ns).text);
    if (selection->focus) {
        char *focus = text_printable(selection->focus);

        fprintf(out, LABEL "stacks with a function that matches %s\n", "focus", focus);
        free(focus);
    }
    if (measure_has_ages(views[selection->view].measure) && answer->profile->estimate &&
        !answer->profile->total.samples &&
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
    overview_print(&report);
    print_selection(out, answer);
    activity_print_rankings(out, answer->ledger, PERIOD_SELECTED, answer->top);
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
