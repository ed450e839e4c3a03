#include "trace/events/lifecycle.h"

#include "process/proc.h"
#include "process/traceable.h"
#include "trace/attach/attachment.h"
#include "trace/attach/fork_sweeps.h"
#include "trace/attach/links.h"
#include "trace/attach/modes.h"
#include "trace/attach/overhead.h"
#include "trace/attach/samplers.h"
#include "trace/attach/trigger_probes.h"
#include "trace/estimate/page_samples.h"
#include "trace/events/mapped_counts.h"
#include "trace/events/sampled_calls.h"
#include "trace/processes/mappings.h"
#include "trace/processes/plans.h"
#include "trace/processes/programs.h"
#include "trace/processes/runtimes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>

static struct traced_process *create(struct process_table *processes, pid_t pid, uint32_t slot,
                                     const struct traced_process *parent)
{
    struct traced_process *process = process_new(processes, pid, slot);

    if (parent)
        plans_inherit(process, parent);
    links_init(process, parent);
    overhead_init(process);
    return process;
}

int lifecycle_add(struct process_table *processes, pid_t pid, struct traced_process **out,
                  struct error *error)
{
    struct kernel *kernel = &processes->context->kernel;
    int result = proc_check_target(pid, "trace", error);
    if (result)
        return result;

    int slot = kernel_take_slot(kernel);
    if (slot < 0)
        return error_set(error, slot, "cannot trace more than %d processes", MAX_PROCESSES);

    pid_t thread = proc_live_thread(pid, 0);
    kernel->processes[slot].attached_thread = (uint32_t)thread;
    kernel->control->pid_hints[(uint32_t)pid % PID_HINTS] = (uint16_t)HINT_OF_SLOT(slot);
    if (bpf_map_update_elem(kernel->maps[MAP_SLOT_OF_PID], &pid, &slot, BPF_NOEXIST)) {
        result = error_set(error, -errno, "cannot trace process %d: %s", pid, strerror(errno));
        kernel_free_slot(kernel, (uint32_t)slot);
        return result;
    }
    __atomic_store_n(&kernel->processes[slot].pid, (uint32_t)pid, __ATOMIC_RELEASE);
    *out = create(processes, pid, (uint32_t)slot, NULL);
    (*out)->target.thread = thread;
    return 0;
}

/* The event has the start of the name for certain. The process may have gone on to another. */
static struct program_name name_after_exec(const struct traced_process *process,
                                           const struct process_event *event)
{
    struct program_name name = program_name_read(process->target.pid, process->target.thread);

    if (!strncmp(name.name, event->name, sizeof(event->name) - 1))
        return name;
    program_name_free(&name);
    return program_name_copy(event->name, "");
}

static struct program_name name_after_fork(const struct traced_process *parent,
                                           const struct process_event *event)
{
    const struct traced_program *program = program_of(parent);

    return program ? program_name_copy(program->name.name, program->name.alias_of)
                   : program_name_copy(event->name, "");
}

static void begin_new_program(struct traced_process *process, const struct process_event *event,
                              struct program_name name)
{
    program_begin(process, event->header.process, event->epoch, name, true);
    process_request_update(process);
}

void lifecycle_note_exec(struct traced_process *process, const struct process_event *event)
{
    struct traced_program *old = program_of(process);
    bool late = process->attached_ns > event->header.time;
    bool lost_thread = event->header.type == EVENT_EXEC_BY_THREAD;

    if (event->header.process <= process->program)
        return;
    if (old) {
        old->last_epoch = event->epoch;
        /* What a child does between fork and exec is of no account if it is missed. */
        old->late = false;
        attachment_expect_allocator(process);
    }
    if (process->context->options.sampling.whole_machine) {
        plans_clear(process);
        mode_set(process, HEAP_OFF);
    }
    links_note_exec(process);
    process->target.writable_code.count = 0;
    process->target.thread = process->target.pid;
    process->target.layout.changed = true;
    begin_new_program(process, event, name_after_exec(process, event));
    program_of(process)->late = late;
    if (lost_thread)
        attachment_move(process, false);
}

void lifecycle_note_new(struct process_table *processes, const struct process_event *event)
{
    struct traced_process *parent =
        event->parent_slot < MAX_PROCESSES ? processes->by_slot[event->parent_slot] : NULL;
    struct traced_process *child = create(processes, (pid_t)event->pid, event->header.slot, parent);

    if (parent) {
        child->program = parent->program;
        child->is_paused = child->state->paused;
        child->awaits_start = parent->awaits_start && child->is_paused;
        mode_inherit(child, parent);
        trigger_probes_inherit(child, parent);
        sweeps_release_child(child);
        mappings_inherit(child, parent, event->header.time);
        begin_new_program(child, event, name_after_fork(parent, event));
        runtimes_follow_mappings(child);
        program_of(child)->late = child->attached_ns;
        /* Its parent may have had no samplers yet for it to inherit. */
        if (event->header.time < processes->context->start_ns &&
            processes->context->options.sampling.cpu != CPU_OFF)
            samplers_attach(child, (struct sampler){.kind = SAMPLER_CPU}, &child->cpu_samplers);
        return;
    }

    /* A sample has fallen into it, on whichever thread. */
    mode_inherit(child, NULL);
    struct process_status status;
    if (!proc_status(child->target.pid, &status) && status.zombie) {
        child->target.thread = proc_live_thread(child->target.pid, 0);
        proc_status(child->target.thread, &status);
    }
    child->state->attached_thread = (uint32_t)child->target.thread;

    struct program_name name = program_name_read(child->target.pid, child->target.thread);
    if (!*name.name) {
        program_name_free(&name);
        name = program_name_copy(event->name, "");
    }
    program_begin(child, event->header.process, event->epoch, name, false);
    program_of(child)->memory = status.memory;
}

void lifecycle_note_thread_exit(struct traced_process *process, pid_t thread)
{
    struct process_code *target = &process->target;
    bool had_multi_links = kernel_uses_multi_links(&process->context->kernel, target->pid, thread);

    target->thread = proc_live_thread(target->pid, thread);
    process->state->attached_thread = (uint32_t)target->thread;
    if (target->thread != target->pid)
        attachment_move(process, had_multi_links);
}

/* Children, and a machine's processes, die of signals as a matter of course. */
static void note_death(struct marks *marks, const struct traced_process *process,
                       const struct traced_program *program, int signal)
{
    bool was_probed = process->state->probed_code_of;
    bool is_fault = signal == SIGTRAP || signal == SIGILL || signal == SIGSEGV ||
                    signal == SIGBUS || signal == SIGSYS || signal == SIGABRT;
    const char *name = sigabbrev_np(signal);

    if (process->context->options.sampling.whole_machine && !was_probed)
        return;
    marks_add_plain(marks,
                    (struct mark){.kind = MARK_KILLED, .process = program->id, .result = signal},
                    clock_now_ns(), program->last_epoch);
    if (process->is_named || is_fault)
        log_line("process %d (%s) died of signal %d%s%s", process->target.pid, program->name.name,
                 signal, name ? ", SIG" : "", name ? name : "");
    if (signal == SIGTRAP && was_probed)
        log_line(
            "memtrace may be the cause: a process dies so if it runs a copy of code that had a "
            "probe. --heap off without triggers uses no probes");
}

void lifecycle_note_exit(struct traced_process *process, struct marks *marks)
{
    int status = (int)process->state->exit_status;

    links_note_exit(process);

    struct traced_program *program = program_of(process);
    if (program)
        program->last_epoch = process->context->kernel.control->epoch;
    if (program && WIFSIGNALED(status))
        note_death(marks, process, program, WTERMSIG(status));
    /* A leak check at the exit must not take them for threads that were never joined. */
    if (program && (program->from_start || program->parent) &&
        heap_mode_has(process->mode, MODE_COUNTS_CALLS) && process->state->threads_at_exit)
        marks_add_plain(marks,
                        (struct mark){.kind = MARK_THREADS,
                                      .process = program->id,
                                      .size = process->state->threads_at_exit},
                        clock_now_ns(), program->last_epoch);
    process->exited = true;
    attachment_note_exit(process);
    epoll_ctl(process->context->epoll_fd, EPOLL_CTL_DEL, process->pidfd, NULL);
    process_forget_pid(process);
}

void lifecycle_finish_exit(struct traced_process *process)
{
    struct traced_program *program = program_of(process);

    /* No window stands for the calls of a child that had none. */
    if (program && !process->is_named && heap_mode_has(process->mode, MODE_USES_WINDOWS) &&
        !process->totals.windows && !process->context->options.sampling.whole_machine)
        program->late = true;
    attachment_detach(process);
    overhead_repay_credit(process);
}

static void forget_process(struct traced_process *process)
{
    attachment_detach(process);
    links_free(process);
    plans_clear(process);
    mappings_free(process);
    work_counters_free(&process->scale.counters);
    process_free(process);
}

static void forget_program(const struct process_table *processes, struct traced_program *program)
{
    mapped_counts_free(program);
    page_samples_free(program->pages);
    sampled_calls_free(program);
    runtimes_free(processes->context, program);
    program_free(program);
}

static bool keep_program(uint64_t id, void *value, void *context)
{
    struct process_table *processes = context;
    struct traced_program *program = value;

    (void)id;
    if (!program->last_epoch || program->last_epoch > processes->context->last_drained)
        return true;
    processes->dead_blocks += program->live_blocks;
    forget_program(processes, program);
    return false;
}

void lifecycle_forget_ended(struct process_table *processes)
{
    size_t kept = 0;

    array_each (process, &processes->to_update) {
        if (!(*process)->exited)
            processes->to_update.items[kept++] = *process;
    }
    processes->to_update.count = kept;
    kept = 0;
    table_filter(&processes->programs, keep_program, processes);
    array_each (process, &processes->list) {
        if ((*process)->exited && !program_of(*process))
            forget_process(*process);
        else
            processes->list.items[kept++] = *process;
    }
    processes->list.count = kept;
}

void lifecycle_forget_all(struct process_table *processes)
{
    array_each (process, &processes->list)
        forget_process(*process);
    array_free(&processes->list);
    table_each (slot, &processes->programs)
        forget_program(processes, table_value(&processes->programs, slot));
    table_free(&processes->programs);
}
