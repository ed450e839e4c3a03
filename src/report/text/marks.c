#include "report/text/marks.h"
#include "model/words.h"
#include "report/text/activity.h"
#include "report/text/brief.h"
#include "report/text/stacks.h"

#include <stdlib.h>
#include <string.h>

#define PLACE_COLUMNS 60

static void print_result(FILE *out, const struct mark *mark)
{
    const char *name = strerrorname_np(mark->result);

    if (!mark->has_result || !mark->result)
        return;
    if (name)
        fprintf(out, ", failed with %s", name);
    else
        fprintf(out, ", failed with error %d", mark->result);
}

void marks_print_cause(FILE *out, const struct mark *mark)
{
    if (mark->kind == MARK_KILLED) {
        fprintf(out, "died of %s", words_signal(mark->result).text);
        return;
    }
    fputs(mark_terms[mark->kind].meaning, out);
    if (mark->kind == MARK_ABOVE)
        fprintf(out, " of %s", words_bytes((double)mark->size).text);
    if (mark->kind == MARK_THREADS)
        fprintf(out, " (%s)", words_number((int64_t)mark->size).text);
    if (mark->event)
        fprintf(out, "%s %s", mark->kind == MARK_EVENT ? "" : " at event",
                words_number((int64_t)mark->event).text);
    if (*mark->label)
        fprintf(out, mark->kind == MARK_MALLCTL ? " %s" : " (%s)", mark->label);
    print_result(out, mark);
    if (mark->repeats)
        fprintf(out, ", and %s like it", words_count((int64_t)mark->repeats, "more call").text);
}

static void print_owner(const struct report *report, const struct mark *mark)
{
    const struct aggregator *aggregator = report->aggregator;

    if (aggregator->all.processes > 1 && catalog_process(aggregator->catalog, mark->process))
        activity_print_process(report->out, aggregator, mark->process);
}

static void print_change(FILE *out, const struct noted_mark *now, const struct noted_mark *before)
{
    double growth = (double)now->live.actual - (double)before->live.actual;

    fprintf(out, " (%s", words_change(growth).text);
    if (now->events > before->events)
        fprintf(out, ", %s per event",
                words_change(growth / (double)(now->events - before->events)).text);
    fputc(')', out);
}

static void print_snapshot(struct report *report, const struct noted_mark *noted,
                           const struct noted_mark *before)
{
    const struct palette *palette = report->palette;
    FILE *out = report->out;

    fprintf(out, "  %4u %9s  ", noted->mark.snapshot, words_moment(noted->mark.time_ns).text);
    if (noted->unmeasured) {
        fputs("not measured yet; ", out);
    } else if (aggregator_has_heap(report->aggregator)) {
        fprintf(out, "%s%s%s live%s", palette->figure,
                noted->estimate && !noted->live.samples ? "about " : "",
                words_quantity(noted->live, noted->live.actual).text, palette->plain);
        if (before && !noted->estimate && !before->estimate)
            print_change(out, noted, before);
        fputs(noted->estimate ? ", an estimate; " : "; ", out);
    }
    marks_print_cause(out, &noted->mark);
    print_owner(report, &noted->mark);
    if (noted->mark.merged)
        fprintf(out, "; %smerged%s", palette->warning, palette->plain);
    fputc('\n', out);
}

/* Ends the line. */
static void print_place(struct report *report, const struct stack *stack)
{
    char *calls = stack ? brief_stack(report, stack, 0, PLACE_COLUMNS) : NULL;

    fprintf(report->out, "%s%s\n", calls ? ": " : "", calls ?: "");
    free(calls);
}

static void print_mark(struct report *report, const struct noted_mark *noted)
{
    const struct catalog *catalog = report->aggregator->catalog;
    const struct stack *stack = catalog_stack(catalog, noted->mark.stack);
    FILE *out = report->out;

    fprintf(out, "  %9s  ", words_moment(noted->mark.time_ns).text);
    marks_print_cause(out, &noted->mark);
    print_owner(report, &noted->mark);
    print_place(report, stack);
}

static void print_request(struct report *report, const struct noted_mark *noted)
{
    const struct catalog *catalog = report->aggregator->catalog;
    const struct stack *stack = catalog_stack(catalog, noted->mark.stack);
    FILE *out = report->out;

    stack = stack ? &catalog->stacks.items[stack->alike] : NULL;

    bool is_whole = stack && !report->excerpt;
    bool repeated = is_whole && stacks_print_number(report, stack);
    fprintf(out, "%s%s%s%s (%s) at %s", is_whole ? "" : "      ", report->palette->figure,
            words_bytes((double)noted->mark.size).text, report->palette->plain,
            words_count((int64_t)noted->mark.size, "byte").text,
            words_moment(noted->mark.time_ns).text);
    print_result(out, &noted->mark);
    print_owner(report, &noted->mark);
    if (!repeated)
        print_place(report, is_whole ? NULL : stack);
    if (is_whole)
        stacks_print_calls(report, stack, METRIC_ALLOC, repeated);
}

#define SHORT_TOP 2

static const char *const titles[MARK_CLASS_COUNT] = {
    [MARKS_SNAPSHOTS] = "Snapshots", [MARKS_OTHERS] = "Marks", [MARKS_REQUESTS] = "Large requests"};

/* Of a long list, the first and the last `top` are shown. */
static void print_section(struct report *report, struct mark_list marks, enum mark_class group)
{
    const struct noted_mark *before = NULL;
    size_t count = 0, merged = 0, position = 0, printed = 0;
    size_t top = report->excerpt ? SHORT_TOP : report->top;

    array_each (noted, &marks) {
        count += mark_class_of(&noted->mark) == group;
        merged += group == MARKS_SNAPSHOTS && noted->mark.snapshot && noted->mark.merged;
    }
    if (!count)
        return;
    report_piece(report, RANK_SUSPECTS);
    report_title(report, titles[group]);
    fprintf(report->out, " %s%s\n", words_number((int64_t)count).text,
            group == MARKS_SNAPSHOTS && !(report->selection && report->selection->snapshot)
                ? " (--snapshot N selects one)"
                : "");
    if (merged)
        fprintf(report->out,
                "  %s%s merged%s: there was no room for a cut, so later calls count too.\n",
                report->palette->warning, words_number((int64_t)merged).text,
                report->palette->plain);
    if (group == MARKS_SNAPSHOTS && aggregator_has_heap(report->aggregator) &&
        aggregator_is_incomplete(report->aggregator, METRIC_ALLOC))
        fputs("  Their figures may be wrong, since " CALLS_UNSEEN ".\n", report->out);
    array_each (noted, &marks) {
        if (mark_class_of(&noted->mark) != group)
            continue;

        bool shown = !top || position < top || position + top >= count;
        if (shown)
            report_next_piece(report, RANK_SUSPECTS, printed++);
        if (shown && group == MARKS_SNAPSHOTS)
            print_snapshot(report, noted, before);
        else if (shown && group == MARKS_REQUESTS)
            print_request(report, noted);
        else if (shown)
            print_mark(report, noted);
        else if (position == top)
            fprintf(report->out, "  and %s more between these (-T 0 shows all)\n",
                    words_number((int64_t)(count - 2 * top)).text);
        before = noted;
        position++;
    }
}

void marks_print(struct report *report, enum period period)
{
    const struct aggregator *aggregator = report->aggregator;

    for (int group = 0; group < MARK_CLASS_COUNT; group++)
        print_section(report, aggregator_marks(aggregator, period), group);
    report_piece(report, RANK_ASKED);
    if (aggregator->marks.dropped && period != PERIOD_INTERVAL)
        fprintf(report->out, "\nThis leaves out the %s.\n",
                words_count((int64_t)aggregator->marks.dropped, "earliest mark").text);
}
