#include "report/text/report.h"
#include "model/words.h"
#include "report/text/activity.h"
#include "report/text/marks.h"
#include "report/text/overview.h"
#include "report/text/scans.h"
#include "report/text/scopes.h"
#include "report/text/sizes.h"
#include "report/text/stacks.h"

#include <stdlib.h>

static struct report report_new(FILE *out, const struct aggregator *aggregator, enum period period,
                                unsigned top, const struct suppressions *suppressions)
{
    return (struct report){.out = out,
                           .palette = palette_for(out),
                           .aggregator = aggregator,
                           .suppressions = suppressions,
                           .period = period,
                           .top = top,
                           .shown = TABLE_OF(size_t)};
}

static void report_free(struct report *report)
{
    table_free(&report->shown);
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
    /* With the heap off, the summary has room for whole stacks. */
    report->brief = !metrics[metric].is_heap &&
                    (report->period == PERIOD_INTERVAL ||
                     (metric == METRIC_CPU && aggregator_has_heap(report->aggregator)));
    profile_build(report->aggregator, &request, &profile);
    if (profile.entries.count || profile.suppressed_stacks ||
        (views[view].has_ages && !of_interval))
        stacks_print_profile(report, of_interval ? views[view].interval_title : views[view].title,
                             &profile);
    profile_free(&profile);
}

static void print_scans(struct report *report)
{
    scans_print_summary(report);
    print_section(report, VIEW_LOST, false);
}

/* These are a report's last lines. */
static void print_deaths(const struct report *report)
{
    const struct deaths *deaths = &report->aggregator->deaths;

    for (size_t i = 0; i < words_death_count(deaths); i++)
        fprintf(report->out, "%s%sKILLED%s  %s\n", i ? "" : "\n", report->palette->warning,
                report->palette->plain, words_death(deaths, i).text);
}

void report_interval(FILE *out, const struct interval_row *row)
{
    const struct aggregator *aggregator = row->aggregator;
    struct report report =
        report_new(out, aggregator, PERIOD_INTERVAL, row->top, row->suppressions);
    uint64_t now = row->start_unix_ns + aggregator->spans[PERIOD_INTERVAL].end_ns;

    fprintf(out, "%s== %s: ", report.palette->heading, words_time(now, false).text);
    overview_print(&report);
    activity_print_rankings(out, aggregator, PERIOD_INTERVAL, stacks_brief_top(&report));
    print_section(&report, VIEW_LEAKS, false);
    for (enum view view = 0; view < VIEW_COUNT; view++)
        if (views[view].interval_title)
            print_section(&report, view, true);
    scopes_print_totals(&report, NULL);
    marks_print(&report, PERIOD_INTERVAL);
    sizes_print(&report);
    fputc('\n', out);
    report_free(&report);
}

void report_summary(FILE *out, const struct interval_row *row, const char *recording)
{
    static const enum view sections[] = {VIEW_LEAKS, VIEW_LIVE, VIEW_PEAK,   VIEW_ALLOC,
                                         VIEW_CPU,   VIEW_WALL, VIEW_FAULTS, VIEW_MMAP};
    struct report report =
        report_new(out, row->aggregator, PERIOD_SELECTED, row->top, row->suppressions);

    fprintf(out, "%s== Summary: ", report.palette->heading);
    overview_print(&report);
    activity_print_rankings(out, row->aggregator, PERIOD_SELECTED, row->top);
    print_scans(&report);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        print_section(&report, sections[i], false);
    scopes_print_totals(&report, NULL);
    marks_print(&report, PERIOD_RUN);
    sizes_print(&report);
    if (recording) {
        char *path = text_printable(recording);

        fprintf(out, "\nRecorded in %s; see `memtrace report`.\n", path);
        free(path);
    }
    print_deaths(&report);
    report_free(&report);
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
    activity_print_rankings(out, input->aggregator, PERIOD_SELECTED, input->top);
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
