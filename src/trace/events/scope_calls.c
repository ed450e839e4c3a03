#include "trace/events/scope_calls.h"

#include <stdlib.h>
#include <sys/param.h>

struct part_list {
    ARRAY(struct call_part_event) list;
};

/* One scope in one epoch of one process. */
struct scope_sums {
    struct scope_epoch figures;
    ARRAY(struct count) at_peak;
};

/* One epoch of one process. */
struct epoch_scopes {
    struct table sums; /* struct scope_sums by the recording's id */
    struct table kept; /* struct quantity by the recording's stack id */
};

struct scope_calls {
    struct process_table *processes;
    struct scope_ids *ids;
    struct stacks *stacks;
    struct table ending;   /* struct part_list by thread: the parts of a call that is ending */
    struct table by_epoch; /* struct epoch_scopes */
};

struct scope_calls *scope_calls_new(struct process_table *processes, struct scope_ids *scopes,
                                    struct stacks *stacks)
{
    struct scope_calls calls = {processes, scopes, stacks, TABLE_OF(struct part_list),
                                TABLE_OF(struct epoch_scopes)};

    return memory_copy(&calls, sizeof(calls));
}

void scope_calls_take_part(struct scope_calls *calls, const struct call_part_event *event)
{
    struct part_list *parts = table_put(&calls->ending, event->thread);

    /* The event of the call before was lost. */
    if (parts->list.count && parts->list.items->header.time != event->header.time)
        parts->list.count = 0;
    *array_add(&parts->list) = *event;
}

static struct epoch_scopes *scopes_of(struct scope_calls *calls, uint32_t epoch, uint32_t program)
{
    struct epoch_scopes *scopes = table_put(&calls->by_epoch, (uint64_t)epoch << 32 | program);

    if (!scopes->sums.value_size)
        *scopes = (struct epoch_scopes){TABLE_OF(struct scope_sums), TABLE_OF(struct quantity)};
    return scopes;
}

static struct count count_of(enum metric kind, uint32_t stack, uint32_t epoch,
                             struct quantity amount)
{
    return (struct count){
        .metric = kind, .stack = stack, .born_first = epoch, .born_last = epoch, .amount = amount};
}

static void add_part(struct scope_calls *calls, struct epoch_scopes *scopes,
                     struct scope_sums *highest, const struct call_part_event *part)
{
    const struct known_stack *known = stacks_use(calls->stacks, part->stack);
    const struct bytes *peak = &part->at_peak;

    if (!known) {
        calls->processes->context->open.losses[LOSS_MARKS]++;
        return;
    }
    if (highest && peak->blocks)
        *array_add(&highest->at_peak) = count_of(METRIC_CALL_PEAK, known->stack, part->epoch,
                                                 (struct quantity){.blocks = peak->blocks,
                                                                   .requested = peak->requested,
                                                                   .actual = peak->actual});
    if (!part->kept.blocks)
        return;

    struct quantity *kept = table_put(&scopes->kept, known->stack);
    kept->blocks += part->kept.blocks;
    kept->requested += part->kept.requested;
    kept->actual += part->kept.actual;
}

enum badness {
    BY_PEAK,
    BY_ADDED,
    BY_REQUESTED,
    BADNESS_COUNT
};

static int64_t badness_of(const struct scope_call *call, enum badness by)
{
    const struct call_figures *figures = &call->figures;

    return by == BY_ADDED ? figures->added
                          : (int64_t)(by == BY_PEAK ? figures->peak : figures->requested);
}

/* Of equal calls the earlier wins. */
static bool is_among_worst(const struct scope_epoch *scope, const struct scope_call *call)
{
    for (int by = 0; by < BADNESS_COUNT; by++) {
        int64_t own = badness_of(call, by);
        size_t worse = 0;

        array_each (other, &scope->worst)
            worse += badness_of(other, by) > own || (badness_of(other, by) == own && other < call);
        if (worse < WORST_CALLS)
            return true;
    }
    return false;
}

static void keep_if_worst(struct scope_epoch *scope, const struct scope_call *call)
{
    struct scope_call *added = array_add(&scope->worst);
    struct scope_call kept[WORST_CALLS * BADNESS_COUNT];
    size_t count = 0;

    *added = *call;
    if (!is_among_worst(scope, added)) {
        scope->worst.count--;
        return;
    }
    array_each (other, &scope->worst) {
        if (is_among_worst(scope, other))
            kept[count++] = *other;
    }
    for (scope->worst.count = 0; scope->worst.count < count; scope->worst.count++)
        scope->worst.items[scope->worst.count] = kept[scope->worst.count];
}

static void add_call(struct scope_epoch *scope, const struct scope_call *call)
{
    struct call_figures *total = &scope->total;

    scope->calls++;
    total->allocations += call->figures.allocations;
    total->frees += call->figures.frees;
    total->requested += call->figures.requested;
    total->added += call->figures.added;
    total->peak = MAX(total->peak, call->figures.peak);
    total->largest = MAX(total->largest, call->figures.largest);
    keep_if_worst(scope, call);
}

void scope_calls_take_call(struct scope_calls *calls, const struct call_event *event)
{
    uint32_t id = scope_ids_use(calls->ids, event->scope);
    if (!id || !program_by_id(calls->processes, event->header.process))
        return;

    struct epoch_scopes *scopes = scopes_of(calls, event->epoch, event->header.process);
    struct scope_sums *sums = table_put(&scopes->sums, id);
    struct part_list *parts = table_find(&calls->ending, event->thread);
    bool is_highest = event->figures.peak > sums->figures.total.peak;

    if (is_highest)
        sums->at_peak.count = 0;
    if (parts) {
        array_each (part, &parts->list) {
            if (part->header.time == event->header.time)
                add_part(calls, scopes, is_highest ? sums : NULL, part);
        }
        array_free(&parts->list);
        table_remove(&calls->ending, event->thread);
    }
    uint64_t start_ns = calls->processes->context->start_ns;
    sums->figures.scope = id;
    add_call(&sums->figures, &(struct scope_call){
                                 .number = event->number,
                                 .thread = (int32_t)event->thread,
                                 .returned = event->returned,
                                 .start_ns = event->start_ns - start_ns,
                                 .end_ns = event->header.time - start_ns,
                                 .figures = event->figures,
                             });
}

static void epoch_scopes_free(struct epoch_scopes *scopes)
{
    table_each (slot, &scopes->sums) {
        struct scope_sums *sums = table_value(&scopes->sums, slot);

        array_free(&sums->figures.worst);
        array_free(&sums->at_peak);
    }
    table_free(&scopes->sums);
    table_free(&scopes->kept);
}

void scope_calls_drain(struct scope_calls *calls, uint32_t epoch, struct process_epoch *part)
{
    uint64_t key = (uint64_t)epoch << 32 | part->process;
    struct epoch_scopes *scopes = table_find(&calls->by_epoch, key);

    if (!scopes)
        return;
    table_each (slot, &scopes->sums) {
        struct scope_sums *sums = table_value(&scopes->sums, slot);

        *array_add(&part->scopes) = sums->figures;
        sums->figures = (struct scope_epoch){0};
        array_each (count, &sums->at_peak)
            *array_add(&part->counts) = *count;
    }
    table_each (slot, &scopes->kept)
        *array_add(&part->counts) =
            count_of(METRIC_KEPT, (uint32_t)table_key(&scopes->kept, slot), epoch,
                     *(struct quantity *)table_value(&scopes->kept, slot));
    epoch_scopes_free(scopes);
    table_remove(&calls->by_epoch, key);
}

void scope_calls_free(struct scope_calls *calls)
{
    table_each (slot, &calls->by_epoch)
        epoch_scopes_free(table_value(&calls->by_epoch, slot));
    table_each (slot, &calls->ending)
        array_free(&((struct part_list *)table_value(&calls->ending, slot))->list);
    table_free(&calls->by_epoch);
    table_free(&calls->ending);
    free(calls);
}
