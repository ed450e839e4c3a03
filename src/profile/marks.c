#include "marks.h"
#include "account.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_left_out(const struct ledger *ledger, uint32_t id)
{
    const struct process_definition *process = catalog_process(ledger->catalog, id);

    return ledger->filter.pid && process && process->pid != ledger->filter.pid;
}

static bool has_estimates(const struct ledger *ledger, const struct epoch *epoch)
{
    struct figures figures = {0};

    array_each (part, &epoch->processes)
        if (!is_left_out(ledger, part->process))
            figures.modes |= 1U << part->mode;
    return figures_are_estimates(&figures);
}

static void note_reset(struct ledger *ledger, const struct mark *mark)
{
    struct heap *heap = table_find(&ledger->heaps, mark->process);

    ledger->reset_epoch = ledger->epoch;
    if (heap)
        heap->reset_in = ledger->epoch;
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

void ledger_add_deaths(struct ledger *ledger, const struct epoch *epoch)
{
    array_each (mark, &epoch->marks)
        if (mark->kind == MARK_KILLED && !is_left_out(ledger, mark->process))
            add_death(&ledger->deaths, mark, catalog_process(ledger->catalog, mark->process));
}

void marks_add(struct ledger *ledger, const struct epoch *epoch)
{
    if (!epoch->marks.count)
        return;
    ledger_add_deaths(ledger, epoch);

    struct noted_mark noted = {.epoch = ledger->epoch,
                               .live = tally_live(&ledger->all),
                               .unmeasured = tally_is_unmeasured(&ledger->all),
                               .events = ledger->all.over[PERIOD_RUN].events};

    noted.estimate = noted.live.samples || has_estimates(ledger, epoch);
    array_each (mark, &epoch->marks) {
        if (!mark->snapshot && is_left_out(ledger, mark->process))
            continue;
        if (mark->kind == MARK_RESET)
            note_reset(ledger, mark);
        ledger_touch_stack(ledger, mark->stack);
        noted.mark = *mark;
        noted.mark.label = text_printable(mark->label ? mark->label : "");
        *array_add(&ledger->marks) = noted;
    }
}

void marks_drop(struct ledger *ledger, size_t count)
{
    struct noted_mark *items = ledger->marks.items;

    if (!count)
        return;
    for (size_t i = 0; i < count; i++)
        free(items[i].mark.label);
    ledger->marks.count -= count;
    ledger->dropped_marks += count;
    memmove(items, items + count, ledger->marks.count * sizeof(*items));
}

/* How many are of earlier epochs. */
static size_t count_before(const struct ledger *ledger, uint64_t epoch)
{
    return array_count_while(noted, &ledger->marks, noted->epoch < epoch);
}

void marks_drop_until(struct ledger *ledger, uint32_t epoch)
{
    marks_drop(ledger, count_before(ledger, (uint64_t)epoch + 1));
}

void marks_trim(struct ledger *ledger)
{
    if (ledger->most_marks && ledger->marks.count > ledger->most_marks)
        marks_drop(ledger, ledger->marks.count - ledger->most_marks);
}

struct mark_list ledger_marks(const struct ledger *ledger, enum period period)
{
    uint32_t first = period == PERIOD_INTERVAL   ? ledger->interval_first_epoch
                     : period == PERIOD_SELECTED ? ledger->filter.epochs.first
                                                 : 0;
    size_t before = count_before(ledger, first), count = ledger->marks.count - before;

    return (struct mark_list){count ? ledger->marks.items + before : NULL, count};
}

const struct noted_mark *ledger_snapshot(const struct ledger *ledger, uint32_t number)
{
    for (size_t i = ledger->marks.count; number && i-- > 0;)
        if (ledger->marks.items[i].mark.snapshot == number)
            return &ledger->marks.items[i];
    return NULL;
}
