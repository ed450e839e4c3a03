#include "report/text/scopes.h"
#include "base/units.h"

#define COLUMNS "  %9s %10s %10s %10s %10s %11s %11s  "

static void print_heading(const struct report *report, const char *first, const char *last)
{
    fprintf(report->out, "%s\n%s" COLUMNS "%s%s\n",
            figures_are_estimates(figures_of(report)) ? " estimates" : "", report->palette->faint,
            first, "requested", "added", "peak", "largest", "allocations", "frees", last,
            report->palette->plain);
}

static void print_figures(FILE *out, uint64_t first, const struct call_figures *figures)
{
    fprintf(out, COLUMNS, words_number((int64_t)first).text,
            words_bytes((double)figures->requested).text, words_change((double)figures->added).text,
            words_bytes((double)figures->peak).text, words_bytes((double)figures->largest).text,
            words_number((int64_t)figures->allocations).text,
            words_number((int64_t)figures->frees).text);
}

static struct scope_total sum_of(const struct scope_totals *totals)
{
    struct scope_total sum = {0};

    array_each (total, &totals->list)
        scope_total_add(&sum, total);
    return sum;
}

void scopes_print_totals(const struct report *report, const char *scope)
{
    struct scope_totals totals;
    FILE *out = report->out;

    aggregator_scopes(report->aggregator, report->period, 0, scope, &totals);

    size_t count = totals.list.count;
    report_piece(report, RANK_SUSPECTS);
    if (count || scope)
        report_title(report, "Scopes");
    if (count)
        print_heading(report, "calls", "scope");
    else if (scope)
        fputs(aggregator_may_lack_scopes(report->aggregator)
                  ? " no call was seen to end in this time, but " CALLS_UNSEEN "\n"
                  : " no call ended in this time\n",
              out);
    for (size_t i = 0; i < count && (!report->top || i < report->top); i++) {
        const struct scope_total *total = &totals.list.items[i];

        report_next_piece(report, RANK_SUSPECTS, i);
        print_figures(out, total->calls, &total->figures);
        fprintf(out, "%s\n", catalog_scope(report->aggregator->catalog, total->scope)->title);
    }
    if (report->top && count > report->top)
        fprintf(out, "  and %zu more (-T 0 shows all)\n", count - report->top);
    if (scope && count > 1) {
        struct scope_total sum = sum_of(&totals);

        print_figures(out, sum.calls, &sum.figures);
        fputs("all of them\n", out);
    }
    array_free(&totals.list);
}

static void print_call(const struct report *report, const struct worst_call *worst)
{
    const struct scope *scope = catalog_scope(report->aggregator->catalog, worst->scope);
    const struct scope_call *call = &worst->call;
    FILE *out = report->out;

    print_figures(out, call->number, &call->figures);
    fprintf(out, "%s for %s, thread %d", words_moment(call->start_ns).text,
            words_thread_time(span_seconds((struct span){call->start_ns, call->end_ns}) * NS_PER_S)
                .text,
            call->thread);
    if (report->aggregator->all.processes > 1)
        fprintf(out, " of pid %d", worst->pid);
    if (*scope->value)
        fprintf(out, ", %s", scope->title);
    fputs(call->returned ? "\n" : "; did not return\n", out);
}

void scopes_print_worst(const struct report *report, const char *scope)
{
    static const char *const titles[CALL_ORDER_COUNT] = {
        [CALLS_BY_PEAK] = "Worst calls, by peak",
        [CALLS_BY_ADDED] = "Worst calls, by bytes added",
        [CALLS_BY_REQUESTED] = "Worst calls, by bytes requested",
    };
    struct scope_totals totals;

    aggregator_scopes(report->aggregator, report->period, 0, scope, &totals);

    struct scope_total sum = sum_of(&totals);
    for (int order = 0; order < CALL_ORDER_COUNT && sum.worst[order].count; order++) {
        report_title(report, titles[order]);
        print_heading(report, "call", "when");
        for (size_t i = 0; i < sum.worst[order].count; i++)
            print_call(report, &sum.worst[order].items[i]);
    }
    array_free(&totals.list);
}
