#include "report/html/rows.h"

void rows_init(struct rows *rows, const struct catalog *catalog, bool split_threads)
{
    *rows = (struct rows){
        .catalog = catalog, .split_threads = split_threads, .numbers = TABLE_OF(uint32_t)};
}

void rows_free(struct rows *rows)
{
    array_free(&rows->stacks);
    array_free(&rows->calls.list);
    table_free(&rows->numbers);
}

/* The catalog knows which of its own stacks read the same. Parts go by a hash, with the top bit set
 * to keep the two apart. */
static uint64_t reading_of(struct rows *rows, const struct stack *stack, uint32_t thread)
{
    const uint32_t identity[] = {stack->process, stack->scope, stack->ending, thread};

    if (!stack->is_part)
        return (uint64_t)(thread & INT32_MAX) << 32 | stack->alike;

    uint64_t hash = hash_bytes(identity, sizeof(identity), 0);
    catalog_calls(rows->catalog, stack, &rows->calls);
    array_each (call, &rows->calls.list)
        hash = hash_bytes(&call->source, sizeof(call->source), hash);
    return hash | 1ULL << 63;
}

uint32_t rows_add(struct rows *rows, const struct stack *stack)
{
    int32_t thread = rows->split_threads ? stack->thread : 0;
    uint32_t *number = table_put(&rows->numbers, reading_of(rows, stack, (uint32_t)thread));

    if (!*number) {
        struct stack *row = array_add(&rows->stacks);

        *row = *stack;
        row->thread = thread;
        *number = (uint32_t)rows->stacks.count;
    }
    return *number - 1;
}
