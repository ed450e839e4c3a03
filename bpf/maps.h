/* The maps and globals that user space reads and writes. The others lie beside their users. */
#pragma once

#include "bpf/arch/ordering.h"
#include "bpf/kernel_types.h"
#include "shared.h"

#define MAP(name, kind, key_type, value_type, entries, flags) \
    struct {                                                  \
        __uint(type, kind);                                   \
        __uint(max_entries, entries);                         \
        __uint(map_flags, flags);                             \
        __uint(key_size, sizeof(key_type));                   \
        __uint(value_size, sizeof(value_type));               \
    } name SEC(".maps")

/* Entries are allocated as they are used. Only the buckets, 16 bytes each, exist up front. */
#define HASH(name, key, value, entries) \
    MAP(name, BPF_MAP_TYPE_HASH, key, value, entries, BPF_F_NO_PREALLOC)
#define SHARED_ARRAY(name, value, entries) \
    MAP(name, BPF_MAP_TYPE_ARRAY, __u32, value, entries, BPF_F_MMAPABLE)

#define SET_BY_LOADER 1

SHARED_ARRAY(scratch_areas, struct scratch, SET_BY_LOADER);
SHARED_ARRAY(processes, struct process_state, SET_BY_LOADER);
SHARED_ARRAY(sent_stacks, struct sent_set, SET_BY_LOADER);
MAP(unwind_rows, BPF_MAP_TYPE_ARRAY, __u32, struct unwind_row, MAX_UNWIND_ROWS, 0);
HASH(slot_of_pid, __u32, __u32, MAX_PROCESSES);
HASH(mapping_chunks, __u64, struct mapping_chunk, SET_BY_LOADER);
HASH(runtime_layouts, __u32, struct runtime_layout, MAX_PROCESSES);
HASH(unwind_pages, __u64, struct unwind_page, SET_BY_LOADER);
HASH(blocks, struct block_key, struct block, SET_BY_LOADER);
HASH(counters, struct counter_key, struct counter, SET_BY_LOADER);
HASH(process_totals, __u64, struct epoch_totals, 1 << 14);
HASH(sizes, struct sizes_key, struct size_histogram, SET_BY_LOADER);
HASH(trigger_sites, __u32, struct trigger_site, SET_BY_LOADER);

/* The maps that user space adds as `blocks` fills. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, ADDED_BLOCK_MAPS);
    __uint(key_size, sizeof(__u32));
    __array(
        values, struct {
            __uint(type, BPF_MAP_TYPE_HASH);
            __uint(max_entries, 1);
            __uint(map_flags, BPF_F_NO_PREALLOC);
            __uint(key_size, sizeof(struct block_key));
            __uint(value_size, sizeof(struct block));
        });
} added_blocks SEC(".maps");

#define RING(name, bytes)                   \
    struct {                                \
        __uint(type, BPF_MAP_TYPE_RINGBUF); \
        __uint(max_entries, bytes);         \
    } name SEC(".maps")

RING(events, SET_BY_LOADER);
/* Forks and execs must not wait behind a backlog of stacks, nor cuts be crowded out by it. */
RING(process_events, 256 << 10);
RING(marks, SET_BY_LOADER);
RING(guard_events, 256 << 10);

struct control control;

/* On Linux 6.1, keys and values must be on the stack, not behind a global function's pointer.
 * Inserting can fail for a moment below capacity, until the CPU's free list has been refilled. */
static __always_inline long insert(void *map, const void *key, const void *value)
{
    long result = bpf_map_update_elem(map, key, value, BPF_NOEXIST);

    if (result == -ENOMEM || result == -EBUSY)
        result = bpf_map_update_elem(map, key, value, BPF_NOEXIST);
    return (int)result;
}

static __always_inline void *find_or_insert(void *map, const void *key, const void *initial)
{
    void *value = bpf_map_lookup_elem(map, key);

    if (value)
        return value;
    insert(map, key, initial);
    return bpf_map_lookup_elem(map, key);
}
