#include "analysis/leaks/memory_trend.h"
#include "analysis/leaks/thresholds.h"

struct trend memory_trend(const struct aggregator *aggregator, const struct process_heap *heap)
{
    struct time_series series = {.has_ended = heap->ended_in};

    for (size_t i = 0; i < aggregator->sliced.count; i++) {
        const struct memory_reading *memory = &heap->slices[i].memory;

        if (memory->ns)
            series_add(&series, (struct point){.seconds = (double)memory->ns / NS_PER_S,
                                               .amount = memory->resident});
    }

    struct trend trend = trend_of(&series);
    if (trend.gain < LEAST_GAIN)
        trend.grew = trend.grows = false;
    return trend;
}
