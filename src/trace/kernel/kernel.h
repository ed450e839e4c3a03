/* The loaded BPF programs, their maps, and their links to processes. */
#pragma once

#include "base/descriptors.h"
#include "process/proc.h"
#include "trace/plan/plan.h"

/* name, name in MEMTRACE_WITHOUT */
#define FEATURES(X)                         \
    X(FEATURE_BTF, "btf")                   \
    X(FEATURE_MULTI_LINKS, "multi-links")   \
    X(FEATURE_FENTRY, "fentry")             \
    X(FEATURE_VMA_LOOKUPS, "vma-lookups")   \
    X(FEATURE_MOVED_PROBES, "moved-probes") \
    X(FEATURE_KERNEL_WALKS, "kernel-walks")

enum feature {
    FEATURES(AS_ENUM) FEATURE_COUNT
};

struct features {
    bool has[FEATURE_COUNT];
};

/* Tries each feature, except those that the environment variable MEMTRACE_WITHOUT lists. Fails with
 * -EPERM when we may not use BPF, since a refusal does not say what the kernel has. */
int features_probe(struct features *out, struct error *error);

/* libbpf 1.1 has no name for this attach type. */
#define ATTACH_UPROBE_MULTI 48

/* Which program runs for which process. */
struct probe_link {
    int program;
    bool is_multi; /* one link for all sites; otherwise a perf event for each */
    pid_t pid;
};

struct link_sites {
    const char *path;
    const uint64_t *offsets;
    const uint64_t *semaphores; /* or NULL */
    const uint64_t *cookies;
    uint32_t count;
};

/* Adds to `links`, also those that were made before a failure. */
int probe_links_create(struct probe_link link, const struct link_sites *sites,
                       struct descriptors *links);

#define KERNEL_MAPS(X)                    \
    X(MAP_SLOT_OF_PID, slot_of_pid)       \
    X(MAP_MAPPING_CHUNKS, mapping_chunks) \
    X(MAP_UNWIND_ROWS, unwind_rows)       \
    X(MAP_UNWIND_PAGES, unwind_pages)     \
    X(MAP_BLOCKS, blocks)                 \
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
};

struct kernel {
    struct memtrace_bpf *skeleton;
    struct memtrace_bpf
        *for_perf_events; /* the probes' programs again, on the same maps, or NULL */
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
    size_t block_bytes; /* how much of a struct block the table holds */
};

int kernel_load(struct kernel *kernel, const struct kernel_options *options, struct error *error);
void kernel_unload(struct kernel *kernel);

/* The probes' programs for perf-event uprobes. A program serves only the kind of link that it was
 * loaded for, so with multi links these are loaded on first use. NULL if that fails. */
struct memtrace_bpf *kernel_perf_programs(struct kernel *kernel);

/* Takes a blank slot for a process, or returns -ENOSPC. */
int kernel_take_slot(struct kernel *kernel);
/* No program may still be using it. */
void kernel_free_slot(struct kernel *kernel, uint32_t slot);

/* Returns once every program that was running at the call has ended. */
void kernel_wait_for_writers(const struct kernel *kernel);
/* Since loading. */
void kernel_losses(const struct kernel *kernel, uint64_t losses[LOSS_COUNT]);

/* Visits a hash map's entries in batches, and deletes those for which `visit` returns true.
 * `between` runs after each batch. */
struct map_scan {
    size_t key_size;
    size_t value_size;
    bool (*visit)(const void *key, const void *value, void *context);
    void (*between)(void *context);
    void *context;
};

int kernel_scan(const struct kernel *kernel, enum kernel_map map, const struct map_scan *scan);

/* The file's bytes around a site: enough for the start of a function whose probe was moved, and for
 * the longest instruction. */
#define SITE_BYTES_BEFORE 32
#define SITE_BYTES_FROM 16

struct site_code {
    uint8_t bytes[SITE_BYTES_BEFORE + SITE_BYTES_FROM];
};

struct link_site {
    uint64_t offset;
    uint64_t semaphore;
    uint64_t cookie;
    struct site_code code;
};

/* Instructions of one file. They start to trap in this order. */
struct site_list {
    struct object *object;
    ARRAY(struct link_site) list;
};

void site_list_add(struct site_list *sites, uint64_t offset, uint64_t semaphore, uint64_t cookie);
struct site_list site_list_of_plan(const struct probe_plan *plan);

enum probe_program {
    PROGRAM_HEAP,
    PROGRAM_TRIGGERS, /* its cookies are keys of MAP_TRIGGER_SITES */
    PROGRAM_IDLE,
};

/* For probes that go through `thread`. The others are perf events, which are slow to close. */
bool kernel_uses_multi_links(const struct kernel *kernel, pid_t pid, pid_t thread);
/* The best kind of link for a process. `thread` is one of its live threads. */
int kernel_choose_link(struct kernel *kernel, enum probe_program program, pid_t pid, pid_t thread,
                       struct probe_link *out);

#define MAX_FREQUENCY 4000

/* Falls back from cycles to the clock, and lowers the frequency with a message, as it must. */
void sampling_settle(struct sampling *sampling);

enum sampler {
    SAMPLER_CPU,
    SAMPLER_FAULTS,
    SAMPLER_GROWTH, /* the faults that show large blocks */
};

/* Samples a thread and the threads that it starts. These links close at once. */
int kernel_sample_thread(struct kernel *kernel, enum sampler sampler, pid_t thread, bool children,
                         struct descriptors *links);
/* Likewise for the clock at BURST_FACTOR times its rate, switched off. `switches` gets the events
 * for `kernel_switch_samplers`. */
int kernel_sample_in_bursts(struct kernel *kernel, pid_t thread, struct descriptors *links,
                            struct descriptors *switches);
void kernel_switch_samplers(const struct descriptors *switches, bool on);
/* Samples a cgroup, or with -1 everything. */
int kernel_sample_cpus(struct kernel *kernel, enum sampler sampler, int cgroup_fd,
                       struct descriptors *links);
/* With CPU_WALL, counts the time of the threads that are off the CPU, up to now. */
void kernel_visit_threads(const struct kernel *kernel);
