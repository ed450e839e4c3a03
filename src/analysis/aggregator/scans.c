#include "analysis/aggregator/scans.h"

#include <sys/param.h>

static void drop_last(struct pid_scans *own)
{
    scan_clear(&own->list.items[--own->list.count].scan);
}

static void drop_all(struct pid_scans *own)
{
    while (own->list.count)
        drop_last(own);
    array_free(&own->list);
}

struct kept_scan kept_scan_of(const struct process_definition *process, uint32_t epoch,
                              const struct scan *scan)
{
    struct kept_scan kept = {
        .process = process->id,
        .pid = process->pid,
        .epoch = epoch,
        .scan = {.summary = scan_summary_copy(&scan->summary),
                 .time_ns = scan->time_ns,
                 .taken_ns = scan->taken_ns,
                 .named = scan->named,
                 .named_witnesses = scan->named_witnesses},
    };

    array_unshare(&kept.scan.named);
    array_unshare(&kept.scan.named_witnesses);
    return kept;
}

void scans_add(struct table *scans, const struct process_definition *process, uint32_t epoch,
               const struct scan *scan)
{
    struct pid_scans *own = table_put(scans, (uint32_t)process->pid);

    if (own->list.count && own->list.items[0].process != process->id)
        drop_all(own);
    while (own->list.count &&
           own->list.items[own->list.count - 1].scan.summary.depth <= scan->summary.depth)
        drop_last(own);
    *array_add(&own->list) = kept_scan_of(process, epoch, scan);
}

const struct kept_scan *scans_last(const struct table *scans, int32_t pid, enum scan_depth depth)
{
    const struct pid_scans *own = table_find(scans, (uint32_t)pid);

    for (size_t i = own ? own->list.count : 0; i-- > 0;)
        if (own->list.items[i].scan.summary.depth >= depth)
            return &own->list.items[i];
    return NULL;
}

const struct kept_scan *scans_shown(const struct table *scans, int32_t pid)
{
    return scans_last(scans, pid, SCAN_CENSUS) ?: scans_last(scans, pid, SCAN_PROC);
}

unsigned scans_depths(const struct table *scans)
{
    unsigned depths = 0;

    table_each (slot, scans)
        array_each (kept, &((const struct pid_scans *)table_value(scans, slot))->list)
            depths |= 1U << kept->scan.summary.depth;
    return depths;
}

static bool keep_known(uint64_t pid, void *value, void *catalog)
{
    struct pid_scans *own = value;

    (void)pid;
    if (catalog_process(catalog, own->list.items[0].process))
        return true;
    drop_all(own);
    return false;
}

void scans_forget(struct table *scans, const struct catalog *catalog)
{
    table_filter(scans, keep_known, (void *)catalog);
}

void scans_free(struct table *scans)
{
    table_each (slot, scans)
        drop_all(table_value(scans, slot));
    table_free(scans);
}

static void add_to_total(struct scan_total *total, const struct kept_scan *kept)
{
    if (!kept)
        return;
    if (total->processes++) {
        scan_summary_add(&total->summary, &kept->scan.summary);
    } else {
        total->summary = scan_summary_copy(&kept->scan.summary);
        total->oldest_ns = kept->scan.time_ns;
    }
    total->oldest_ns = MIN(total->oldest_ns, kept->scan.time_ns);
    total->latest_ns = MAX(total->latest_ns, kept->scan.time_ns);
}

bool scans_total(const struct table *scans, int32_t pid, enum scan_depth depth,
                 struct scan_total *out)
{
    *out = (struct scan_total){0};
    if (pid)
        add_to_total(out, scans_last(scans, pid, depth));
    else
        table_each (slot, scans)
            add_to_total(out, scans_last(scans, (int32_t)table_key(scans, slot), depth));
    return out->processes;
}

bool scans_total_shown(const struct table *scans, int32_t pid, struct scan_total *out)
{
    if (pid)
        return scans_total(scans, pid, SCAN_CENSUS, out) || scans_total(scans, pid, SCAN_PROC, out);
    *out = (struct scan_total){0};
    table_each (slot, scans)
        add_to_total(out, scans_shown(scans, (int32_t)table_key(scans, slot)));
    return out->processes;
}
