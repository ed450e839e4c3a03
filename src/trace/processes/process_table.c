#include "trace/processes/process_table.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

void process_table_init(struct process_table *processes, struct trace_context *context)
{
    processes->context = context;
    processes->by_pid = TABLE_OF(struct traced_process *);
    processes->programs = TABLE_OF(struct traced_program);
    modules_init(&processes->modules);
}

void process_table_free(struct process_table *processes)
{
    array_free(&processes->list);
    array_free(&processes->to_update);
    table_free(&processes->by_pid);
    table_free(&processes->programs);
    modules_free(&processes->modules);
}

struct traced_process *process_new(struct process_table *processes, pid_t pid, uint32_t slot)
{
    struct traced_process *process = memory_new(1, sizeof(*process));
    struct epoll_event exit = {.events = EPOLLIN, .data.ptr = process};

    process->context = processes->context;
    process->table = processes;
    process->slot = slot;
    process->state = &processes->context->kernel.processes[slot];
    /* For one that is gone already, a descriptor that says so at once. */
    process->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process->pidfd < 0)
        process->pidfd = eventfd(1, EFD_CLOEXEC);
    epoll_ctl(processes->context->epoll_fd, EPOLL_CTL_ADD, process->pidfd, &exit);
    process_code_init(&process->target, pid, &processes->modules);
    processes->by_slot[slot] = process;
    *array_add(&processes->list) = process;
    *(struct traced_process **)table_put(&processes->by_pid, (uint64_t)pid) = process;
    return process;
}

void process_forget_pid(struct traced_process *process)
{
    struct traced_process **holder =
        table_find(&process->table->by_pid, (uint64_t)process->target.pid);
    int slots = process->context->kernel.maps[MAP_SLOT_OF_PID];
    uint32_t slot;

    if (holder && *holder == process)
        table_remove(&process->table->by_pid, (uint64_t)process->target.pid);
    /* BPF has done this, unless the process exited while it was being added. */
    process->state->pid = 0;
    if (!bpf_map_lookup_elem(slots, &process->target.pid, &slot) && slot == process->slot)
        bpf_map_delete_elem(slots, &process->target.pid);
}

void process_free(struct traced_process *process)
{
    descriptors_close(&process->bursts.switches);
    descriptors_close(&process->cpu_samplers);
    array_free(&process->triggers.files);
    array_each (module, &process->expected.list)
        module_release(*module);
    array_free(&process->expected.list);
    process->table->by_slot[process->slot] = NULL;
    kernel_free_slot(&process->context->kernel, process->slot);
    process_code_free(&process->target);
    close(process->pidfd);
    free(process);
}

void process_request_update(struct traced_process *process)
{
    if (!process->awaits_update && !process->exited)
        *array_add(&process->table->to_update) = process;
    process->awaits_update = !process->exited;
}

bool process_probes_stay(const struct traced_process *process)
{
    return heap_mode_has(process->mode, MODE_PROBES_STAY);
}

bool process_detaches_quickly(const struct traced_process *process)
{
    const struct kernel *kernel = &process->context->kernel;

    return guard_keeps_probes(process->context->guard) ||
           kernel_uses_multi_links(kernel, process->target.pid, process->target.thread);
}

struct traced_program *program_by_id(const struct process_table *processes, uint32_t id)
{
    return table_find(&processes->programs, id);
}

struct traced_program *program_of(const struct traced_process *process)
{
    return program_by_id(process->table, process->program);
}
