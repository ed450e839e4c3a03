#include "report/diff/words.h"

#include <math.h>
#include <stdlib.h>

static struct words words_range(const struct profile *profile, struct range range)
{
    if (profile->weight == WEIGHT_BLOCKS)
        return words_number_range(range);
    if (!metrics[profile->metric].is_time)
        return words_byte_range(range);
    return words_of("%s to %s", words_thread_time(range.low).text,
                    words_thread_time(range.high).text);
}

struct words words_side(const struct comparison *comparison, const struct difference *difference,
                        enum side side)
{
    const struct profile *profile = comparison->inputs[side].profile;
    struct range range = difference->ranges[side];
    struct words value =
        words_weighed(profile->metric, profile->weight, (double)difference->values[side],
                      difference->estimates[side]);

    if (!difference->values[side] && side_may_lack(comparison, side))
        return words_of("none seen");
    if (!difference->estimates[side])
        return value;
    if (difference->vague[side])
        return words_range(profile, range);
    if (!difference->values[side])
        return words_of("none seen");
    if (range.low == range.high)
        return words_of("about %s", value.text);
    return words_of("about %s (%s)", value.text, words_range(profile, range).text);
}

static struct words words_signed(const struct comparison *comparison, double value, bool rough)
{
    const struct profile *profile = comparison->inputs[NEW].profile;

    return words_of("%c%s", value < 0 ? '-' : '+',
                    words_weighed(profile->metric, profile->weight, fabs(value), rough).text);
}

struct words words_difference(const struct comparison *comparison,
                              const struct difference *difference)
{
    const struct range *ranges = difference->ranges;
    bool estimate = difference->estimates[OLD] || difference->estimates[NEW];
    double delta = (double)difference->delta, old = (double)difference->values[OLD];

    if (difference->kind == CHANGE_SAME)
        return words_of(side_may_lack(comparison, OLD) || side_may_lack(comparison, NEW)
                            ? "no change seen"
                            : "no change");
    /* All that the two ranges allow. */
    if (difference->vague[OLD] || difference->vague[NEW])
        return words_of("between %s and %s",
                        words_signed(comparison, ranges[NEW].low - ranges[OLD].high, true).text,
                        words_signed(comparison, ranges[NEW].high - ranges[OLD].low, true).text);

    struct words size =
        words_of("%s%s", estimate ? "about " : "", words_signed(comparison, delta, estimate).text);
    if (difference->kind == CHANGE_NEW || difference->kind == CHANGE_GONE)
        return size;

    double percent = 100 * fabs(delta) / old;
    if (percent < 100)
        return words_of("%s (%s %s)", size.text, words_share(fabs(delta), old).text,
                        delta < 0 ? "less" : "more");
    return words_of("%s (%.*f times as much)", size.text, percent < 900, 1 + percent / 100);
}

static struct words words_modes(const struct report_input *input)
{
    const struct sampling *sampling = &input->aggregator->sampling;
    const struct metric_definition *metric = &metrics[input->profile->metric];
    unsigned modes =
        heap_modes_with(input->aggregator->all.over[PERIOD_SELECTED].modes, MODE_TRACES_HEAP);

    if (metric->is_time)
        return words_of("; CPU mode %s at %u Hz", cpu_mode_terms[sampling->cpu].name,
                        sampling->frequency);
    if (metric->is_heap && modes)
        return words_of("; heap mode %s", words_heap_modes(modes, " and ").text);
    return (struct words){""};
}

/* The selected time, or the end of the last scan in it. */
static struct words words_when(const struct comparison *comparison, enum side side)
{
    const struct report_input *input = &comparison->inputs[side];
    struct span span = input->aggregator->spans[PERIOD_SELECTED];
    struct scan_total scans;

    if (!view_is_of_scan(input->selection->view))
        return words_of("%s to %s", words_duration(span.start_ns).text,
                        words_duration(span.end_ns).text);
    comparison_scans(comparison, side, &scans);
    scan_summary_clear(&scans.summary);
    if (input->facts.sampling.only_scans)
        return words_of("scanned %s",
                        words_time(input->facts.start_unix_ns + scans.latest_ns, true).text);
    return words_of("scanned %s %s", scans.oldest_ns == scans.latest_ns ? "at" : "by",
                    words_duration(scans.latest_ns).text);
}

char *side_describe(const struct comparison *comparison, enum side side)
{
    const struct report_input *input = &comparison->inputs[side];
    const struct aggregator *aggregator = input->aggregator;
    const struct process_definition *process =
        catalog_process(aggregator->catalog, aggregator->all.process);
    bool incomplete = input->profile->incomplete;
    char *who = process && aggregator->by_pid.count <= 1
                    ? text_format("%s (pid %d)", process->name, process->pid)
                    : text_format("%zu processes", aggregator->by_pid.count);
    char *text =
        text_format("%s; %s; %s%s%s%s", comparison->texts[side], words_when(comparison, side).text,
                    who, words_modes(input).text, incomplete ? ", but " : "",
                    incomplete ? profile_unseen(input->profile) : "");

    free(who);
    return text;
}

const char *comparison_title(const struct comparison *comparison)
{
    const struct selection *selection = comparison->inputs[NEW].selection;

    return view_title(selection->view, selection->scope);
}
