/* Keeps the kernel's picture of each process's code up to date. */
#include "trace/capture/state.h"
#include "trace/kernel/maps.h"

#include <bpf/bpf.h>
#include <stdlib.h>

/* Reading /proc/PID/maps holds the target's address-space lock. It may take a twentieth of the
 * time, after a burst of 50 ms. */
#define MAPS_COST_FACTOR 20
#define MAPS_CREDIT_NS (MAPS_COST_FACTOR * 50 * NS_PER_MS)

/* Logging a thread's mappings takes a descriptor for each CPU. The mappings of threads beyond this
 * many descriptors are found in /proc/PID/maps, a little later. */
#define MAX_LOG_EVENTS 512
#define MAX_UNCLAIMED 4096

/* What is not loaded by then is loaded when a stack first runs into it. This is CPU time: on a busy
 * machine that way is at its slowest, so no less should be loaded there. */
#define PRELOAD_NS (300 * NS_PER_MS)

static void apply_entry(struct process *process, const struct maplog_entry *entry)
{
    if (entry->time < process->target.read_ns)
        return;
    if (entry->exec)
        layout_retire_unless(&process->target.layout, &(struct layout){0}, entry->time);
    else
        process_code_add_mapping(&process->target, &entry->mapping, entry->time);
}

static void take_entry(const struct maplog_entry *entry, void *context)
{
    struct capture *capture = context;
    struct process **process = table_find(&capture->by_pid, (uint64_t)entry->pid);

    if (process) {
        apply_entry(*process, entry);
        process_wants_attention(capture, *process);
    } else if (capture->unclaimed.count < MAX_UNCLAIMED) {
        struct maplog_entry *kept = array_add(&capture->unclaimed);

        *kept = *entry;
        kept->mapping.path = entry->exec ? NULL : text_copy(entry->mapping.path);
    }
}

void mappings_inherit(struct capture *capture, struct process *child, const struct process *parent,
                      uint64_t time)
{
    layout_copy(&child->target.layout, &parent->target.layout, time);
    array_each (entry, &capture->unclaimed) {
        if (entry->pid == child->target.pid && entry->time >= time)
            apply_entry(child, entry);
    }
}

void mappings_forget_unclaimed(struct capture *capture, uint64_t before)
{
    size_t kept = 0;

    array_each (entry, &capture->unclaimed) {
        if (entry->time < before)
            free((char *)entry->mapping.path);
        else
            capture->unclaimed.items[kept++] = *entry;
    }
    capture->unclaimed.count = kept;
}

/* While any thread is logged, the kernel does a little more for every mmap of the machine. */
void mappings_keep_log(struct capture *capture, struct process *process, bool keep)
{
    bool follow = capture->options.follow;
    struct pids threads = {0};

    /* Those logs are inherited, and one that is closed would not come back to the heirs. */
    if (capture->options.launches || (follow && process->image))
        return;
    if (!keep)
        descriptors_close(&process->log_events);
    if (!keep || process->log_events.list.count)
        return;
    proc_threads(process->target.pid, &threads);
    array_each (thread, &threads.list) {
        if (process->log_events.list.count < MAX_LOG_EVENTS)
            maplog_watch(capture->maplog, *thread, follow ? MAPLOG_NEW_CHILDREN : MAPLOG_THREAD,
                         &process->log_events);
    }
    array_free(&threads.list);
}

void mappings_read_log(struct capture *capture)
{
    capture->log_read_ns = clock_now_ns();
    maplog_read(capture->maplog, take_entry, capture);
}

bool mappings_reread(struct capture *capture, struct process *process)
{
    uint64_t now = clock_now_ns(), before = clock_thread_ns();

    process->maps_wanted = !process->exited;
    if (process->exited || process->maps_debt_ns > now + MAPS_CREDIT_NS)
        return false;
    process->changes_read = __atomic_load_n(&process->state->changes, __ATOMIC_ACQUIRE);
    mappings_read_log(capture);
    process_code_read_maps(&process->target);
    process->maps_wanted = false;
    process->maps_cost_ns = clock_thread_ns() - before;
    process->maps_debt_ns = (process->maps_debt_ns > now ? process->maps_debt_ns : now) +
                            process->maps_cost_ns * MAPS_COST_FACTOR;
    return true;
}

static uint64_t write_list(struct capture *capture, const struct layout *layout)
{
    uint64_t list = (uint64_t)++capture->last_list << 32;
    struct mapping_chunk chunk = {0};

    for (size_t i = 0; i < layout->current.count; i++) {
        const struct exec_mapping *mapping = &layout->current.items[i];
        uint64_t key = list | i / CHUNK_MAPPINGS;

        chunk.mappings[i % CHUNK_MAPPINGS] = (struct code_mapping){
            .start = mapping->start,
            .end = mapping->end,
            .bias = mapping->bias,
            .module = mapping->module && mapping->module->object ? mapping->module->id : 0,
        };
        /* If this fails, the walks that need the chunk are finished by us. */
        if ((i + 1) % CHUNK_MAPPINGS == 0 || i + 1 == layout->current.count)
            bpf_map_update_elem(capture->kernel.maps[MAP_MAPPING_CHUNKS], &key, &chunk, BPF_ANY);
    }
    return list | layout->current.count;
}

#define MAX_STALE_LISTS 64

bool mappings_publish(struct capture *capture, struct process *process)
{
    struct process_state *state = process->state;
    struct layout *layout = &process->target.layout;
    uint32_t changes = __atomic_load_n(&state->changes, __ATOMIC_ACQUIRE);

    if ((changes != state->changes_seen && changes != process->changes_read) ||
        process->maps_wanted) {
        if (!mappings_reread(capture, process))
            mappings_read_log(capture);
    }

    bool changed = layout->changed;
    if (changed && capture->kernel.features.has[FEATURE_KERNEL_WALKS]) {
        *array_add(&capture->stale_lists) = state->mappings;
        __atomic_store_n(&state->mappings, write_list(capture, layout), __ATOMIC_RELEASE);
    }
    if (layout->replaced)
        __atomic_store_n(&state->layout, state->layout + 1, __ATOMIC_RELEASE);
    __atomic_store_n(&state->changes_seen, changes, __ATOMIC_RELEASE);
    layout->changed = layout->replaced = false;
    if (capture->stale_lists.count >= MAX_STALE_LISTS)
        mappings_delete_stale(capture);
    return changed;
}

void mappings_delete_stale(struct capture *capture)
{
    if (capture->stale_lists.count)
        kernel_wait_for_writers(&capture->kernel);
    array_each (list, &capture->stale_lists) {
        for (uint32_t first = 0; first < (uint32_t)*list; first += CHUNK_MAPPINGS) {
            uint64_t key = *list >> 32 << 32 | first / CHUNK_MAPPINGS;

            bpf_map_delete_elem(capture->kernel.maps[MAP_MAPPING_CHUNKS], &key);
        }
    }
    capture->stale_lists.count = 0;
}

static int put_row(void *kernel, uint32_t index, const struct unwind_row *row)
{
    return bpf_map_update_elem(((struct kernel *)kernel)->maps[MAP_UNWIND_ROWS], &index, row,
                               BPF_ANY);
}

static int put_page(void *kernel, uint64_t key, const struct unwind_page *page)
{
    return bpf_map_update_elem(((struct kernel *)kernel)->maps[MAP_UNWIND_PAGES], &key, page,
                               BPF_ANY);
}

static void remove_page(void *kernel, uint64_t key)
{
    bpf_map_delete_elem(((struct kernel *)kernel)->maps[MAP_UNWIND_PAGES], &key);
}

struct unwind_tables *mappings_new_tables(struct capture *capture)
{
    return unwind_tables_new(
        &(struct unwind_sink){put_row, put_page, remove_page, &capture->kernel});
}

static uint64_t code_size(const struct loaded_module *module)
{
    uint64_t start, end;

    object_code_range(module->object, &start, &end);
    return end - start;
}

static int by_code_size(const void *left, const void *right)
{
    uint64_t a = code_size(*(struct loaded_module *const *)left);
    uint64_t b = code_size(*(struct loaded_module *const *)right);

    return (a > b) - (a < b);
}

/* The program, then the libraries from the smallest up, so that the time serves the most files. */
void mappings_preload(struct capture *capture, struct module_list *modules)
{
    if (!capture->preload_until_ns)
        capture->preload_until_ns = clock_thread_ns() + PRELOAD_NS;
    if (!modules->list.count)
        return;
    unwind_tables_preload(capture->tables, modules->list.items[0],
                          capture->preload_until_ns - PRELOAD_NS / 2);
    qsort(modules->list.items, modules->list.count, sizeof(struct loaded_module *), by_code_size);
    array_each (module, &modules->list)
        unwind_tables_preload(capture->tables, *module, capture->preload_until_ns);
}
