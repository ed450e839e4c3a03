#include "trace/processes/mappings.h"

#include "process/maplog.h"
#include "process/proc.h"
#include "trace/kernel/maps.h"
#include "trace/processes/runtimes.h"
#include "trace/unwind/tables.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <sys/param.h>

/* Reading /proc/PID/maps holds the target's address-space lock. It may take a twentieth of the
 * time, after a burst of 50 ms. */
#define MAPS_COST_FACTOR 20
#define MAPS_CREDIT_NS (MAPS_COST_FACTOR * 50 * NS_PER_MS)
/* With tens of thousands of mappings, a reading for no known reason would use up the budget. */
#define ROUTINE_MAPS_COST_FACTOR 1000

/* Logging a thread's mappings takes a descriptor for each CPU. The mappings of threads beyond this
 * many descriptors are found in /proc/PID/maps, a little later. */
#define MAX_LOG_EVENTS 512
#define MAX_UNCLAIMED 4096
#define MAX_STALE_LISTS 64

/* What is not loaded by then is loaded when a stack first runs into it. This is CPU time: on a busy
 * machine that way is at its slowest, so no less should be loaded there. */
#define PRELOAD_NS (300 * NS_PER_MS)

struct shared_mappings {
    struct maplog *maplog;
    uint64_t log_read_ns;
    ARRAY(struct maplog_entry) unclaimed; /* of children that we have yet to hear of */
    uint32_t last_list;
    ARRAY(uint64_t) stale_lists; /* as process_state.mappings; deleted once no program reads them */
    uint64_t preload_until_ns;
};

void mappings_free(struct traced_process *process)
{
    descriptors_close(&process->mappings.log_events);
    *array_add(&process->table->mappings->stale_lists) = process->state->mappings;
}

static void apply_entry(struct traced_process *process, const struct maplog_entry *entry)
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
    struct process_table *processes = context;
    struct traced_process **process = table_find(&processes->by_pid, (uint64_t)entry->pid);

    if (process) {
        apply_entry(*process, entry);
        process_request_update(*process);
    } else if (processes->mappings->unclaimed.count < MAX_UNCLAIMED) {
        struct maplog_entry *kept = array_add(&processes->mappings->unclaimed);

        *kept = *entry;
        kept->mapping.path = entry->exec ? NULL : text_copy(entry->mapping.path);
    }
}

void mappings_inherit(struct traced_process *child, const struct traced_process *parent,
                      uint64_t time)
{
    layout_copy(&child->target.layout, &parent->target.layout, time);
    array_each (entry, &child->table->mappings->unclaimed) {
        if (entry->pid == child->target.pid && entry->time >= time)
            apply_entry(child, entry);
    }
}

static void forget_unclaimed(struct process_table *processes, uint64_t before)
{
    size_t kept = 0;

    array_each (entry, &processes->mappings->unclaimed) {
        if (entry->time < before)
            free((char *)entry->mapping.path);
        else
            processes->mappings->unclaimed.items[kept++] = *entry;
    }
    processes->mappings->unclaimed.count = kept;
}

void mappings_log_command(struct traced_process *process)
{
    maplog_watch(process->table->mappings->maplog, process->target.pid,
                 process->context->options.follow ? MAPLOG_NEW_CHILDREN : MAPLOG_NEW_THREADS,
                 &process->mappings.log_events);
}

/* While any thread is logged, the kernel does a little more for every mmap of the machine. */
void mappings_keep_log(struct traced_process *process, bool keep)
{
    bool follow = process->context->options.follow;
    struct pids threads = {0};

    /* Those logs are inherited, and one that is closed would not come back to the children. */
    if (process->context->options.launches || (follow && process->program))
        return;
    if (!keep)
        descriptors_close(&process->mappings.log_events);
    if (!keep || process->mappings.log_events.list.count)
        return;
    proc_threads(process->target.pid, &threads);
    array_each (thread, &threads.list) {
        if (process->mappings.log_events.list.count < MAX_LOG_EVENTS)
            maplog_watch(process->table->mappings->maplog, *thread,
                         follow ? MAPLOG_NEW_CHILDREN : MAPLOG_THREAD,
                         &process->mappings.log_events);
    }
    array_free(&threads.list);
}

void mappings_read_log(struct process_table *processes)
{
    processes->mappings->log_read_ns = clock_now_ns();
    maplog_read(processes->mappings->maplog, take_entry, processes);
}

void mappings_read_log_up_to(struct process_table *processes, uint64_t time)
{
    if (time >= processes->mappings->log_read_ns)
        mappings_read_log(processes);
}

bool mappings_reread(struct traced_process *process)
{
    struct process_mappings *mappings = &process->mappings;
    uint64_t now = clock_now_ns(), before = clock_thread_ns();

    mappings->wanted = !process->exited;
    if (process->exited || mappings->debt_ns > now + MAPS_CREDIT_NS)
        return false;
    mappings->changes_read = __atomic_load_n(&process->state->changes, __ATOMIC_ACQUIRE);
    mappings_read_log(process->table);
    process_code_read_maps(&process->target);
    mappings->wanted = false;
    mappings->cost_ns = clock_thread_ns() - before;
    mappings->debt_ns = MAX(mappings->debt_ns, now) + mappings->cost_ns * MAPS_COST_FACTOR;
    return true;
}

/* A thread that is not logged can swap a library for another of the same size. */
void mappings_refresh(struct traced_process *process)
{
    const struct trace_context *context = process->context;

    if (context->options.launches || context->options.sampling.whole_machine ||
        context->last_cut_ns - process->target.read_ns <
            process->mappings.cost_ns * ROUTINE_MAPS_COST_FACTOR)
        return;
    process->mappings.wanted = true;
    process_request_update(process);
}

static uint64_t write_list(struct process_table *processes, const struct layout *layout)
{
    uint64_t list = (uint64_t)++processes->mappings->last_list << 32;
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
            bpf_map_update_elem(processes->context->kernel.maps[MAP_MAPPING_CHUNKS], &key, &chunk,
                                BPF_ANY);
    }
    return list | layout->current.count;
}

static void delete_stale_lists(struct process_table *processes)
{
    if (processes->mappings->stale_lists.count)
        kernel_wait_for_writers(&processes->context->kernel);
    array_each (list, &processes->mappings->stale_lists) {
        for (uint32_t first = 0; first < (uint32_t)*list; first += CHUNK_MAPPINGS) {
            uint64_t key = *list >> 32 << 32 | first / CHUNK_MAPPINGS;

            bpf_map_delete_elem(processes->context->kernel.maps[MAP_MAPPING_CHUNKS], &key);
        }
    }
    processes->mappings->stale_lists.count = 0;
}

bool mappings_publish(struct traced_process *process)
{
    struct process_state *state = process->state;
    struct layout *layout = &process->target.layout;
    uint32_t changes = __atomic_load_n(&state->changes, __ATOMIC_ACQUIRE);

    if ((changes != state->changes_seen && changes != process->mappings.changes_read) ||
        process->mappings.wanted) {
        if (!mappings_reread(process))
            mappings_read_log(process->table);
    }

    bool changed = layout->changed;
    /* First, or the kernel would walk a new code cache by the frame pointer. */
    if (changed)
        runtimes_follow_mappings(process);
    if (changed && process->context->kernel.features.has[FEATURE_KERNEL_WALKS]) {
        *array_add(&process->table->mappings->stale_lists) = state->mappings;
        __atomic_store_n(&state->mappings, write_list(process->table, layout), __ATOMIC_RELEASE);
    }
    if (layout->replaced)
        __atomic_store_n(&state->layout, state->layout + 1, __ATOMIC_RELEASE);
    __atomic_store_n(&state->changes_seen, changes, __ATOMIC_RELEASE);
    layout->changed = layout->replaced = false;
    if (process->table->mappings->stale_lists.count >= MAX_STALE_LISTS)
        delete_stale_lists(process->table);
    return changed;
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
void mappings_preload(struct process_table *processes, struct module_list *modules)
{
    struct shared_mappings *shared = processes->mappings;
    size_t pages = processes->context->kernel.preloaded_pages;

    if (!shared->preload_until_ns)
        shared->preload_until_ns = clock_thread_ns() + PRELOAD_NS;
    if (!modules->list.count)
        return;
    unwind_tables_preload(
        processes->unwind_tables, modules->list.items[0],
        (struct preload_limit){shared->preload_until_ns - PRELOAD_NS / 2, pages / 2});
    qsort(modules->list.items, modules->list.count, sizeof(struct loaded_module *), by_code_size);
    array_each (module, &modules->list)
        unwind_tables_preload(processes->unwind_tables, *module,
                              (struct preload_limit){shared->preload_until_ns, pages});
}

static void drop_module(struct loaded_module *module, void *context)
{
    struct process_table *processes = context;

    unwind_tables_drop(processes->unwind_tables, module);
    if (module->announced)
        *array_add(&processes->context->open.retired_modules) = module->id;
}

void mappings_forget_old(struct process_table *processes, uint64_t previous_cut)
{
    array_each (process, &processes->list)
        layout_forget_before(&(*process)->target.layout, previous_cut);
    forget_unclaimed(processes, processes->context->last_cut_ns);
    delete_stale_lists(processes);
    modules_drop_unused(&processes->modules, drop_module, processes);
}

void mappings_open(struct process_table *processes)
{
    struct shared_mappings *shared = processes->mappings = memory_new(1, sizeof(*shared));

    shared->maplog = maplog_open(processes->context->epoll_fd);
    processes->unwind_tables = unwind_tables_new(
        &(struct unwind_sink){put_row, put_page, remove_page, &processes->context->kernel});
}

void mappings_close(struct process_table *processes)
{
    struct shared_mappings *shared = processes->mappings;

    if (!shared)
        return;
    forget_unclaimed(processes, UINT64_MAX);
    array_free(&shared->unclaimed);
    array_free(&shared->stale_lists);
    unwind_tables_free(processes->unwind_tables);
    maplog_close(shared->maplog);
    free(shared);
}
