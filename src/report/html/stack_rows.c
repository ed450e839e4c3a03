#include "report/html/stack_rows.h"
#include "model/common_calls.h"

void stack_rows_init(struct stack_rows *rows, const struct catalog *catalog, bool split_threads)
{
    *rows = (struct stack_rows){
        .catalog = catalog, .split_threads = split_threads, .numbers = TABLE_OF(uint32_t)};
}

void stack_rows_free(struct stack_rows *rows)
{
    array_free(&rows->stacks);
    array_free(&rows->calls.list);
    table_free(&rows->numbers);
}

/* The catalog knows which of its own stacks read the same. Parts go by a hash, with the top bit set
 * to keep the two apart. */
static uint64_t key_of(struct stack_rows *rows, const struct stack *stack, uint32_t thread)
{
    if (!stack->is_part)
        return (uint64_t)(thread & INT32_MAX) << 32 | stack->alike;
    return catalog_part_hash(rows->catalog, stack, rows->split_threads, &rows->calls) | 1ULL << 63;
}

uint32_t stack_rows_add(struct stack_rows *rows, const struct stack *stack)
{
    int32_t thread = rows->split_threads ? stack->thread : 0;
    uint32_t *number = table_put(&rows->numbers, key_of(rows, stack, (uint32_t)thread));

    if (!*number) {
        struct stack *row = array_add(&rows->stacks);

        *row = *stack;
        row->thread = thread;
        *number = (uint32_t)rows->stacks.count;
    }
    return *number - 1;
}
