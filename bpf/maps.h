/* The maps, and the claim on a scratch area that every run begins with. */
#pragma once

#include "kernel_types.h"
#include "shared.h"

#define MAP(name, kind, key_type, value_type, entries, flags) \
    struct {                                                  \
        __uint(type, kind);                                   \
        __uint(max_entries, entries);                         \
        __uint(map_flags, flags);                             \
        __uint(key_size, sizeof(key_type));                   \
        __uint(value_size, sizeof(value_type));               \
    } name SEC(".maps")

/* Entries are allocated as they are used; only the buckets, 16 bytes an entry, are paid up front.
 */
#define HASH(name, key, value, entries) \
    MAP(name, BPF_MAP_TYPE_HASH, key, value, entries, BPF_F_NO_PREALLOC)
#define SHARED_ARRAY(name, value, entries) \
    MAP(name, BPF_MAP_TYPE_ARRAY, __u32, value, entries, BPF_F_MMAPABLE)

#define SET_BY_LOADER 1

SHARED_ARRAY(scratch_areas, struct scratch, SET_BY_LOADER);
SHARED_ARRAY(processes, struct process_state, MAX_PROCESSES);
SHARED_ARRAY(sent_stacks, struct sent_set, SENT_SETS);
MAP(unwind_rows, BPF_MAP_TYPE_ARRAY, __u32, struct unwind_row, MAX_UNWIND_ROWS, 0);
MAP(row_cache, BPF_MAP_TYPE_ARRAY, __u32, __u64, ROW_CACHE_SIZE, 0);
HASH(slot_of_pid, __u32, __u32, MAX_PROCESSES);
HASH(mapping_chunks, __u64, struct mapping_chunk, 1 << 15);
HASH(unwind_pages, __u64, struct unwind_page, SET_BY_LOADER);
HASH(blocks, struct block_key, struct block, SET_BY_LOADER);
HASH(counters, struct counter_key, struct counter, SET_BY_LOADER);
HASH(process_totals, __u64, struct epoch_totals, 1 << 14);
HASH(sizes, struct sizes_key, struct size_histogram, SET_BY_LOADER);
HASH(trigger_sites, __u32, struct trigger_site, SET_BY_LOADER);

#define RING(name, bytes)                   \
    struct {                                \
        __uint(type, BPF_MAP_TYPE_RINGBUF); \
        __uint(max_entries, bytes);         \
    } name SEC(".maps")

RING(events, 4096);
/* Forks and execs must not wait behind a backlog of stacks, nor cuts be crowded out by it. */
RING(process_events, 256 << 10);
RING(marks, 4096);
RING(guard_events, 256 << 10);

const volatile struct settings settings = {};
struct control control;

#define FRESH(variable) (*(volatile __typeof__(variable) *)&(variable))

static __always_inline struct upid *pid_number(struct pid *pid, __u64 level)
{
    __u64 address = 0;

    /* The verifier allows no variable offset from a kernel pointer, so it becomes a number first.
     */
    bpf_probe_read_kernel(&address, sizeof(address), &pid);
    return (struct upid *)(address + bpf_core_field_offset(pid->numbers) +
                           level * bpf_core_type_size(struct upid));
}

/* A thread's id in memtrace's namespace, or 0 when it has none there. */
static __always_inline __u32 visible_id(struct pid *pid)
{
    if (pid->level < control.pid_level)
        return 0;

    struct upid *number = pid_number(pid, control.pid_level);
    return (__u64)BPF_CORE_READ(number, ns) == control.pid_namespace ? BPF_CORE_READ(number, nr)
                                                                     : 0;
}

static __always_inline __u32 pid_of(struct task_struct *task)
{
    return control.pid_level ? visible_id(task->group_leader->thread_pid) : (__u32)task->tgid;
}

static __always_inline __u32 tid_of(struct task_struct *task)
{
    return control.pid_level ? visible_id(task->thread_pid) : (__u32)task->pid;
}

/* The slot of a process, or -1 when it is not traced. */
__noinline int slot_of(__u32 pid)
{
    __u32 *slot = bpf_map_lookup_elem(&slot_of_pid, &pid);

    return slot ? (int)*slot : -1;
}

__noinline int current_slot(void)
{
    return slot_of(pid_of(bpf_get_current_task_btf()));
}

static __always_inline struct process_state *process_at(__u32 slot)
{
    return bpf_map_lookup_elem(&processes, &slot);
}

#define CLAIM_TRIES 128

__noinline int claim_index(void)
{
    __u32 first = bpf_get_smp_processor_id() * 4;

    for (__u32 i = 0; i < CLAIM_TRIES; i++) {
        __u32 index = (first + i) & (settings.scratch_areas - 1);
        struct scratch *scratch = bpf_map_lookup_elem(&scratch_areas, &index);

        if (scratch && !FRESH(scratch->claimed) &&
            !__sync_val_compare_and_swap(&scratch->claimed, 0, 1))
            return (int)index;
    }
    return -1;
}

/* The epoch is read after the claim. So once user space has advanced the epoch and has seen each
 * claim end, nothing more is counted in the old one. */
static __always_inline struct scratch *scratch_claim(__u32 slot,
                                                     const struct process_state *process)
{
    __u32 index = claim_index();
    struct scratch *scratch = bpf_map_lookup_elem(&scratch_areas, &index);

    if (!scratch) {
        __sync_fetch_and_add(&control.losses[LOSS_CALLS], 1);
        return NULL;
    }
    scratch->index = index;
    scratch->slot = slot;
    scratch->process = process->id;
    scratch->heap = FRESH(process->heap);
    scratch->epoch = FRESH(control.epoch);
    /* After the epoch, since a stop pauses before it cuts. */
    scratch->paused = FRESH(process->paused);
    scratch->has_freed = scratch->open_depth = scratch->scope = scratch->call = scratch->open_sp =
        0;
    scratch->thread = (__u32)bpf_get_current_pid_tgid();
    return scratch;
}

static __always_inline void scratch_release(struct scratch *scratch)
{
    asm volatile("" ::: "memory");
    FRESH(scratch->runs) = scratch->runs + 1;
    FRESH(scratch->claimed) = 0;
}

static __always_inline void event_begin(struct event_header *header, const struct scratch *scratch,
                                        enum event_type type)
{
    header->type = type;
    header->slot = scratch->slot;
    header->process = scratch->process;
    header->time = bpf_ktime_get_ns();
}

static __always_inline __u64 ring_backlog(void)
{
    return bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA);
}

/* Waking user space costs more than the event, so it waits until the ring begins to fill. */
static __always_inline __u64 wakeup_flags(void)
{
    return ring_backlog() > settings.ring_size / 16 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

static __always_inline __u64 current_trampoline(void)
{
    __u64 address = bpf_get_current_task_btf()->mm->uprobes_state.xol_area->vaddr;

    /* A load that is shared with another kind of pointer is refused. */
    opaque(address);
    return address;
}

static __always_inline __u64 user_word(__u64 address)
{
    __u64 word = 0;

    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}
