#include "app/top/listing.h"

#include <stdlib.h>
#include <string.h>

#define NO_FUNCTION UINT32_MAX

static void sum_add(struct stack_sum *sum, const struct stack_sum *term)
{
    quantity_add(&sum->amount, term->amount, 1);
    sum->rate += term->rate;
    sum->estimate |= term->estimate;
    sum->evidence |= term->evidence;
}

static void row_add(struct listing_row *row, const struct view_stack *stack, bool own)
{
    sum_add(&row->total, &stack->sum);
    if (own)
        sum_add(&row->own, &stack->sum);
}

static void add_processes(const struct view_model *model, struct listing_rows *rows)
{
    struct table indexes = TABLE_OF(size_t);

    array_each (process, &model->processes) {
        *(size_t *)table_put(&indexes, (uint32_t)process->pid) = rows->list.count;
        *array_add(&rows->list) = (struct listing_row){
            .name = process->name, .place = process->command_line, .process = process};
    }
    array_each (stack, &model->stacks) {
        const size_t *index = table_find(&indexes, (uint32_t)stack->pid);

        sum_add(&rows->whole, &stack->sum);
        if (index)
            row_add(&rows->list.items[*index], stack, true);
    }
    table_free(&indexes);
}

static void add_functions(const struct view_model *model, int32_t pid, struct listing_rows *rows)
{
    /* By function, the last stack that counted for it. */
    const void **counted = memory_new(model->functions.count, sizeof(*counted));

    array_each (stack, &model->stacks) {
        const uint32_t *calls = model->calls.items + stack->first;

        if (pid && stack->pid != pid)
            continue;
        sum_add(&rows->whole, &stack->sum);
        for (size_t i = 0; i < stack->depth; i++) {
            if (counted[calls[i]] != stack)
                row_add(&rows->list.items[calls[i]], stack, i == 0);
            counted[calls[i]] = stack;
        }
    }
    free(counted);
}

static uint32_t function_named(const struct view_model *model, const char *name)
{
    for (uint32_t i = 0; i < model->functions.count; i++)
        if (!strcmp(model->functions.items[i].name, name))
            return i;
    return NO_FUNCTION;
}

static void add_callers(const struct view_model *model, const struct listing *listing,
                        struct listing_rows *rows)
{
    size_t length = listing->chain.names.count;
    uint32_t *chain = memory_new(length, sizeof(*chain));

    for (size_t i = 0; i < length; i++)
        chain[i] = function_named(model, listing->chain.names.items[i]);
    array_each (stack, &model->stacks) {
        const uint32_t *calls = model->calls.items + stack->first;
        size_t start = 0;

        while (start < stack->depth && calls[start] != chain[0])
            start++;

        size_t end = start + length;
        if ((listing->pid && stack->pid != listing->pid) || end > stack->depth ||
            memcmp(calls + start, chain, length * sizeof(*chain)))
            continue;
        sum_add(&rows->whole, &stack->sum);
        row_add(&rows->list.items[end < stack->depth ? calls[end] : model->functions.count], stack,
                start == 0);
    }
    free(chain);
}

static bool is_listed(const struct listing_row *row, const struct listing *listing)
{
    /* Every stack sets a bit of `evidence`. */
    if (!row->total.evidence && (!row->process || row->process->ended))
        return false;
    if (row->process && row->process->pid == strtol(listing->filter, NULL, 10))
        return true;
    return strcasestr(row->name, listing->filter);
}

static int64_t key_of(const struct listing_row *row, enum sorting sorting, enum weight weight)
{
    if (sorting == SORT_CPU && row->process)
        return figures_activity(&row->process->figures, METRIC_CPU).value;
    if (sorting == SORT_RSS && row->process)
        return (int64_t)row->process->rss;
    return quantity_weigh(sorting == SORT_OWN ? row->own.amount : row->total.amount, weight);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct listing *listing = context;
    const struct listing_row *one = listing->reversed ? right : left;
    const struct listing_row *other = listing->reversed ? left : right;
    const enum sorting keys[] = {listing->sorting, SORT_TOTAL, SORT_OWN, SORT_RSS};

    for (size_t i = 0; listing->sorting != SORT_NAME && i < COUNT_OF(keys); i++) {
        int64_t ours = key_of(one, keys[i], listing->weight);
        int64_t theirs = key_of(other, keys[i], listing->weight);

        if (ours != theirs)
            return ours < theirs ? 1 : -1;
    }

    int order = strcmp(one->name, other->name);
    if (order || !one->process)
        return order;
    return (one->process->pid > other->process->pid) - (one->process->pid < other->process->pid);
}

void listing_find_rows(const struct view_model *model, const struct listing *listing,
                       struct listing_rows *out)
{
    size_t kept = 0;

    out->list.count = 0;
    out->whole = (struct stack_sum){0};
    if (listing->processes) {
        add_processes(model, out);
    } else {
        array_each (function, &model->functions)
            *array_add(&out->list) =
                (struct listing_row){.name = function->name, .place = function->place};
        *array_add(&out->list) = (struct listing_row){.name = NO_CALLER, .place = ""};
        if (listing->chain.names.count)
            add_callers(model, listing, out);
        else
            add_functions(model, listing->pid, out);
    }
    out->whole.amount.ceiling = model->ceiling;
    array_each (row, &out->list) {
        row->own.amount.ceiling = row->total.amount.ceiling = model->ceiling;
        if (is_listed(row, listing))
            out->list.items[kept++] = *row;
    }
    out->list.count = kept;

    struct listing order = *listing;
    order.weight = view_weight(model->view, listing->weight);
    if (kept)
        qsort_r(out->list.items, kept, sizeof(*out->list.items), compare_rows, &order);
}
