#include "analysis/aggregator/marks.h"
#include "analysis/aggregator/stack_stats.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_left_out(const struct aggregator *aggregator, uint32_t id)
{
    const struct process_definition *process = catalog_process(aggregator->catalog, id);

    return aggregator->filter.pid && process && process->pid != aggregator->filter.pid;
}

static bool has_estimates(const struct aggregator *aggregator, const struct epoch *epoch)
{
    struct period_figures figures = {0};

    array_each (part, &epoch->processes)
        if (!is_left_out(aggregator, part->process))
            figures.modes |= HEAP_MODE_BIT(part->mode);
    return figures_are_estimates(&figures);
}

static void note_reset(struct aggregator *aggregator, const struct mark *mark)
{
    struct process_heap *heap = table_find(&aggregator->heaps, mark->process);

    aggregator->reset_epoch = aggregator->epoch;
    if (heap)
        heap->reset_in = aggregator->epoch;
}

static void add_death(struct deaths *deaths, const struct mark *mark,
                      const struct process_definition *process)
{
    if (deaths->count == MOST_DEATHS) {
        memmove(deaths->items, deaths->items + 1, --deaths->count * sizeof(*deaths->items));
        deaths->earlier++;
    }

    struct death *death = &deaths->items[deaths->count++];
    bool has_name = process && strlen(process->name) < sizeof(death->name);
    *death = (struct death){process ? process->pid : 0, mark->result, mark->time_ns, ""};
    snprintf(death->name, sizeof(death->name), "%s", has_name ? process->name : "a process");
}

void aggregator_add_deaths(struct aggregator *aggregator, const struct epoch *epoch)
{
    array_each (mark, &epoch->marks)
        if (mark->kind == MARK_KILLED && !is_left_out(aggregator, mark->process))
            add_death(&aggregator->deaths, mark,
                      catalog_process(aggregator->catalog, mark->process));
}

void marks_add(struct aggregator *aggregator, const struct epoch *epoch)
{
    if (!epoch->marks.count)
        return;
    aggregator_add_deaths(aggregator, epoch);

    struct noted_mark noted = {.epoch = aggregator->epoch,
                               .live = totals_live(&aggregator->all),
                               .unmeasured = totals_is_unmeasured(&aggregator->all),
                               .events = aggregator->all.over[PERIOD_RUN].events};

    noted.estimate = noted.live.samples || has_estimates(aggregator, epoch);
    array_each (mark, &epoch->marks) {
        if (!mark->snapshot && is_left_out(aggregator, mark->process))
            continue;
        if (mark->kind == MARK_RESET)
            note_reset(aggregator, mark);
        aggregator_touch_stack(aggregator, mark->stack);
        noted.mark = *mark;
        noted.mark.label = text_printable(mark->label ? mark->label : "");
        *array_add(&aggregator->marks) = noted;
    }
}

void marks_drop(struct aggregator *aggregator, size_t count)
{
    struct noted_mark *items = aggregator->marks.items;

    if (!count)
        return;
    for (size_t i = 0; i < count; i++)
        free(items[i].mark.label);
    aggregator->marks.count -= count;
    aggregator->dropped_marks += count;
    memmove(items, items + count, aggregator->marks.count * sizeof(*items));
}

/* How many are of earlier epochs. */
static size_t count_before(const struct aggregator *aggregator, uint64_t epoch)
{
    return array_count_while(noted, &aggregator->marks, noted->epoch < epoch);
}

void marks_drop_until(struct aggregator *aggregator, uint32_t epoch)
{
    marks_drop(aggregator, count_before(aggregator, (uint64_t)epoch + 1));
}

void marks_trim(struct aggregator *aggregator)
{
    if (aggregator->most_marks && aggregator->marks.count > aggregator->most_marks)
        marks_drop(aggregator, aggregator->marks.count - aggregator->most_marks);
}

struct mark_list aggregator_marks(const struct aggregator *aggregator, enum period period)
{
    uint32_t first = period == PERIOD_INTERVAL   ? aggregator->interval_first_epoch
                     : period == PERIOD_SELECTED ? aggregator->filter.epochs.first
                                                 : 0;
    size_t before = count_before(aggregator, first), count = aggregator->marks.count - before;

    return (struct mark_list){count ? aggregator->marks.items + before : NULL, count};
}

const struct noted_mark *aggregator_snapshot(const struct aggregator *aggregator, uint32_t number)
{
    for (size_t i = aggregator->marks.count; number && i-- > 0;)
        if (aggregator->marks.items[i].mark.snapshot == number)
            return &aggregator->marks.items[i];
    return NULL;
}
