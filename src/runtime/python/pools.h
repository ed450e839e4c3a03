/* The records of pymalloc. It maps arenas, and cuts each into pools. */
#pragma once

#include "model/pooled_heap.h"
#include "runtime/memory.h"

#define ARENA_BYTES (1ULL << 20)
#define POOL_BYTES (16ULL << 10)
#define POOLS_PER_ARENA (ARENA_BYTES / POOL_BYTES)
#define MOST_POOL_BLOCKS (POOL_BYTES / POOLED_STEP)

/* They form an array, which moves as it grows. */
struct arena_record {
    uint64_t address;     /* 0 while the record has no arena */
    uint64_t unused_pool; /* the first that has never been used */
    uint32_t free_pools;  /* those and the next together */
    uint32_t pools;
    uint64_t emptied_pools; /* a list */
    uint64_t next;          /* among those with free pools, or among the records without an arena */
    uint64_t previous;
};

struct pool_header {
    uint32_t blocks_in_use;
    uint32_t padding;
    uint64_t free_block; /* a list, through each block's first word */
    uint64_t next;
    uint64_t previous;
    uint32_t arena; /* the index of its record */
    uint32_t size_class;
    uint32_t unused_offset; /* of the first block that has never been in that list */
    uint32_t last_offset;
};

struct pool {
    struct pool_header header;
    uint8_t blocks[POOL_BYTES - sizeof(struct pool_header)];
};

/* The blocks of a pool that are not in use, in the order in which they will be. */
struct free_blocks {
    uint16_t indexes[MOST_POOL_BLOCKS];
    bool is_free[MOST_POOL_BLOCKS];
    unsigned count;
};

struct arena_records {
    ARRAY(struct arena_record) list;
};

static inline uint64_t pool_of(uint64_t address)
{
    return address & -POOL_BYTES;
}

static inline uint64_t arena_first_pool(const struct arena_record *record)
{
    return pool_of(record->address + POOL_BYTES - 1);
}

static inline unsigned pool_capacity(unsigned size_class)
{
    return (unsigned)((POOL_BYTES - sizeof(struct pool_header)) / pooled_size_of(size_class));
}

static inline uint64_t pool_block(uint64_t pool, unsigned size_class, unsigned index)
{
    return pool + sizeof(struct pool_header) + index * pooled_size_of(size_class);
}

/* Whether it has an arena, and its fields agree with each other. */
bool arena_is_sound(const struct arena_record *record);
/* The array ends where the memory no longer looks like it. The caller frees the list. */
struct arena_records arena_records_read(const struct runtime_memory *memory, uint64_t array);
/* Fails unless its fields agree with each other. */
bool pool_header_read(const struct runtime_memory *memory, uint64_t pool, struct pool_header *out);
/* Returns false if the list and the count disagree, as when the pool changed while it was read. */
bool pool_read_free_blocks(const struct runtime_memory *memory, uint64_t pool,
                           struct pool_header *header, struct free_blocks *out);
