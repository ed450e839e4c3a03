#include "analysis/profile/scan_sum.h"

struct summing {
    struct profile_sums *sums;
    struct scan_rest rest;
    struct table suppressed; /* the `alike` of the stacks that had some blocks suppressed */
};

static bool is_suppressed(struct stack_filter *filter, uint32_t id)
{
    const struct stack *stack =
        id && filter->suppressor.suppressions ? catalog_stack(filter->catalog, id) : NULL;

    return stack && suppressor_match(&filter->suppressor, stack);
}

static void add_entry(struct profile_sums *sums, const struct stack *stack,
                      const struct named_sum *sum, struct quantity amount)
{
    enum view view = sums->request->view;
    struct profile_entry *entry =
        profile_sums_entry(sums, (size_t)(stack - sums->catalog->stacks.items), false);
    struct scanned_blocks scanned = {.resident = sum->resident,
                                     .is_inferred = sum->is_inferred && view != VIEW_HOLDERS};

    if (!entry)
        return;
    if (view == VIEW_LOST && sum->is_certain)
        scanned.certain = sum->total;
    quantity_add(&entry->amount, amount, 1);
    scanned_blocks_add(&entry->scanned, scanned);
}

static void add_sum(struct summing *summing, const struct named_sum *sum)
{
    struct profile_sums *sums = summing->sums;
    struct stack_filter *filter = &sums->stack_filter;
    enum view view = sums->request->view;
    struct quantity amount = {.blocks = (int64_t)sum->total.blocks,
                              .actual = (int64_t)sum->total.bytes};

    if ((view == VIEW_LOST && !sum->is_lost) || (view == VIEW_HOLDERS && sum->is_lost))
        return;

    const struct stack *stack =
        catalog_stack(sums->catalog, view == VIEW_HOLDERS ? sum->holder : sum->stack);
    if (!stack)
        return;
    if (!is_suppressed(filter, sum->stack) && !is_suppressed(filter, sum->holder)) {
        add_entry(sums, stack, sum, amount);
    } else if (stack_filter_admits(filter, stack) && stack_filter_focuses(filter, stack)) {
        quantity_add(&summing->rest.suppressed, amount, 1);
        table_put(&summing->suppressed, stack->alike);
    }
}

struct scan_rest scan_sum(const struct aggregator *aggregator, struct profile_sums *sums)
{
    const struct profile_request *request = sums->request;
    const struct table *scans = &aggregator->scans;
    struct summing summing = {.sums = sums, .suppressed = TABLE_OF(bool)};

    table_each (slot, scans) {
        int32_t pid = (int32_t)table_key(scans, slot);
        const struct kept_scan *kept = scans_last(scans, pid, views[request->view].scan_depth);

        if (!kept || (request->pid && request->pid != pid))
            continue;
        summing.rest.has_scan = true;
        summing.rest.is_partial |= kept->scan.summary.parts[PART_UNREAD] != 0;
        array_each (sum, &kept->scan.named)
            add_sum(&summing, sum);
    }
    summing.rest.suppressed_stacks = summing.suppressed.count;
    table_free(&summing.suppressed);
    return summing.rest;
}
