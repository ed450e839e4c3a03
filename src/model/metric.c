#include "model/metric.h"

#define NOUN(word) .noun = (word), .plural = word "s"
#define OF_HEAP \
    .is_heap = true, NOUN("block"), .what = "heap trace", .flag = "--heap auto or --heap exact"
#define OF_MAPPINGS NOUN("mapping"), .what = "mappings", .flag = "--mmap"
#define ACTIVITY(place) .is_activity = true, .slot = (place)
#define AS_DEFINITION(id, number, text, ...) [id] = {.name = (text), __VA_ARGS__},

const struct metric_definition metrics[METRIC_COUNT] = {METRICS(AS_DEFINITION)};

_Static_assert(METRIC_COUNT <= 32, "a set of metrics is an unsigned");

unsigned metrics_to_read(enum metric shown)
{
    unsigned set = 1U << shown;

    for (int metric = METRIC_ALLOC; metric < METRIC_COUNT; metric++)
        set |= (unsigned)!metrics[metric].on_demand << metric;
    return set;
}

bool loss_hides(enum loss loss, enum metric metric)
{
    if (metrics[metric].is_scan)
        return false;
    switch (loss) {
    case LOSS_LATE_TRIGGER:
    case LOSS_MARKS:
    case LOSS_MALLCTL:
    case LOSS_ARGUMENTS:
        return false;
    case LOSS_MAPPINGS:
        return metric == METRIC_MAPPED || metric == METRIC_UNMAPPED;
    case LOSS_COUNTS:
    case LOSS_STACKS:
    case LOSS_CALLS:
    case LOSS_PROCESSES:
    case LOSS_NEGATIVE:
        return true;
    default:
        return metrics[metric].is_heap;
    }
}
