/* The traced processes, and the programs that they run. */
#include "runtime/perf_map.h"
#include "trace/capture/state.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOADING_NS (2 * NS_PER_S)
/* With tens of thousands of mappings, a reading for no known reason would use up the budget. */
#define ROUTINE_MAPS_COST_FACTOR 1000

static struct process *process_new(struct capture *capture, pid_t pid, uint32_t slot)
{
    struct process *process = memory_new(1, sizeof(*process));
    struct epoll_event exit = {.events = EPOLLIN, .data.ptr = process};

    process->slot = slot;
    process->state = &capture->kernel.processes[slot];
    /* For one that is gone already, a descriptor that says so at once. */
    process->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process->pidfd < 0)
        process->pidfd = eventfd(1, EFD_CLOEXEC);
    epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, process->pidfd, &exit);
    process_code_init(&process->target, pid, &capture->modules);
    capture->by_slot[slot] = process;
    *array_add(&capture->processes) = process;
    *(struct process **)table_put(&capture->by_pid, (uint64_t)pid) = process;
    return process;
}

int process_add(struct capture *capture, pid_t pid, struct process **out, struct error *error)
{
    int result = proc_check_traceable(pid, error);
    if (result)
        return result;

    int slot = kernel_take_slot(&capture->kernel);
    if (slot < 0)
        return error_set(error, slot, "cannot trace more than %d processes", MAX_PROCESSES);

    struct process *process = *out = process_new(capture, pid, (uint32_t)slot);
    process->is_named = true;
    process->target.thread = proc_live_thread(pid, 0);
    process->state->attached_thread = (uint32_t)process->target.thread;
    if (bpf_map_update_elem(capture->kernel.maps[MAP_SLOT_OF_PID], &pid, &slot, BPF_ANY))
        return error_set(error, -errno, "cannot trace process %d: %s", pid, strerror(errno));
    return 0;
}

void process_wants_attention(struct capture *capture, struct process *process)
{
    if (!process->listed && !process->exited)
        *array_add(&capture->wanting) = process;
    process->listed = !process->exited;
}

struct image *image_find(const struct capture *capture, uint32_t id)
{
    return table_find(&capture->images, id);
}

static bool sizes_are_exact(const struct process *process)
{
    array_each (plan, &process->plans.list) {
        array_each (site, &plan->sites) {
            if (site->cookie.size != NO_ARGUMENT && site->cookie.role != ROLE_RETURN &&
                site->cookie.role != ROLE_FREE && site->cookie.size_rule == SIZE_REQUESTED)
                return false;
        }
    }
    return true;
}

struct process_definition *image_define(struct capture *capture, const struct image *image)
{
    struct process_definition *definition = array_add(&capture->open.new_processes);

    *definition = (struct process_definition){
        .id = image->id,
        .parent = image->parent,
        .pid = image->process->target.pid,
        .name = text_copy(image->name),
        .command_line = text_copy(image->command_line),
        .cgroup = text_copy(image->cgroup),
        .allocator = image->has_no_allocator ? text_copy("") : probes_describe(image->process),
        .actual_is_exact = sizes_are_exact(image->process) && !image->has_guessed_size,
        .from_start = image->from_start,
    };
    return definition;
}

void image_describe(struct capture *capture, const struct process *process)
{
    struct image *image = image_find(capture, process->image);

    free(image->command_line);
    free(image->cgroup);
    image->command_line = proc_text(process->target.thread, "cmdline");
    image->cgroup = proc_cgroup(process->target.thread);
    image_define(capture, image)->perf_map = perf_map_of(process->target.thread);
}

void image_begin(struct capture *capture, struct process *process, uint32_t id, uint32_t epoch,
                 const char *name, bool from_start)
{
    *(struct image *)table_put(&capture->images, id) = (struct image){
        .id = id,
        .parent = process->image,
        .name = name ? text_copy(name) : proc_text(process->target.pid, "comm"),
        .from_start = from_start,
        .process = process,
        .first_epoch = epoch,
        .began_ns = clock_now_ns(),
        .stacks = TABLE_OF(uint32_t),
        .samples = TABLE_OF(uint32_t),
        .threads = TABLE_OF(uint64_t),
        .mapped_counts = TABLE_OF(struct mapped_count),
        .drained_cost_ns = process->pace.cost_ns,
        .drained_work_ns = process->pace.work_ns,
        .drained_windows = process->pace.windows,
    };
    process->image = id;
    image_describe(capture, process);
}

static void begin_named_image(struct capture *capture, struct process *process,
                              const struct process_event *event)
{
    image_begin(capture, process, event->header.process, event->epoch, event->name, true);
    process_wants_attention(capture, process);
}

void process_note_exec(struct capture *capture, struct process *process,
                       const struct process_event *event)
{
    struct image *old = image_find(capture, process->image);
    bool late = process->attached_ns > event->header.time;
    bool lost_anchor = event->header.type == EVENT_EXEC_BY_THREAD;

    if (event->header.process <= process->image)
        return;
    if (old) {
        old->last_epoch = event->epoch;
        /* What a child does between fork and exec is of no account if it is missed. */
        old->late = false;
        if (process->pace.mode != HEAP_OFF && probes_need_plans(capture))
            process->allocator_due_ns = clock_now_ns() + LOADING_NS;
    }
    if (capture->options.sampling.whole_machine) {
        probe_plans_free(&process->plans);
        process->planned_files = 0;
        process->pace.mode = process->pace.next_mode = HEAP_OFF;
    }
    process->has_copied_code = false;
    process->target.writable_code.count = 0;
    process->target.thread = process->target.pid;
    process->target.layout.changed = true;
    begin_named_image(capture, process, event);
    image_find(capture, process->image)->late = late;
    if (lost_anchor)
        probes_move(capture, process, false);
}

void processes_check(struct capture *capture)
{
    for (size_t i = 0; i < capture->processes.count; i++) {
        struct process *process = capture->processes.items[i];
        struct process_event exec = {
            .header = {.type = EVENT_EXEC, .process = process->state->id},
            .epoch = capture->last_drained,
        };

        if (process->exited)
            continue;
        /* The id is set just before the event is sent. */
        if (exec.header.process > process->image)
            events_handle_all(capture);
        if (exec.header.process > process->image) {
            char *name = proc_text(process->target.pid, "comm");

            strncpy(exec.name, name, sizeof(exec.name) - 1);
            free(name);
            process_note_exec(capture, process, &exec);
        }
        /* A thread that is not logged can swap a library for another of the same size. */
        if (!capture->options.launches && !capture->options.sampling.whole_machine &&
            capture->last_cut_ns - process->target.read_ns >=
                process->maps_cost_ns * ROUTINE_MAPS_COST_FACTOR) {
            process->maps_wanted = true;
            process_wants_attention(capture, process);
        }
    }
}

void process_note_new(struct capture *capture, const struct process_event *event)
{
    struct process *parent =
        event->parent_slot < MAX_PROCESSES ? capture->by_slot[event->parent_slot] : NULL;
    struct process *child = process_new(capture, (pid_t)event->pid, event->header.slot);

    if (parent) {
        probe_plans_copy(&child->plans, &parent->plans);
        probe_plans_copy(&child->growth_plans, &parent->growth_plans);
        child->image = parent->image;
        child->has_copied_code = parent->has_copied_code;
        child->is_paused = child->state->paused;
        child->awaits_start = parent->awaits_start && child->is_paused;
        pacing_inherit(capture, child, parent);
        triggers_inherit(capture, child, parent);
        descendants_release(capture, child);
        mappings_inherit(capture, child, parent, event->header.time);
        begin_named_image(capture, child, event);
        image_find(capture, child->image)->late = child->attached_ns;
        return;
    }

    /* A sample has fallen into it, on whichever thread. */
    char *name = proc_text(child->target.pid, "comm");
    pacing_inherit(capture, child, NULL);
    struct process_status status;
    if (!proc_status(child->target.pid, &status) && status.zombie) {
        child->target.thread = proc_live_thread(child->target.pid, 0);
        proc_status(child->target.thread, &status);
    }
    child->state->attached_thread = (uint32_t)child->target.thread;
    image_begin(capture, child, event->header.process, event->epoch, *name ? name : event->name,
                false);
    free(name);
    image_find(capture, child->image)->memory = status.memory;
}

void process_note_anchor_gone(struct capture *capture, struct process *process, pid_t anchor)
{
    struct process_code *target = &process->target;
    bool had_multi_links = kernel_uses_multi_links(&capture->kernel, target->pid, anchor);

    target->thread = proc_live_thread(target->pid, anchor);
    process->state->attached_thread = (uint32_t)target->thread;
    if (target->thread != target->pid)
        probes_move(capture, process, had_multi_links);
}

static void forget_pid(struct capture *capture, struct process *process)
{
    struct process **holder = table_find(&capture->by_pid, (uint64_t)process->target.pid);
    int slots = capture->kernel.maps[MAP_SLOT_OF_PID];
    uint32_t slot;

    if (holder && *holder == process)
        table_remove(&capture->by_pid, (uint64_t)process->target.pid);
    /* BPF has done this, unless the process exited while it was being added. */
    if (!bpf_map_lookup_elem(slots, &process->target.pid, &slot) && slot == process->slot)
        bpf_map_delete_elem(slots, &process->target.pid);
}

/* Children, and a machine's processes, die of signals as a matter of course. */
static void note_death(struct capture *capture, const struct process *process,
                       const struct image *image, int signal)
{
    bool was_probed = process->state->probed_code_of;
    bool is_fault = signal == SIGTRAP || signal == SIGILL || signal == SIGSEGV ||
                    signal == SIGBUS || signal == SIGSYS || signal == SIGABRT;
    const char *name = sigabbrev_np(signal);

    if (capture->options.sampling.whole_machine && !was_probed)
        return;
    marks_add_plain(capture,
                    (struct mark){.kind = MARK_KILLED, .process = image->id, .result = signal},
                    clock_now_ns(), image->last_epoch);
    if (process->is_named || is_fault)
        notice("process %d (%s) died of signal %d%s%s", process->target.pid, image->name, signal,
               name ? ", SIG" : "", name ? name : "");
    if (signal == SIGTRAP && was_probed)
        notice("memtrace may be the cause: a process dies so if it runs a copy of code that had a "
               "probe. --heap off without triggers uses no probes");
}

void process_note_exit(struct capture *capture, struct process *process)
{
    int status = (int)process->state->exit_status;

    /* Its last exec and mappings may still be on their way. */
    events_handle(capture);
    links_note_exit(capture, process);

    struct image *image = image_find(capture, process->image);
    if (image)
        image->last_epoch = capture->kernel.control->epoch;
    if (image && WIFSIGNALED(status))
        note_death(capture, process, image, WTERMSIG(status));
    /* A leak check at the exit must not take them for threads that were never joined. */
    if (image && (image->from_start || image->parent) && process->pace.mode == HEAP_EXACT &&
        process->state->threads_at_exit)
        marks_add_plain(capture,
                        (struct mark){.kind = MARK_THREADS,
                                      .process = image->id,
                                      .size = process->state->threads_at_exit},
                        clock_now_ns(), image->last_epoch);
    if (image && process->allocator_due_ns)
        mappings_read_log(capture);
    process->exited = true;
    if (image && process->allocator_due_ns)
        probes_check_allocator(capture, process);
    process->allocator_due_ns = 0;
    epoll_ctl(capture->epoll_fd, EPOLL_CTL_DEL, process->pidfd, NULL);
    forget_pid(capture, process);
    if (process->pace.window_is_open)
        window_close(capture, process);
    /* No window stands for the calls of a child that had none. */
    if (image && !process->is_named && process->pace.mode == HEAP_WINDOWED &&
        !process->pace.windows && !capture->options.sampling.whole_machine)
        image->late = true;
    links_remove(capture, process, LINKS_HEAP);
    probes_watch_growth(capture, process, false);
    triggers_detach(capture, process);
    pacing_repay(capture, process);
}

static void process_free(struct capture *capture, struct process *process)
{
    links_remove(capture, process, LINKS_HEAP);
    probes_watch_growth(capture, process, false);
    triggers_detach(capture, process);
    probe_plans_free(&process->plans);
    probe_plans_free(&process->growth_plans);
    array_free(&process->trigger_files);
    descriptors_close(&process->cpu_samplers);
    descriptors_close(&process->bursts.switches);
    descriptors_close(&process->log_events);
    array_each (module, &process->expected.list)
        module_release(*module);
    array_free(&process->expected.list);
    *array_add(&capture->stale_lists) = process->state->mappings;
    capture->by_slot[process->slot] = NULL;
    kernel_free_slot(&capture->kernel, process->slot);
    process_code_free(&process->target);
    close(process->pidfd);
    free(process);
}

static void image_free(struct image *image)
{
    free(image->name);
    free(image->command_line);
    free(image->cgroup);
    table_free(&image->stacks);
    table_free(&image->samples);
    table_free(&image->threads);
    table_free(&image->mapped_counts);
    regions_free(&image->regions);
    array_free(&image->sightings);
    survivors_free(image->survivors);
}

static bool still_running(uint64_t id, void *value, void *context)
{
    struct capture *capture = context;
    struct image *image = value;

    (void)id;
    if (!image->last_epoch || image->last_epoch > capture->last_drained)
        return true;
    capture->dead_blocks += image->live_blocks;
    image_free(image);
    return false;
}

void processes_sweep(struct capture *capture)
{
    size_t kept = 0;

    array_each (process, &capture->wanting) {
        if (!(*process)->exited)
            capture->wanting.items[kept++] = *process;
    }
    capture->wanting.count = kept;
    kept = 0;
    table_filter(&capture->images, still_running, capture);
    array_each (process, &capture->processes) {
        if ((*process)->exited && !image_find(capture, (*process)->image))
            process_free(capture, *process);
        else
            capture->processes.items[kept++] = *process;
    }
    capture->processes.count = kept;
}

void processes_free(struct capture *capture)
{
    array_each (process, &capture->processes)
        process_free(capture, *process);
    array_free(&capture->processes);
    array_free(&capture->wanting);
    mappings_forget_unclaimed(capture, UINT64_MAX);
    array_free(&capture->unclaimed);
    table_free(&capture->by_pid);
    table_each (slot, &capture->images)
        image_free(table_value(&capture->images, slot));
    table_free(&capture->images);
}
