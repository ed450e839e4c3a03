/* Adds up the calls of scopes, by epoch. */
#include "trace/capture/state.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

/* For the calls of a split scope whose value could not be read, or came after too many others. */
#define OTHER_VALUES "[other]"

struct known_scope {
    uint32_t id; /* the recording's; 0 until it is used */
    uint32_t trigger;
    char value[TEXT_BYTES];
};

struct part_list {
    ARRAY(struct call_part_event) list;
};

/* One scope in one epoch of one process. */
struct scope_sums {
    struct scope_epoch figures;
    ARRAY(struct count) at_peak;
};

/* One epoch of one process. */
struct scope_books {
    struct table scopes; /* struct scope_sums by the recording's id */
    struct table kept;   /* struct amount by the recording's stack id */
};

static const struct trigger *trigger_at(const struct capture *capture, uint32_t index)
{
    return &capture->options.cuts.triggers.list.items[index];
}

void scope_calls_init(struct capture *capture)
{
    capture->scopes = (struct scope_calls){TABLE_OF(struct known_scope), TABLE_OF(struct part_list),
                                           TABLE_OF(struct scope_books), 0};
    for (uint32_t i = 0; i < capture->options.cuts.triggers.list.count; i++) {
        const struct trigger_spec *spec = &trigger_at(capture, i)->spec;

        if (spec->action != TRIGGER_SCOPE)
            continue;

        struct known_scope *scope = table_put(&capture->scopes.by_id, SCOPE_OF_TRIGGER(i));
        *scope = (struct known_scope){.trigger = i, .value = OTHER_VALUES};
        /* A scope that is never called is worth a row too. */
        if (spec->split.type == PATH_NONE) {
            scope->value[0] = '\0';
            scope_calls_use(capture, SCOPE_OF_TRIGGER(i));
        }
    }
}

void scope_calls_take_value(struct capture *capture, const struct mark_event *event)
{
    const struct value_path *split = &trigger_at(capture, event->trigger)->spec.split;
    struct known_scope *scope = table_put(&capture->scopes.by_id, event->number);

    scope->trigger = event->trigger;
    if (split->type == PATH_STRING)
        snprintf(scope->value, sizeof(scope->value), "%.*s", TEXT_BYTES - 1,
                 *event->text ? event->text : "\"\"");
    else if (split->is_signed || !split->size)
        snprintf(scope->value, sizeof(scope->value), "%" PRId64, (int64_t)event->words[0]);
    else
        snprintf(scope->value, sizeof(scope->value), "%" PRIu64, (uint64_t)event->words[0]);
}

uint32_t scope_calls_use(struct capture *capture, uint32_t id)
{
    struct known_scope *scope = id ? table_find(&capture->scopes.by_id, id) : NULL;

    if (scope && !scope->id) {
        scope->id = ++capture->scopes.last_id;
        *array_add(&capture->open.new_scopes) = (struct scope_definition){
            scope->id, text_copy(trigger_at(capture, scope->trigger)->label),
            text_copy(scope->value)};
    }
    return scope ? scope->id : 0;
}

void scope_calls_take_part(struct capture *capture, const struct call_part_event *event)
{
    struct part_list *parts = table_put(&capture->scopes.ending, event->thread);

    /* The event of the call before was lost. */
    if (parts->list.count && parts->list.items->header.time != event->header.time)
        parts->list.count = 0;
    *array_add(&parts->list) = *event;
}

static struct scope_books *books_of(struct capture *capture, uint32_t epoch, uint32_t image)
{
    struct scope_books *books = table_put(&capture->scopes.by_epoch, (uint64_t)epoch << 32 | image);

    if (!books->scopes.value_size)
        *books = (struct scope_books){TABLE_OF(struct scope_sums), TABLE_OF(struct amount)};
    return books;
}

static struct count count_of(enum metric kind, uint32_t stack, uint32_t epoch, struct amount amount)
{
    return (struct count){
        .metric = kind, .stack = stack, .born_first = epoch, .born_last = epoch, .amount = amount};
}

static void add_part(struct capture *capture, struct scope_books *books, struct scope_sums *highest,
                     const struct call_part_event *part)
{
    const struct known_stack *known = stacks_use(capture, part->stack);
    const struct bytes *peak = &part->at_peak;

    if (!known) {
        capture->open.losses[LOSS_MARKS]++;
        return;
    }
    if (highest && peak->blocks)
        *array_add(&highest->at_peak) =
            count_of(METRIC_CALL_PEAK, known->stack, part->epoch,
                     (struct amount){peak->blocks, peak->requested, peak->actual});
    if (!part->kept.blocks)
        return;

    struct amount *kept = table_put(&books->kept, known->stack);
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

void scope_calls_take_call(struct capture *capture, const struct call_event *event)
{
    uint32_t id = scope_calls_use(capture, event->scope);
    if (!id || !image_find(capture, event->header.process))
        return;

    struct scope_books *books = books_of(capture, event->epoch, event->header.process);
    struct scope_sums *sums = table_put(&books->scopes, id);
    struct part_list *parts = table_find(&capture->scopes.ending, event->thread);
    bool is_highest = event->figures.peak > sums->figures.total.peak;

    if (is_highest)
        sums->at_peak.count = 0;
    if (parts) {
        array_each (part, &parts->list) {
            if (part->header.time == event->header.time)
                add_part(capture, books, is_highest ? sums : NULL, part);
        }
        array_free(&parts->list);
        table_remove(&capture->scopes.ending, event->thread);
    }
    sums->figures.scope = id;
    add_call(&sums->figures, &(struct scope_call){
                                 .number = event->number,
                                 .thread = (int32_t)event->thread,
                                 .returned = event->returned,
                                 .start_ns = event->start_ns - capture->start_ns,
                                 .end_ns = event->header.time - capture->start_ns,
                                 .figures = event->figures,
                             });
}

static void books_free(struct scope_books *books)
{
    table_each (slot, &books->scopes) {
        struct scope_sums *sums = table_value(&books->scopes, slot);

        array_free(&sums->figures.worst);
        array_free(&sums->at_peak);
    }
    table_free(&books->scopes);
    table_free(&books->kept);
}

void scope_calls_drain(struct capture *capture, uint32_t epoch, struct process_epoch *part)
{
    uint64_t key = (uint64_t)epoch << 32 | part->process;
    struct scope_books *books = table_find(&capture->scopes.by_epoch, key);

    if (!books)
        return;
    table_each (slot, &books->scopes) {
        struct scope_sums *sums = table_value(&books->scopes, slot);

        *array_add(&part->scopes) = sums->figures;
        sums->figures = (struct scope_epoch){0};
        array_each (count, &sums->at_peak)
            *array_add(&part->counts) = *count;
    }
    table_each (slot, &books->kept)
        *array_add(&part->counts) =
            count_of(METRIC_KEPT, (uint32_t)table_key(&books->kept, slot), epoch,
                     *(struct amount *)table_value(&books->kept, slot));
    books_free(books);
    table_remove(&capture->scopes.by_epoch, key);
}

void scope_calls_free(struct scope_calls *scopes)
{
    table_each (slot, &scopes->by_epoch)
        books_free(table_value(&scopes->by_epoch, slot));
    table_each (slot, &scopes->ending)
        array_free(&((struct part_list *)table_value(&scopes->ending, slot))->list);
    table_free(&scopes->by_epoch);
    table_free(&scopes->ending);
    table_free(&scopes->by_id);
}
