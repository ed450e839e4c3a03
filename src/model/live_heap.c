#include "model/live_heap.h"

/* In their order. Frees come after allocations, since they may be of blocks born in this epoch. */
enum step {
    STEP_DROP_SURVIVORS,
    STEP_ARRIVALS,
    STEP_DEPARTURES,
    STEP_EMPTY_HEAP,
    STEP_BASE,
    STEP_EMPTY_MAPPINGS,
};

static unsigned metrics_with_sign(int sign)
{
    unsigned set = 0;

    for (int metric = 0; metric < METRIC_COUNT; metric++)
        set |= (unsigned)(metrics[metric].sign == sign) << metric;
    return set;
}

unsigned live_heap_metrics(void)
{
    return metrics_with_sign(1) | metrics_with_sign(-1) | 1U << METRIC_SURVIVOR;
}

struct live_changes live_heap_advance(struct live_heap *heap, const struct process_epoch *part,
                                      uint32_t epoch, bool may_be_peak)
{
    bool windowed = heap_mode_has(part->mode, MODE_USES_WINDOWS);
    struct live_changes changes = {
        .part = part,
        .reset_in = heap->reset_in,
        .steps = 1U << STEP_DROP_SURVIVORS | 1U << STEP_ARRIVALS | 1U << STEP_DEPARTURES,
        .effects = {[METRIC_SURVIVOR] = LIVE_SURVIVORS},
    };

    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        if (metrics[metric].sign && !metrics[metric].is_heap)
            changes.effects[metric] = LIVE_CHANGE_MAPPINGS;
        else if (metrics[metric].sign && (!windowed || metric == METRIC_BASE))
            changes.effects[metric] = LIVE_CHANGE_HEAP;
    }
    if (part->rebased)
        changes.steps |= 1U << STEP_EMPTY_HEAP | 1U << STEP_BASE;
    if (may_be_peak && !windowed && (!heap->peak_epoch || part->peak_actual > heap->peak_actual)) {
        heap->peak_epoch = epoch;
        heap->peak_actual = part->peak_actual;
        changes.effects[METRIC_AT_PEAK] = LIVE_TO_PEAK;
    }
    return changes;
}

uint32_t live_heap_replaced_by(const struct catalog *catalog,
                               const struct process_definition *process)
{
    const struct process_definition *parent = catalog_process(catalog, process->parent);

    return parent && parent->pid == process->pid ? parent->id : 0;
}

struct live_changes live_heap_exec(void)
{
    return (struct live_changes){.steps = 1U << STEP_DROP_SURVIVORS | 1U << STEP_EMPTY_HEAP |
                                          1U << STEP_EMPTY_MAPPINGS};
}

static bool take_counts(struct live_changes *changes, unsigned set)
{
    changes->metrics = set;
    changes->left = changes->part->counts.count;
    return false;
}

static bool give(struct live_change *out, enum live_effect effect)
{
    *out = (struct live_change){.effect = effect};
    return true;
}

bool live_changes_step(struct live_changes *changes, struct live_change *out)
{
    enum step step = (enum step)__builtin_ctz(changes->steps);

    changes->steps &= ~(1U << step);
    switch (step) {
    case STEP_DROP_SURVIVORS:
        return give(out, LIVE_DROP_SURVIVORS);
    case STEP_ARRIVALS:
        return take_counts(changes, ~(metrics_with_sign(-1) | 1U << METRIC_BASE));
    case STEP_DEPARTURES:
        return take_counts(changes, metrics_with_sign(-1));
    case STEP_EMPTY_HEAP:
        return give(out, LIVE_EMPTY_HEAP);
    case STEP_BASE:
        return take_counts(changes, 1U << METRIC_BASE);
    default:
        return give(out, LIVE_EMPTY_MAPPINGS);
    }
}
