#include "scan/mapped_pools.h"

struct pool_user {
    uint64_t blocks;
    double bytes;
};

struct pool {
    struct table mappers; /* the stacks that have mapped slabs, as keys */
    struct table users;   /* struct pool_user by stack */
    double used_bytes;
};

static void add_block(struct pool *pool, const struct traced_pages *pages,
                      const struct traced_block *block)
{
    size_t index =
        array_count_while(mapping, &pages->mappings, mapping->sample.range.end <= block->address);
    if (index == pages->mappings.count ||
        pages->mappings.items[index].sample.range.start > block->address)
        return;

    struct pool_user *user = table_put(&pool->users, block->stack);
    double bytes = (double)block->size * block->weight;

    table_put(&pool->mappers, pages->mappings.items[index].sample.stack);
    user->blocks++;
    user->bytes += bytes;
    pool->used_bytes += bytes;
}

static void replace_mappers(const struct pool *pool, struct witness_list *witnesses)
{
    struct witness_list kept = {0};
    double slab_bytes = 0;

    array_each (witness, &witnesses->list) {
        if (witness->kind == WITNESS_MAPPING && witness->part == PART_MAPPINGS &&
            table_find(&pool->mappers, witness->origin))
            slab_bytes += (double)witness->bytes;
        else
            witness_list_add(&kept, witness);
    }
    table_each (slot, &pool->users) {
        const struct pool_user *user = table_value(&pool->users, slot);
        struct scan_witness witness = {.kind = WITNESS_MAPPING,
                                       .part = PART_MAPPINGS,
                                       .origin = (uint32_t)table_key(&pool->users, slot),
                                       .count = user->blocks,
                                       .bytes =
                                           (uint64_t)(slab_bytes * user->bytes / pool->used_bytes)};

        if (witness.bytes)
            witness_list_add(&kept, &witness);
    }
    witness_list_free(witnesses);
    *witnesses = kept;
}

void mapped_pools_apply(const struct block_list *blocks, const struct traced_pages *pages,
                        const struct traced_blocks *traced, struct witness_list *witnesses)
{
    struct pool pool = {TABLE_OF(bool), TABLE_OF(struct pool_user), 0};

    array_each (block, &traced->list)
        if (block->is_named && block->stack && !block->is_guess &&
            block_list_find(blocks, block->address) == NO_BLOCK)
            add_block(&pool, pages, block);
    if (pool.used_bytes > 0)
        replace_mappers(&pool, witnesses);
    table_free(&pool.mappers);
    table_free(&pool.users);
}
