#include "analysis/leaks/child_growth.h"
#include "analysis/leaks/thresholds.h"
#include "analysis/leaks/trend.h"
#include "base/units.h"
#include "model/words.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Gives 0 unless it grows. With no stacks or scans to tell a leak from a start-up, growth that
 * slows does not count, and growth that began during the run must last longer. */
static double rate_of(const struct aggregator *aggregator, const struct child_history *child)
{
    struct time_series series = {0};

    for (size_t i = 0; i < aggregator->sliced.count; i++) {
        const struct child_level *level = &child->slices[i];

        if (level->memory)
            series_add(&series, (struct point){.seconds = (double)level->ns / NS_PER_S,
                                               .amount = (double)level->memory});
    }
    if (series.count <= FEWEST_RISES)
        return 0;

    double seconds = series.items[series.count - 1].seconds - series.items->seconds;
    double whole = span_seconds(aggregator->spans[PERIOD_SELECTED]);
    bool has_lasted = seconds >= MOST_OF_IT * whole ? whole >= SHORTEST_WINDOWED_SECONDS
                                                    : seconds >= SHORTEST_LATE_SECONDS;
    struct trend trend = trend_of(&series);
    return has_lasted && trend.grows && !trend.is_slowing && trend.gain >= SIGNIFICANT * LEAST_GAIN
               ? trend.rate
               : 0;
}

struct child_growth child_growth_of(const struct aggregator *aggregator, int32_t pid)
{
    struct child_growth growth = {0};

    table_each (slot, &aggregator->children) {
        const struct child_history *child = table_value(&aggregator->children, slot);
        double rate = pid && child->ancestor != pid ? 0 : rate_of(aggregator, child);

        if (rate <= 0)
            continue;
        growth.growing++;
        if (!growth.fastest || rate > growth.rate ||
            (rate == growth.rate && child->pid < growth.fastest->pid)) {
            growth.fastest = child;
            growth.rate = rate;
        }
    }
    return growth;
}

/* What was found in the traced processes stays, if that is growth too. */
static char *finding_of(const struct child_growth *growth, const struct diagnosis *traced)
{
    struct words others =
        words_of(" So %s %s.", growth->growing > 2 ? "do" : "does",
                 growth->growing > 2 ? words_of("%u other children", growth->growing - 1).text
                                     : "one other child");
    char *rest = traced->growth > 0 && traced->finding_length
                     ? text_format(" As for what was traced, %c%.*s", tolower(*traced->summary),
                                   (int)traced->finding_length - 1, traced->summary + 1)
                     : text_copy("");
    char *finding = text_format(
        "The memory of the child process %s (%d) grows by %s/s.%s Children were not traced, so "
        "this run cannot say why.%s",
        growth->fastest->name, growth->fastest->pid, words_rough_bytes(growth->rate).text,
        growth->growing > 1 ? others.text : "", rest);

    free(rest);
    return finding;
}

void child_growth_diagnose(const struct aggregator *aggregator, int32_t pid,
                           struct diagnosis *diagnosis)
{
    struct child_growth growth = child_growth_of(aggregator, pid);

    if (!growth.fastest || growth.rate <= diagnosis->growth)
        return;

    char *finding = finding_of(&growth, diagnosis);
    diagnosis_clear(diagnosis);
    *diagnosis = (struct diagnosis){
        .cause = CAUSE_UNEXPLAINED,
        .confidence = CONFIDENCE_POSSIBLE,
        .pid = growth.fastest->pid,
        .growth = growth.rate,
        .summary =
            text_format("%s Next, trace that child, or add --follow to trace them all.", finding),
        .next = text_format("sudo memtrace -p %d", growth.fastest->pid),
        .finding_length = strlen(finding),
    };
    free(finding);
}
