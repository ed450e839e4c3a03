#include "report/diff/words.h"

#include <math.h>
#include <stdlib.h>

static struct words words_value(const struct profile *profile, double value, bool rough)
{
    if (profile->weight == WEIGHT_BLOCKS)
        return words_count(whole_number(value), metrics[profile->metric].noun);
    if (metrics[profile->metric].is_time)
        return words_thread_time(value);
    return rough ? words_rough_bytes(value) : words_bytes(value);
}

static struct words words_range(const struct profile *profile, struct range range)
{
    struct words words;

    if (profile->weight == WEIGHT_BLOCKS)
        return words_number_range(range);
    if (!metrics[profile->metric].is_time)
        return words_byte_range(range);
    snprintf(words.text, sizeof(words.text), "%.60s to %.60s", words_thread_time(range.low).text,
             words_thread_time(range.high).text);
    return words;
}

struct words words_side(const struct comparison *comparison, const struct difference *difference,
                        enum side side)
{
    const struct profile *profile = comparison->answers[side].profile;
    struct range range = difference->ranges[side];
    struct words value =
        words_value(profile, (double)difference->values[side], difference->estimates[side]);
    struct words words;

    if (side_may_lack(comparison, side) && !difference->values[side])
        return (struct words){"none seen"};
    if (!difference->estimates[side])
        return value;
    if (difference->vague[side])
        return words_range(profile, range);
    if (!difference->values[side])
        snprintf(words.text, sizeof(words.text), "none seen");
    else if (range.low == range.high)
        snprintf(words.text, sizeof(words.text), "about %.60s", value.text);
    else
        snprintf(words.text, sizeof(words.text), "about %.60s (%.80s)", value.text,
                 words_range(profile, range).text);
    return words;
}

/* All that the two ranges allow. */
static struct words words_vague_difference(const struct profile *profile,
                                           const struct range ranges[SIDE_COUNT])
{
    double least = ranges[NEW].low - ranges[OLD].high, most = ranges[NEW].high - ranges[OLD].low;
    struct words words;

    snprintf(words.text, sizeof(words.text), "between %c%.60s and %c%.60s", least < 0 ? '-' : '+',
             words_value(profile, fabs(least), true).text, most < 0 ? '-' : '+',
             words_value(profile, fabs(most), true).text);
    return words;
}

struct words words_difference(const struct comparison *comparison,
                              const struct difference *difference)
{
    bool estimate = difference->estimates[OLD] || difference->estimates[NEW];
    double size = fabs((double)difference->delta);
    char sign = difference->delta < 0 ? '-' : '+';
    struct words words = {"no change"};

    if (difference->kind == CHANGE_SAME)
        return side_may_lack(comparison, OLD) || side_may_lack(comparison, NEW)
                   ? (struct words){"no change seen"}
                   : words;
    if (difference->vague[OLD] || difference->vague[NEW])
        return words_vague_difference(comparison->answers[NEW].profile, difference->ranges);

    int length = snprintf(words.text, sizeof(words.text), "%s%c%.60s", estimate ? "about " : "",
                          sign, words_value(comparison->answers[NEW].profile, size, estimate).text);
    if (difference->kind == CHANGE_GREW || difference->kind == CHANGE_SHRANK) {
        double old = (double)difference->values[OLD], percent = 100 * size / old;
        size_t room = sizeof(words.text) - (size_t)length;

        if (percent < 100)
            snprintf(words.text + length, room, " (%.20s %s)", words_share(size, old).text,
                     sign == '+' ? "more" : "less");
        else
            snprintf(words.text + length, room, " (%.*f times as much)", percent < 900,
                     1 + percent / 100);
    }
    return words;
}

static struct words words_modes(const struct answer *answer)
{
    const struct sampling *sampling = &answer->aggregator->sampling;
    enum metric metric = answer->profile->metric;
    struct words words = {""};
    int length = 0;

    if (metrics[metric].is_time)
        snprintf(words.text, sizeof(words.text), "; CPU mode %s at %u Hz",
                 cpu_mode_terms[sampling->cpu].name, sampling->frequency);
    for (int mode = HEAP_OFF + 1; metrics[metric].is_heap && mode < HEAP_MODE_COUNT; mode++)
        if (answer->aggregator->all.over[PERIOD_SELECTED].modes >> mode & 1)
            length += snprintf(words.text + length, sizeof(words.text) - (size_t)length, "%s%s",
                               length ? " and " : "; heap mode ", heap_mode_name(mode));
    return words;
}

char *side_describe(const struct comparison *comparison, enum side side)
{
    const struct answer *answer = &comparison->answers[side];
    const struct aggregator *aggregator = answer->aggregator;
    const struct process_definition *process =
        catalog_process(aggregator->catalog, aggregator->all.process);
    struct span span = aggregator->spans[PERIOD_SELECTED];
    char *who = process && aggregator->by_pid.count <= 1
                    ? text_format("%s (pid %d)", process->name, process->pid)
                    : text_format("%zu processes", aggregator->by_pid.count);
    char *text = text_format("%s; %s to %s; %s%s%s", comparison->texts[side],
                             words_duration(span.start_ns).text, words_duration(span.end_ns).text,
                             who, words_modes(answer).text,
                             answer->profile->incomplete ? ", but " CALLS_UNSEEN : "");

    free(who);
    return text;
}

const char *comparison_title(const struct comparison *comparison)
{
    const struct selection *selection = comparison->answers[NEW].selection;

    return view_title(selection->view, selection->scope);
}
