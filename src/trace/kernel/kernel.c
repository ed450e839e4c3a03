#include "trace/kernel/kernel.h"

#include "trace/kernel/load_error.h"

#include <bpf/libbpf.h>

/* The analyzer takes a system header's functions to free nothing, and sees the skeleton leak. */
#ifdef __clang_analyzer__
// NOLINTNEXTLINE(readability-redundant-declaration)
void bpf_object__destroy_skeleton(struct bpf_object_skeleton *s)
    __attribute__((ownership_takes(malloc, 1)));
#endif

#include "memtrace.skel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define RING_BYTES (8U << 20)
/* Some milliseconds. A longer wait could keep the lock's holder from its CPU. */
#define LOCK_TRIES (1 << 17)
#define MIN_SCRATCH_AREAS 128U
#define MAX_HISTOGRAMS (1U << 15)
#define MAX_OPEN_CALLS (1U << 16) /* of scopes and events, over all threads */
#define MAX_MARKED_REGIONS (1U << 14)
#define MAX_SCOPE_STATES (1U << 14)

static void choose_programs(struct kernel *kernel, const struct kernel_options *options)
{
    const bool *has = kernel->features.has;
    const struct sampling *sampling = &options->sampling;
    struct memtrace_bpf *skeleton = kernel->skeleton;
    bool probes = options->heap || options->triggers, pages = options->settings.watches_pages;

    bpf_program__set_autoload(skeleton->progs.before_write_lock, probes && has[FEATURE_FENTRY]);
    bpf_program__set_autoload(skeleton->progs.before_exit, probes && has[FEATURE_FENTRY]);
    bpf_program__set_autoload(skeleton->progs.before_mapping_lock, probes);
    bpf_program__set_autoload(skeleton->progs.after_protect, probes);
    bpf_program__set_autoload(skeleton->progs.signal_sent, probes);
    bpf_program__set_autoload(skeleton->progs.heap_entry, options->heap);
    bpf_program__set_autoload(skeleton->progs.page_fault, options->heap && !pages);
    bpf_program__set_autoload(skeleton->progs.memory_access, pages);
    bpf_program__set_autoload(skeleton->progs.mapping_search,
                              pages && has[FEATURE_MAPPING_SEARCHES]);
    bpf_program__set_autoload(skeleton->progs.trigger_hit, options->triggers);
    bpf_program__set_autoload(skeleton->progs.cpu_sample, sampling->cpu != CPU_OFF);
    bpf_program__set_autoload(skeleton->progs.thread_switch, sampling->cpu == CPU_WALL);
    bpf_program__set_autoload(skeleton->progs.visit_thread, sampling->cpu == CPU_WALL);
    bpf_program__set_autoload(skeleton->progs.fault_sample, sampling->fault_period);
    bpf_program__set_autoload(skeleton->progs.system_call_entry, sampling->mappings);
    bpf_program__set_autoload(skeleton->progs.system_call_exit, sampling->mappings);
    if (has[FEATURE_MULTI_LINKS]) {
        bpf_program__set_expected_attach_type(skeleton->progs.heap_entry, ATTACH_UPROBE_MULTI);
        bpf_program__set_expected_attach_type(skeleton->progs.trigger_hit, ATTACH_UPROBE_MULTI);
        bpf_program__set_expected_attach_type(skeleton->progs.idle, ATTACH_UPROBE_MULTI);
    }
}

/* A full cache of sent stacks has some sent again. Walks that lack a page or a chunk are finished
 * in user space. */
static const struct table_sizes {
    uint32_t slots;
    uint32_t sent_sets;
    uint32_t unwind_pages;
    uint32_t preloaded_pages;
    uint32_t mapping_chunks;
    uint32_t first_blocks;
} full_sizes = {MAX_PROCESSES, 1U << 17, 1U << 17, 1U << 17, 1U << 15, UINT32_MAX},
  small_sizes = {1, 1U << 14, 1U << 15, 10U << 10, 1U << 13, 1U << 16};

static void size_tables(struct kernel *kernel, const struct kernel_options *options)
{
    const struct table_sizes *sizes = options->is_small ? &small_sizes : &full_sizes;
    struct memtrace_bpf *skeleton = kernel->skeleton;

    kernel->slot_count = sizes->slots;
    kernel->sent_sets = sizes->sent_sets;
    kernel->preloaded_pages = sizes->preloaded_pages;
    kernel->blocks.most = options->max_blocks;
    kernel->blocks.room = MIN(options->max_blocks, sizes->first_blocks);
    bpf_map__set_max_entries(skeleton->maps.processes, kernel->slot_count);
    bpf_map__set_max_entries(skeleton->maps.sent_stacks, kernel->sent_sets);
    bpf_map__set_max_entries(skeleton->maps.unwind_pages, sizes->unwind_pages);
    bpf_map__set_max_entries(skeleton->maps.mapping_chunks, sizes->mapping_chunks);
    bpf_map__set_max_entries(skeleton->maps.blocks, kernel->blocks.room);
}

static void size_maps(struct kernel *kernel, const struct kernel_options *options)
{
    struct memtrace_bpf *skeleton = kernel->skeleton;
    struct settings settings = options->settings;
    uint32_t cpus = (uint32_t)libbpf_num_possible_cpus();

    /* A larger machine fills the ring faster. Both sizes must be powers of two. */
    for (settings.scratch_areas = MIN_SCRATCH_AREAS; settings.scratch_areas < 4 * cpus;)
        settings.scratch_areas *= 2;
    settings.ring_size = cpus <= 8 && !options->sees_start_ups ? RING_BYTES : 4 * RING_BYTES;
    settings.cpu_period_ns =
        options->sampling.frequency ? NS_PER_S / options->sampling.frequency : 0;
    settings.page_shift = (uint64_t)__builtin_ctz(getpagesize());
    /* Bit 55 tells the kernel's addresses from a program's. */
    settings.return_address_mask = RETURN_ADDRESS_BITS((1ULL << 55) - 1);
    settings.fault_period = options->sampling.fault_period;
    settings.heap_by_thread = options->sampling.heap_by_thread;
    settings.free_stacks = options->sampling.free_stacks;
    settings.takes_all = options->sampling.whole_machine;
    settings.has_multi_links = kernel->features.has[FEATURE_MULTI_LINKS];
    settings.lock_tries = kernel->features.has[FEATURE_VMA_LOOKUPS] ? LOCK_TRIES : 0;
    settings.sent_sets = kernel->sent_sets;
    settings.block_table_grows = kernel->blocks.room < kernel->blocks.most;
    kernel->scratch_count = settings.scratch_areas;
    memcpy((void *)&skeleton->rodata->settings, &settings, sizeof(settings));
    for (size_t i = 0; i < SAMPLE_GAPS; i++)
        skeleton->rodata->sample_gaps[i] =
            (uint32_t)lround(-log(((double)i + 0.5) / SAMPLE_GAPS) * 0x1p16);
    bpf_map__set_max_entries(skeleton->maps.scratch_areas, settings.scratch_areas);
    bpf_map__set_max_entries(skeleton->maps.events, settings.ring_size);
    bpf_map__set_max_entries(skeleton->maps.counters, options->max_counters);
    bpf_map__set_max_entries(skeleton->maps.sizes, options->max_blocks > 1 ? MAX_HISTOGRAMS : 1);
    bpf_map__set_max_entries(skeleton->maps.trigger_sites,
                             options->triggers ? MAX_TRIGGER_SITES : 1);
    if (options->triggers)
        bpf_map__set_max_entries(skeleton->maps.marks, MARK_RING_BYTES);
    bpf_map__set_max_entries(skeleton->maps.open_calls,
                             settings.has_open_calls ? MAX_OPEN_CALLS : 1);
    bpf_map__set_max_entries(skeleton->maps.call_parts, settings.has_scopes ? MAX_CALL_PARTS : 1);
    bpf_map__set_max_entries(skeleton->maps.scope_states,
                             settings.has_scopes ? MAX_SCOPE_STATES : 1);
    bpf_map__set_max_entries(skeleton->maps.page_marks,
                             settings.watches_pages ? MAX_MARKED_REGIONS : 1);
    /* The eight bytes would make each block take a third more of the kernel's memory. */
    kernel->block_bytes = settings.has_scopes ? sizeof(struct block) : SHORT_BLOCK_BYTES;
    bpf_map__set_value_size(skeleton->maps.blocks, (uint32_t)kernel->block_bytes);
}

/* The maps that are added to `blocks` must match a template. That is a map of our own, since
 * libbpf 1.5 crashes when the size of an inner map's values is set. */
static int load_skeleton(struct kernel *kernel)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_NO_PREALLOC);
    int template = bpf_map_create(BPF_MAP_TYPE_HASH, "added_blocks", sizeof(struct block_key),
                                  (uint32_t)kernel->block_bytes, 1, &options);

    if (template <0)
        return -errno;

    int result = bpf_map__set_inner_map_fd(kernel->skeleton->maps.added_blocks, template);
    if (!result)
        result = memtrace_bpf__load(kernel->skeleton);
    close(template);
    return result;
}

static size_t map_bytes(const struct bpf_map *map)
{
    return (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
}

static void *share(const struct bpf_map *map)
{
    void *memory =
        mmap(NULL, map_bytes(map), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

    return memory == MAP_FAILED ? NULL : memory;
}

static int connect_maps(struct kernel *kernel)
{
    struct memtrace_bpf *skeleton = kernel->skeleton;

#define CONNECT(index, name) kernel->maps[index] = bpf_map__fd(skeleton->maps.name);
    KERNEL_MAPS(CONNECT)
    kernel->control = &skeleton->bss->control;
    kernel->control->epoch = 1;
    if (kernel->blocks.room < kernel->blocks.most)
        kernel->control->blocks_alarm = kernel->blocks.room - SPARE_BLOCKS;
    kernel->processes = share(skeleton->maps.processes);
    kernel->sent_stacks = share(skeleton->maps.sent_stacks);
    kernel->scratch_areas = share(skeleton->maps.scratch_areas);
    if (!kernel->processes || !kernel->sent_stacks || !kernel->scratch_areas)
        return -ENOMEM;

    for (uint32_t slot = 0; slot < kernel->slot_count; slot++)
        kernel_free_slot(kernel, slot);

    LIBBPF_OPTS(bpf_test_run_opts, run);
    return bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.learn_namespace), &run);
}

/* fentry programs need the function tracer, which a kernel can have switched off. */
static int attach_programs(struct kernel *kernel)
{
    struct memtrace_bpf *skeleton = kernel->skeleton;
    bool *has_fentry = &kernel->features.has[FEATURE_FENTRY];

    kernel->after_protect = bpf_program__fd(skeleton->progs.after_protect);
    bpf_program__set_autoattach(skeleton->progs.after_protect, false);
    bpf_program__set_autoattach(skeleton->progs.before_write_lock, false);
    bpf_program__set_autoattach(skeleton->progs.before_exit, false);
    if (bpf_program__autoload(skeleton->progs.before_write_lock)) {
        skeleton->links.before_write_lock = bpf_program__attach(skeleton->progs.before_write_lock);
        skeleton->links.before_exit = bpf_program__attach(skeleton->progs.before_exit);
        *has_fentry = skeleton->links.before_write_lock && skeleton->links.before_exit;
    }
    bpf_program__set_autoattach(skeleton->progs.before_mapping_lock, !*has_fentry);
    return memtrace_bpf__attach(skeleton);
}

int kernel_load(struct kernel *kernel, const struct kernel_options *options, struct error *error)
{
    load_error_reset();

    int result = features_probe(&kernel->features, error);
    if (result)
        return result;
    if (!kernel->features.has[FEATURE_BTF]) {
        error_set(error, -ENOTSUP, "this kernel has no BTF (/sys/kernel/btf/vmlinux)");
        return error_remedy(error, -ENOTSUP,
                            "mount /sys, or boot a kernel with CONFIG_DEBUG_INFO_BTF");
    }

    kernel->skeleton = memtrace_bpf__open();
    if (!kernel->skeleton)
        return load_error_explain(-errno, error);
    kernel->sampling = options->sampling;
    choose_programs(kernel, options);
    size_tables(kernel, options);
    size_maps(kernel, options);
    result = load_skeleton(kernel);
    if (!result)
        result = connect_maps(kernel);
    if (!result)
        result = attach_programs(kernel);
    return result ? load_error_explain(result, error) : 0;
}

/* The probes' programs for perf-event uprobes. A program serves only the kind of link that it was
 * loaded for, so with multi links these are loaded on first use. NULL if that fails. */
static struct memtrace_bpf *perf_programs(struct kernel *kernel)
{
    if (!kernel->features.has[FEATURE_MULTI_LINKS])
        return kernel->skeleton;
    if (kernel->for_perf_events)
        return kernel->for_perf_events;

    struct memtrace_bpf *again = memtrace_bpf__open();
    struct bpf_program *program;
    struct bpf_map *map;
    int result = 0;
    if (!again)
        return NULL;
    bpf_object__for_each_program(program, again->obj) bpf_program__set_autoload(
        program, program == again->progs.heap_entry || program == again->progs.trigger_hit);
    bpf_object__for_each_map(map, again->obj) result |= bpf_map__reuse_fd(
        map, bpf_object__find_map_fd_by_name(kernel->skeleton->obj, bpf_map__name(map)));
    if (result || bpf_object__load(again->obj))
        memtrace_bpf__destroy(again);
    else
        kernel->for_perf_events = again;
    return kernel->for_perf_events;
}

/* A multi link finds the address space through the main thread, and none once that has gone. */
bool kernel_uses_multi_links(const struct kernel *kernel, pid_t pid, pid_t thread)
{
    return kernel->features.has[FEATURE_MULTI_LINKS] && thread == pid;
}

int kernel_choose_link(struct kernel *kernel, enum probe_program program, pid_t pid, pid_t thread,
                       struct probe_link *out)
{
    bool is_multi = kernel_uses_multi_links(kernel, pid, thread);
    const struct memtrace_bpf *skeleton = is_multi ? kernel->skeleton : perf_programs(kernel);

    if (!skeleton)
        return -ENOTSUP;

    const struct bpf_program *const programs[] = {
        [PROGRAM_HEAP] = skeleton->progs.heap_entry,
        [PROGRAM_TRIGGERS] = skeleton->progs.trigger_hit,
        [PROGRAM_IDLE] = skeleton->progs.idle,
    };
    *out = (struct probe_link){bpf_program__fd(programs[program]), is_multi, thread};
    return 0;
}

int kernel_take_slot(struct kernel *kernel)
{
    for (int slot = 0; slot < (int)kernel->slot_count; slot++) {
        if (!__atomic_exchange_n(&kernel->processes[slot].taken, 1, __ATOMIC_SEQ_CST))
            return slot;
    }
    return -ENOSPC;
}

/* An assignment of the whole struct would clear `taken` for a moment, while BPF looks for a slot.
 */
void kernel_free_slot(struct kernel *kernel, uint32_t slot)
{
    struct process_state *state = &kernel->processes[slot];
    size_t before = offsetof(struct process_state, taken), after = before + sizeof(state->taken);

    memset(state, 0, before);
    memset((char *)state + after, 0, sizeof(*state) - after);
    state->changes = 1;
    state->alarm_ns = state->watch_ns = state->limit_ns = UINT64_MAX;
    __atomic_store_n(&state->taken, 0, __ATOMIC_RELEASE);
}

void kernel_await_growth(struct kernel *kernel)
{
    if (kernel->blocks.has_thread)
        pthread_join(kernel->blocks.thread, NULL);
    kernel->blocks.has_thread = false;
}

void kernel_unload(struct kernel *kernel)
{
    struct memtrace_bpf *skeleton = kernel->skeleton;

    kernel_await_growth(kernel);
    if (kernel->processes)
        munmap(kernel->processes, map_bytes(skeleton->maps.processes));
    if (kernel->sent_stacks)
        munmap(kernel->sent_stacks, map_bytes(skeleton->maps.sent_stacks));
    if (kernel->scratch_areas)
        munmap(kernel->scratch_areas, map_bytes(skeleton->maps.scratch_areas));
    for (uint32_t i = 0; i < kernel->blocks.added_count; i++)
        close(kernel->blocks.added[i]);
    memtrace_bpf__destroy(kernel->for_perf_events);
    memtrace_bpf__destroy(skeleton);
}
