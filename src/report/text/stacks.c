#include "report/text/stacks.h"
#include "model/own_frames.h"
#include "model/words.h"
#include "report/text/activity.h"
#include "report/text/brief.h"
#include "report/text/calls.h"
#include "report/text/overview.h"
#include "report/text/scans.h"
#include "report/text/suspects.h"

#include <stdlib.h>
#include <string.h>

/* CPU is sampled by default, and must not push the heap off the screen. */
#define BRIEF_STACKS 5
/* Scanned blocks with less than this part in RSS or swap say how much is. */
#define MOSTLY_RESIDENT 0.9

static bool shows_all_figures(const struct profile *profile)
{
    return profile->request.scope || views[profile->request.view].needs_free_stacks;
}

static void print_all_figures(FILE *out, struct quantity amount)
{
    fprintf(out, "%s, %s requested, %s actual", words_count(amount.blocks, "block").text,
            words_bytes((double)amount.requested).text, words_bytes((double)amount.actual).text);
}

static void print_freed_later(FILE *out, const struct profile *profile, struct quantity amount)
{
    if (!profile->has_freed_later)
        return;
    if (!amount.blocks)
        fputs(profile->incomplete ? "; none seen to be freed later" : "; none freed later", out);
    else
        fprintf(out, "; %s%s (%s) freed later", profile->estimate ? "about " : "",
                words_count(amount.blocks, "block").text, words_bytes((double)amount.actual).text);
}

static void print_samples_and_waits(FILE *out, struct quantity amount)
{
    int64_t waits = wrapping_add(amount.count, amount.samples, -1);

    if (amount.samples)
        fprintf(out, " in %s", words_count(amount.samples, "sample").text);
    if (waits)
        fprintf(out, " %s %s", amount.samples ? "and" : "in", words_count(waits, "wait").text);
}

static void print_amount(FILE *out, const struct profile *profile, struct quantity amount,
                         bool growth)
{
    enum weight weight = profile->weight;
    int64_t bytes = weight == WEIGHT_REQUESTED ? amount.requested : amount.actual;

    if (!view_is_of_blocks(profile->request.view)) {
        activity_print_amount(out, profile->metric, amount);
        if (profile->metric == METRIC_OFF_CPU && weight == WEIGHT_BLOCKS)
            print_samples_and_waits(out, amount);
        return;
    }
    if (amount.samples) {
        fprintf(out, "%s%s", words_quantity(amount, bytes).text,
                weight == WEIGHT_REQUESTED ? " requested" : "");
        overview_print_blocks(out, amount, "block");
        return;
    }
    if (shows_all_figures(profile)) {
        print_all_figures(out, amount);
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

    if (!view_is_of_blocks(profile->request.view)) {
        fputs(entry->estimate && !entry->amount.samples ? "about " : "", out);
        print_amount(out, profile, entry->amount, growth);
        if (profile->metric == METRIC_OFF_CPU)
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
        out, "about %s, ",
        words_share_range(share, quantity_share_range(entry->amount, profile->total, share)).text);
    if (entry->stack->id >= FIRST_SCAN_STACK)
        fputs("from scans", out);
    else
        fprintf(out, "from %s seen", words_count(entry->amount.samples, "block").text);
}

/* For an entry or the total of a view of a scan. */
static void print_scanned(FILE *out, const struct profile *profile, struct quantity amount,
                          struct scanned_blocks scanned)
{
    if (!view_is_of_scan(profile->request.view))
        return;
    if ((double)scanned.resident < MOSTLY_RESIDENT * (double)amount.actual)
        fprintf(out, ", %s resident", words_bytes((double)scanned.resident).text);
    if (profile->request.view != VIEW_LOST)
        return;
    if (scanned.certain.blocks >= (uint64_t)amount.blocks)
        fputs(", certainly lost", out);
    else if (!scanned.certain.blocks)
        fputs(", likely lost", out);
    else
        fprintf(out, ", likely lost, and %s of it certainly",
                words_bytes((double)scanned.certain.bytes).text);
}

static void print_owner(const struct report *report, const struct profile *profile,
                        const struct stack *stack)
{
    if (report->aggregator->all.processes > 1 || report->aggregator->sampling.whole_machine)
        activity_print_process(report->out, report->aggregator, stack->process);
    if (profile->split_threads && stack->thread)
        fprintf(report->out, " on thread %s (%d)", catalog_thread_name(profile->catalog, stack),
                stack->thread);

    const struct scope *scope = catalog_scope(profile->catalog, stack->scope);
    if (scope && (!profile->request.scope || strcmp(scope->title, profile->request.scope) != 0))
        fprintf(report->out, " in scope %s", scope->title);
}

bool stacks_print_number(struct report *report, const struct stack *stack)
{
    size_t *number = table_put(&report->shown, (uintptr_t)stack);
    bool repeated = *number;

    if (!repeated)
        *number = report->shown.count;
    fprintf(report->out, "  #%-3zu", *number);
    return repeated;
}

void stacks_print_calls(struct report *report, const struct stack *stack, enum metric metric,
                        bool repeated)
{
    const struct catalog *catalog = report->aggregator->catalog;
    struct calls *calls = &report->calls;

    catalog_calls(catalog, stack, calls);
    if (repeated) {
        const struct call *call = calls_leading(catalog, calls);
        char *name = call ? call_short_name(catalog, call) : NULL;

        fprintf(report->out, ": %s, as above\n", name ?: "stack");
        free(name);
        return;
    }
    calls->list.count -= calls->list.count ? report->shared : 0;
    calls_print(report->out, report->palette, catalog, calls, calls_form_of(metric, report->top));
    calls_print_ending(report->out, stack);
}

void stacks_print_shared(struct report *report, const struct profile *profiles, size_t count)
{
    struct calls calls = {0};

    profiles_shared_calls(profiles, count, &calls);
    report->shared = calls.list.count;
    if (report->shared) {
        report_title(report, "Callers that all the stacks below share, and leave out");
        fputc('\n', report->out);
        calls_print(report->out, report->palette, report->aggregator->catalog, &calls,
                    report->top ? CALLS_FROM_LEAF : CALLS_WHOLE);
    }
    array_free(&calls.list);
}

/* Ends the line of an entry of the view `holders`. */
static void print_holder(struct report *report, const struct stack *stack)
{
    const struct catalog *catalog = report->aggregator->catalog;
    struct calls *calls = &report->calls;

    catalog_calls(catalog, stack, calls);
    if (calls->list.count)
        fprintf(report->out, ", held through %s",
                catalog_name(catalog, calls->list.items[calls->list.count - 1].source.function));
    fputc('\n', report->out);
    calls_print_path(report->out, catalog, calls);
}

/* `stacks` is more than 1 for a group of suspects. */
static void print_entry(struct report *report, const struct profile *profile,
                        const struct profile_entry *entry, bool growth, size_t stacks)
{
    bool repeated = stacks_print_number(report, entry->stack);
    bool is_suspect = profile->request.view == VIEW_LEAKS;
    FILE *out = report->out;

    fputs(is_suspect ? report->palette->more : report->palette->figure, out);
    if (is_suspect)
        suspect_print_growth(out, entry);
    else
        print_weight(out, profile, entry, growth);
    fputs(report->palette->plain, out);
    print_freed_later(out, profile, entry->freed_later);
    print_scanned(out, profile, entry->amount, entry->scanned);
    fputs(entry->scanned.is_inferred ? STACK_IS_INFERRED : "", out);
    print_owner(report, profile, entry->stack);
    if (profile->request.view == VIEW_HOLDERS) {
        print_holder(report, entry->stack);
        return;
    }
    if (!repeated)
        fputc('\n', out);
    if (!repeated && is_suspect)
        suspect_print_evidence(report, entry, stacks);
    stacks_print_calls(report, entry->stack, profile->metric, repeated);
}

static void print_suppressed(const struct report *report, const struct profile *profile)
{
    if (!profile->suppressed_stacks)
        return;
    fputs("  Suppressed: ", report->out);
    print_amount(report->out, profile, profile->suppressed, request_is_growth(&profile->request));
    fprintf(report->out, ", from %s\n",
            words_count((int64_t)profile->suppressed_stacks, "stack").text);
}

static void print_peak_notes(const struct report *report, const struct profile *profile)
{
    uint64_t peak = figures_of(report)->peak_actual;

    if (profile->request.scope)
        return;
    if (report->aggregator->all.processes > 1)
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

static void print_leaks(struct report *report, const struct profile *profile)
{
    size_t shown = 0, count = profile->entries.count;

    suspects_print_verdict(report->out, profile);
    if (!count && !report->excerpt)
        scans_print_beside_suspects(report, profile->request.pid);
    print_suppressed(report, profile);
    for (unsigned items = 0; shown < count && (!report->top || items < report->top); items++) {
        struct profile_entry entry = profile->entries.items[shown];
        size_t stacks = report->top ? profile_join_suspects(profile, shown, &entry) : 1;

        report_next_piece(report, RANK_SUSPECTS, items);
        if (report->excerpt)
            suspect_print_short(report, &entry);
        else
            print_entry(report, profile, &entry, false, stacks);
        shown += stacks;
    }
    if (shown < count && !report->excerpt)
        fprintf(report->out, "  and %s (-T 0 shows all)\n",
                words_count((int64_t)(count - shown), "more suspect").text);
}

static void print_nothing(FILE *out, const struct profile *profile)
{
    if (profile->lacks_scan)
        fputs("not known, since no scan got that far\n", out);
    else if (profile->incomplete)
        fprintf(out, "nothing that was seen, but %s\n", profile_unseen(profile));
    else
        fputs(profile->estimate ? "nothing that was seen\n" : "nothing\n", out);
}

/* What a profile's entries are. */
static const char *noun_of(const struct profile *profile, bool more)
{
    if (profile->request.view == VIEW_HOLDERS)
        return more ? "more path" : "path";
    return more ? "more stack" : "stack";
}

unsigned stacks_brief_top(const struct report *report)
{
    return report->top < BRIEF_STACKS ? report->top : BRIEF_STACKS;
}

/* With the heap off, the summary has room for whole stacks. */
static bool is_beside_the_point(const struct report *report, const struct profile *profile)
{
    return !report->selection && !view_is_of_blocks(profile->request.view) &&
           (report->period == PERIOD_INTERVAL ||
            (profile->metric == METRIC_CPU && aggregator_has_heap(report->aggregator)));
}

static enum rank rank_of(const struct report *report, enum view view)
{
    switch (view) {
    case VIEW_LEAKS:
        return RANK_SUSPECTS;
    case VIEW_LIVE:
        return RANK_MEMORY;
    case VIEW_LOST:
        return RANK_DETAIL;
    case VIEW_CPU:
        return aggregator_has_heap(report->aggregator) ? RANK_ACTIVITY : RANK_TOTALS;
    default:
        return view_is_of_heap(view) ? RANK_ACTIVITY : RANK_ASKED;
    }
}

void stacks_print_profile(struct report *report, const char *title, const struct profile *profile)
{
    enum view view = profile->request.view;
    size_t shown = profile_top(profile, report->top);
    bool growth = request_is_growth(&profile->request);
    struct quantity rest = profile->total;
    FILE *out = report->out;

    report_piece(report, rank_of(report, view));
    report_title(report, title);
    fputc(' ', out);
    if (view == VIEW_LEAKS) {
        print_leaks(report, profile);
        return;
    }
    if (!shown) {
        print_nothing(out, profile);
        print_suppressed(report, profile);
        return;
    }
    if (!profile->total.samples && has_estimates(profile))
        fputs("about ", out);
    if (report->excerpt && view_is_of_blocks(view) && profile->total.samples)
        fputs(words_quantity(profile->total, profile->total.actual).text, out);
    else
        print_amount(out, profile, profile->total, growth);
    fprintf(out, ", from %s",
            words_count((int64_t)profile->entries.count, noun_of(profile, false)).text);
    print_scanned(out, profile, profile->total, profile->scanned);
    print_freed_later(out, profile, profile->freed_later);
    fputc('\n', out);
    print_suppressed(report, profile);
    if (report->excerpt || is_beside_the_point(report, profile)) {
        brief_print_places(report, profile,
                           report->excerpt ? report->top : stacks_brief_top(report),
                           rank_of(report, view));
        return;
    }
    if (quantity_is_vague(profile->total))
        fputs("  Windows slow what they measure, so the total is known only as that range. These "
              "are shares.\n",
              out);
    if (view == VIEW_PEAK)
        print_peak_notes(report, profile);
    for (size_t i = 0; i < shown; i++) {
        print_entry(report, profile, &profile->entries.items[i], growth, 1);
        quantity_add(&rest, profile->entries.items[i].amount, -1);
    }
    if (shown < profile->entries.count) {
        fputs("  and ", out);
        print_amount(out, profile, rest, growth);
        fprintf(
            out, " from %s (-T 0 shows all)\n",
            words_count((int64_t)(profile->entries.count - shown), noun_of(profile, true)).text);
    }
}
