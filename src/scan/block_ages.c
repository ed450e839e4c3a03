#include "scan/block_ages.h"

void block_ages_update(struct block_ages *ages, const struct block_list *blocks, uint64_t began_ns,
                       uint64_t ended_ns)
{
    struct table found = TABLE_OF(struct block_age);

    for (uint32_t block = 0; block < block_count(blocks); block++) {
        uint64_t size = block_size(blocks, block);
        if (size < LEAST_TOUCHED_BLOCK)
            continue;

        /* One that has grown in place is the same block. */
        const struct block_age *known = block_ages_find(ages, block_start(blocks, block));
        *(struct block_age *)table_put(&found, block_start(blocks, block)) =
            known && known->size <= size
                ? (struct block_age){known->absent_ns, known->present_ns, size}
                : (struct block_age){ages->latest_ns, ended_ns, size};
    }
    table_free(&ages->by_start);
    *ages = (struct block_ages){found, began_ns};
}

const struct block_age *block_ages_find(const struct block_ages *ages, uint64_t start)
{
    return table_find(&ages->by_start, start);
}

void block_ages_free(struct block_ages *ages)
{
    table_free(&ages->by_start);
}
