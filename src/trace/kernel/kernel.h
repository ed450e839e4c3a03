/* The loaded BPF programs and their maps. */
#pragma once

#include "model/epoch.h"
#include "trace/kernel/features.h"
#include "trace/kernel/uprobes.h"

#include <pthread.h>

#define KERNEL_MAPS(X)                    \
    X(MAP_SLOT_OF_PID, slot_of_pid)       \
    X(MAP_MAPPING_CHUNKS, mapping_chunks) \
    X(MAP_UNWIND_ROWS, unwind_rows)       \
    X(MAP_UNWIND_PAGES, unwind_pages)     \
    X(MAP_RUNTIMES, runtime_layouts)      \
    X(MAP_BLOCKS, blocks)                 \
    X(MAP_ADDED_BLOCKS, added_blocks)     \
    X(MAP_COUNTERS, counters)             \
    X(MAP_PROCESS_TOTALS, process_totals) \
    X(MAP_SIZES, sizes)                   \
    X(MAP_TRIGGER_SITES, trigger_sites)   \
    X(MAP_EVENTS, events)                 \
    X(MAP_GUARD_EVENTS, guard_events)     \
    X(MAP_DESCENDANTS, descendants)       \
    X(MAP_MARKS, marks)                   \
    X(MAP_PROCESS_EVENTS, process_events)

enum kernel_map {
    KERNEL_MAPS(AS_ENUM) MAP_COUNT
};

struct kernel_options {
    struct settings settings; /* the sizes in it are filled in */
    struct sampling sampling;
    bool heap;
    bool triggers; /* mallctl counts as one */
    uint32_t max_counters;
    uint32_t max_blocks;
    bool sees_start_ups; /* which send many stacks that the kernel cannot finish */
    /* One process is traced, and within a budget. That bounds how fast the tables fill. */
    bool is_small;
};

/* A table that grows keeps room for more blocks than a budget lets a process allocate while it
 * waits for us. */
#define SPARE_BLOCKS (3U << 14)

struct block_tables {
    int added[ADDED_BLOCK_MAPS];
    _Atomic uint32_t added_count;
    uint32_t room; /* in all the maps */
    uint32_t most;
    pthread_t thread; /* that adds a map, and has the two above meanwhile */
    bool has_thread;
};

struct kernel {
    struct memtrace_bpf *skeleton;
    struct memtrace_bpf *for_perf_events; /* the same programs and maps again, or NULL */
    struct features features;
    struct sampling sampling;
    int maps[MAP_COUNT];
    int after_protect; /* the program, which is not attached */
    /* Memory that the programs share with us. */
    struct control *control;
    struct process_state *processes;
    struct sent_set *sent_stacks;
    struct scratch *scratch_areas;
    uint32_t scratch_count;
    uint32_t slot_count;
    uint32_t sent_sets;
    uint32_t preloaded_pages; /* of unwind rows, at most */
    struct block_tables blocks;
    size_t block_bytes; /* how much of a struct block the table holds */
};

int kernel_load(struct kernel *kernel, const struct kernel_options *options, struct error *error);
void kernel_unload(struct kernel *kernel);
/* Returns once no map is being added to the table of blocks. */
void kernel_await_growth(struct kernel *kernel);

/* Takes a blank slot for a process, or returns -ENOSPC. */
int kernel_take_slot(struct kernel *kernel);
/* No program may still be using it. */
void kernel_free_slot(struct kernel *kernel, uint32_t slot);

enum probe_program {
    PROGRAM_HEAP,
    PROGRAM_TRIGGERS, /* its cookies are keys of MAP_TRIGGER_SITES */
    PROGRAM_IDLE,
};

/* For probes that go through `thread`. The others are perf events. */
bool kernel_uses_multi_links(const struct kernel *kernel, pid_t pid, pid_t thread);
/* The best kind of link for a process. `thread` is one of its live threads. */
int kernel_choose_link(struct kernel *kernel, enum probe_program program, pid_t pid, pid_t thread,
                       struct probe_link *out);
