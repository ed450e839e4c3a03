#include "analysis/profile/scan_sum.h"

static void add_sum(struct profile_sums *sums, const struct named_sum *sum)
{
    const struct catalog *catalog = sums->catalog;
    enum view view = sums->request->view;

    if ((view == VIEW_LOST && !sum->is_lost) || (view == VIEW_HOLDERS && sum->is_lost))
        return;

    const struct stack *stack =
        catalog_stack(catalog, view == VIEW_HOLDERS ? sum->holder : sum->stack);
    struct profile_entry *entry =
        stack ? profile_sums_entry(sums, (size_t)(stack - catalog->stacks.items), false) : NULL;
    struct scanned_blocks scanned = {.resident = sum->resident,
                                     .is_inferred = sum->is_inferred && view != VIEW_HOLDERS};

    if (!entry)
        return;
    if (view == VIEW_LOST && sum->is_certain)
        scanned.certain = sum->total;
    quantity_add(&entry->amount,
                 (struct quantity){.blocks = (int64_t)sum->total.blocks,
                                   .actual = (int64_t)sum->total.bytes},
                 1);
    scanned_blocks_add(&entry->scanned, scanned);
}

void scan_sum(const struct aggregator *aggregator, struct profile_sums *sums)
{
    const struct profile_request *request = sums->request;
    const struct table *scans = &aggregator->scans;

    table_each (slot, scans) {
        int32_t pid = (int32_t)table_key(scans, slot);
        const struct kept_scan *kept = scans_last(scans, pid, views[request->view].scan_depth);

        if (kept && (!request->pid || request->pid == pid))
            array_each (sum, &kept->scan.named)
                add_sum(sums, sum);
    }
}
