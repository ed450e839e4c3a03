#include "report/text/report.h"
#include "model/words.h"
#include "report/text/activity.h"
#include "report/text/diagnosis.h"
#include "report/text/marks.h"
#include "report/text/overview.h"
#include "report/text/scans.h"
#include "report/text/scopes.h"
#include "report/text/sizes.h"
#include "report/text/stacks.h"
#include "report/text/wrap.h"

#include <stdlib.h>
#include <string.h>

/* The most rows of a short report, with its diagnosis and the empty line before it. */
#define INTERVAL_ROWS 25
#define SUMMARY_ROWS 40
/* The most entries of one of its lists, beside a heap and without one. */
#define SHORT_TOP 4
#define SHORT_TOP_ALONE 10

static struct report report_new(FILE *out, const struct aggregator *aggregator, enum period period,
                                unsigned top, const struct suppressions *suppressions)
{
    return (struct report){.out = out,
                           .palette = palette_for(out),
                           .width = wrap_width(out),
                           .aggregator = aggregator,
                           .suppressions = suppressions,
                           .period = period,
                           .top = top,
                           .shown = TABLE_OF(size_t),
                           .own = TABLE_OF(bool)};
}

static void report_free(struct report *report)
{
    table_free(&report->shown);
    table_free(&report->own);
    array_free(&report->calls.list);
}

static void print_section(struct report *report, enum view view, bool of_interval)
{
    struct profile_request request = {
        .view = view, .of_interval = of_interval, .suppressions = report->suppressions};
    enum metric metric = views[view].metric;
    struct profile profile;

    if (!aggregator_has_metric(report->aggregator, metric) ||
        (view_needs_every_call(view, of_interval) && figures_have_windows(figures_of(report))))
        return;
    profile_build(report->aggregator, &request, &profile);
    if (profile.entries.count || profile.suppressed_stacks ||
        (views[view].has_ages && !of_interval && !report->excerpt))
        stacks_print_profile(report, of_interval ? views[view].interval_title : views[view].title,
                             &profile);
    profile_free(&profile);
}

static void print_scans(struct report *report)
{
    if (!report->excerpt)
        scans_print_summary(report);
    print_section(report, VIEW_LOST, false);
}

static void print_deaths(const struct report *report)
{
    const struct deaths *deaths = &report->aggregator->deaths;

    report_piece(report, RANK_SUBJECT);
    for (size_t i = 0; i < words_death_count(deaths); i++)
        fprintf(report->out, "%s%sKILLED%s  %s\n", i ? "" : "\n", report->palette->warning,
                report->palette->plain, words_death(deaths, i).text);
}

/* In a short report, the diagnosis says all that there is to say of no suspects. */
static void print_suspects(struct report *report, const struct profile *leaks)
{
    if (leaks->entries.count || leaks->suppressed_stacks ||
        (aggregator_has_heap(report->aggregator) && !report->excerpt))
        stacks_print_profile(report, views[VIEW_LEAKS].title, leaks);
}

static struct report trace_report_new(FILE *out, const struct interval_row *row, enum period period,
                                      struct excerpt *excerpt)
{
    struct report report = report_new(out, row->aggregator, period, row->top, row->suppressions);

    fputc('\n', out);
    if (row->is_short && excerpt_open(excerpt)) {
        report.excerpt = excerpt;
        report.out = excerpt->out;
        report.top = aggregator_has_heap(row->aggregator) ? SHORT_TOP : SHORT_TOP_ALONE;
    }
    return report;
}

/* One of the rows is the empty one at the start, and another is kept for the hint. */
static void trace_report_end(struct report *report, FILE *out, size_t rows, size_t diagnosis_rows)
{
    size_t warnings = report->excerpt ? excerpt_close(report->excerpt, out,
                                                      bounded_minus(rows, diagnosis_rows + 2))
                                      : 0;

    if (warnings)
        fprintf(out, "%sLeft out: %s; -T 10 shows all.%s\n", report->palette->warning,
                words_count((int64_t)warnings, "warning").text, report->palette->plain);
    else if (report->excerpt && report->period == PERIOD_INTERVAL &&
             report->aggregator->interval == 1)
        fprintf(out, "%sThese reports are short; -T 10 gives whole stacks and all figures.%s\n",
                report->palette->faint, report->palette->plain);
    report_free(report);
}

void report_interval(FILE *out, const struct interval_row *row)
{
    uint64_t now = row->start_unix_ns + row->aggregator->spans[PERIOD_INTERVAL].end_ns;
    struct excerpt excerpt;
    struct report report = trace_report_new(out, row, PERIOD_INTERVAL, &excerpt);
    struct profile leaks;

    profile_build_leaks(row->aggregator, 0, row->suppressions, &leaks);
    fprintf(report.out, "%s== %s: ", report.palette->heading, words_time(now, false).text);
    overview_print(&report);
    activity_print_rankings(&report, stacks_brief_top(&report));
    print_suspects(&report, &leaks);
    for (enum view view = 0; view < VIEW_COUNT; view++)
        if (views[view].interval_title)
            print_section(&report, view, true);
    scopes_print_totals(&report, NULL);
    marks_print(&report, PERIOD_INTERVAL);
    if (!report.excerpt)
        sizes_print(&report);
    trace_report_end(&report, out, INTERVAL_ROWS, diagnosis_rows(out, &leaks.diagnosis));
    diagnosis_print(out, &leaks.diagnosis);
    profile_free(&leaks);
}

static void print_recording(const struct report *report, const char *recording)
{
    char *path = text_printable(recording);

    report_piece(report, RANK_SUBJECT);
    fprintf(report->out, "\nRecorded in %s; see `memtrace report`.\n", path);
    free(path);
}

void report_summary(FILE *out, const struct interval_row *row, const char *recording)
{
    static const enum view sections[] = {VIEW_LIVE, VIEW_PEAK,   VIEW_ALLOC, VIEW_CPU,
                                         VIEW_WALL, VIEW_FAULTS, VIEW_MMAP};
    struct excerpt excerpt;
    struct report report = trace_report_new(out, row, PERIOD_SELECTED, &excerpt);
    struct profile leaks;

    profile_build_leaks(row->aggregator, 0, row->suppressions, &leaks);
    fprintf(report.out, "%s== Summary: ", report.palette->heading);
    overview_print(&report);
    activity_print_rankings(&report, report.top);
    print_scans(&report);
    print_suspects(&report, &leaks);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        print_section(&report, sections[i], false);
    scopes_print_totals(&report, NULL);
    marks_print(&report, PERIOD_RUN);
    if (!report.excerpt)
        sizes_print(&report);
    if (recording)
        print_recording(&report, recording);
    print_deaths(&report);
    trace_report_end(&report, out, SUMMARY_ROWS, diagnosis_rows(out, &leaks.diagnosis));
    profile_free(&leaks);
}

static void print_selection(const struct report *report, const struct report_input *input)
{
    const struct noted_mark *snapshot =
        aggregator_snapshot(input->aggregator, input->selection->snapshot);
    /* These stand beside the figures that they are about. */
    struct notices notices = {.except =
                                  NOTICE_BIT(NOTICE_SUPPRESSED) | NOTICE_BIT(NOTICE_SAMPLED_TIME) |
                                  NOTICE_BIT(NOTICE_ESTIMATES) | NOTICE_BIT(NOTICE_SHARES_ONLY) |
                                  NOTICE_BIT(NOTICE_NO_SUSPECT) | NOTICE_BIT(NOTICE_NO_VERDICT)};

    if (snapshot) {
        fprintf(report->out, LABEL "snapshot %u: ", "until", snapshot->mark.snapshot);
        marks_print_cause(report->out, &snapshot->mark);
        fputc('\n', report->out);
    }
    notices_add_selection(&notices, input);
    notices_add_profile(&notices, input);
    overview_print_notices(report, &notices);
}

static void print_whole_scope(struct report *report, const struct report_input *input)
{
    struct profile profiles[SCOPE_VIEW_COUNT];

    input_scope_profiles(input, profiles);
    scopes_print_worst(report, input->selection->scope);
    stacks_print_shared(report, profiles, SCOPE_VIEW_COUNT);
    for (size_t i = 0; i < SCOPE_VIEW_COUNT; i++) {
        char *title =
            text_format("%s (%s)", view_title(scope_views[i], true), view_name(scope_views[i]));

        stacks_print_profile(report, title, &profiles[i]);
        free(title);
    }
    for (size_t i = 0; i < SCOPE_VIEW_COUNT; i++)
        profile_free(&profiles[i]);
}

static void print_view(struct report *report, const struct report_input *input)
{
    const struct selection *selection = input->selection;

    if (selection->scope)
        stacks_print_shared(report, input->profile, 1);
    stacks_print_profile(report, view_title(selection->view, selection->scope), input->profile);
    if (selection->scope)
        return;
    if (selection->any_view) {
        scopes_print_totals(report, NULL);
        marks_print(report, input_marks_period(input));
    }
    if (selection->any_view || selection->view == VIEW_ALLOC)
        sizes_print(report);
}

/* Whether nothing asks for stacks, so that what a scan found can stand as a whole. */
static bool asks_for_overview(const struct selection *selection)
{
    return selection->any_view && selection->any_weight && !selection->focus &&
           !selection->thread && !selection->scope;
}

void report_selection(FILE *out, const struct report_input *input)
{
    struct report report = report_new(out, input->aggregator, PERIOD_SELECTED, input->top,
                                      input->selection->suppressions);

    report.selection = input->selection;
    if (input->facts.sampling.only_scans && input->aggregator->scans.count &&
        asks_for_overview(input->selection)) {
        scans_print_report(&report, input->facts.start_unix_ns);
        report_free(&report);
        return;
    }
    report.of_scan = view_is_of_scan(input->selection->view);
    fprintf(out, "%s== Recorded %s: ", report.palette->heading,
            words_time(input->facts.start_unix_ns, true).text);
    overview_print(&report);
    print_selection(&report, input);
    activity_print_rankings(&report, input->top);
    if (asks_for_overview(input->selection))
        print_scans(&report);
    if (input->selection->scope)
        scopes_print_totals(&report, input->selection->scope);
    if (input_is_of_whole_scope(input))
        print_whole_scope(&report, input);
    else
        print_view(&report, input);
    print_deaths(&report);
    report_free(&report);
}

static bool is_worth_saying(const struct diagnosis *diagnosis, bool has_failed)
{
    return !has_failed || (diagnosis->cause != CAUSE_UNKNOWN && diagnosis->cause != CAUSE_NONE);
}

void report_end_trace(FILE *out, const struct aggregator *aggregator,
                      const struct suppressions *suppressions, bool has_failed)
{
    struct profile leaks;

    profile_build_leaks(aggregator, 0, suppressions, &leaks);
    if (out && is_worth_saying(&leaks.diagnosis, has_failed))
        diagnosis_print(out, &leaks.diagnosis);
    else if (!out && is_worth_saying(&leaks.diagnosis, has_failed) &&
             leaks.diagnosis.cause != CAUSE_UNKNOWN)
        diagnosis_log(&leaks.diagnosis);
    profile_free(&leaks);
}

void report_end_selection(FILE *out, const struct report_input *input, bool has_failed)
{
    const struct selection *selection = input->selection;

    if (!aggregator_has_heap(input->aggregator) || selection->scope)
        return;

    struct diagnosis diagnosis = input_diagnosis(input);
    if (diagnosis.next_view && !strcmp(diagnosis.next_view, view_name(selection->view)))
        diagnosis_drop_next(&diagnosis);
    if (is_worth_saying(&diagnosis, has_failed))
        diagnosis_print(out, &diagnosis);
    diagnosis_clear(&diagnosis);
}
