#include "trace/attach/fork_sweeps.h"

#include "process/proc.h"
#include "trace/attach/links.h"

#include <bpf/bpf.h>
#include <sys/param.h>

/* Most children exec at once, which sheds the breakpoints without us. */
#define CHILD_GRACE_NS (10 * NS_PER_MS)
/* A sweep visits every process that maps the allocator. While no descendant traps, sweeps are
 * spaced by their cost. */
#define SWEEP_COST_FACTOR 1000

/* Descendants may then trap for as long as this took before the next one comes. */
static void sweep(struct traced_process *process)
{
    struct process_state *state = process->state;
    uint64_t began = clock_now_ns(),
             cpu_ns = clock_thread_ns() + guard_cpu_ns(process->context->guard);

    process->sweeps.due_ns = 0;
    state->swept_ns = began;
    __atomic_store_n(&state->needs_sweep, SWEEP_NOT_NEEDED, __ATOMIC_SEQ_CST);
    links_sweep(process);
    cpu_ns = clock_thread_ns() + guard_cpu_ns(process->context->guard) - cpu_ns;
    state->sweep_alarm_ns = state->descendants_ns + cpu_ns;
    process->sweeps.earliest_ns = began + cpu_ns * SWEEP_COST_FACTOR;
}

/* BPF counts the CPU time of a child that ends before the sweep, and this that of one which lives
 * to see it. */
static void sweep_at_once(struct traced_process *process, pid_t child)
{
    struct descendant descendant;
    bool is_there =
        !bpf_map_lookup_elem(process->context->kernel.maps[MAP_DESCENDANTS], &child, &descendant);
    uint64_t before = is_there ? proc_cpu_ns(child) : 0, began = clock_now_ns();

    sweep(process);
    if (!is_there)
        return;

    uint64_t after = proc_cpu_ns(child), cost = after ? after : before + clock_now_ns() - began;
    __atomic_add_fetch(&process->state->descendants_ns, cost, __ATOMIC_SEQ_CST);
    __atomic_add_fetch(&process->state->spent_ns, cost, __ATOMIC_SEQ_CST);
}

void sweeps_take_event(struct traced_process *process, const struct process_event *event)
{
    if (event->header.type == EVENT_DESCENDANTS_TRAP) {
        sweep(process);
        return;
    }
    if (process->state->needs_sweep == SWEEP_NOW) {
        sweep_at_once(process, (pid_t)event->pid);
        return;
    }
    process->sweeps.due_ns = MAX(event->header.time + CHILD_GRACE_NS, process->sweeps.earliest_ns);
    process_request_update(process);
}

void sweeps_release_child(const struct traced_process *child)
{
    struct descendant descendant;

    if (bpf_map_lookup_elem(child->context->kernel.maps[MAP_DESCENDANTS], &child->target.pid,
                            &descendant))
        return;

    struct traced_process *ancestor = child->table->by_slot[descendant.slot % MAX_PROCESSES];
    if (ancestor && descendant_has_heap_probes(&descendant, ancestor->state))
        sweep_at_once(ancestor, child->target.pid);
}

uint64_t sweeps_tick(struct traced_process *process)
{
    if (process->sweeps.due_ns && clock_now_ns() >= process->sweeps.due_ns)
        sweep(process);
    return process->sweeps.due_ns ? process->sweeps.due_ns : UINT64_MAX;
}
