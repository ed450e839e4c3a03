/* Takes inherited breakpoints out of the processes that a traced one forks, which is a sweep. */
#include "trace/capture/state.h"

#include <bpf/bpf.h>
#include <sys/param.h>

/* Most children exec at once, which sheds the breakpoints without us. */
#define CHILD_GRACE_NS (10 * NS_PER_MS)
/* A sweep visits every process that maps the allocator. While no descendant traps, sweeps are
 * spaced by their cost. */
#define SWEEP_COST_FACTOR 1000

static void tell_of_child(struct capture *capture, struct process *process,
                          const struct process_event *event)
{
    if (process->has_forked || capture->options.follow || capture->options.sampling.whole_machine)
        return;
    process->has_forked = true;
    marks_add_plain(capture, (struct mark){.kind = MARK_CHILD, .process = event->header.process},
                    event->header.time, event->epoch);
    if (!capture->told_of_children)
        notice("process %d has started a child; children are traced only with --follow",
               process->target.pid);
    capture->told_of_children = true;
}

/* Descendants may then trap for as long as this took before the next one comes. */
static void sweep(struct capture *capture, struct process *process)
{
    struct process_state *state = process->state;
    uint64_t began = clock_now_ns(), cpu_ns = clock_thread_ns() + guard_cpu_ns(capture->guard);

    process->sweep_due_ns = 0;
    state->swept_ns = began;
    __atomic_store_n(&state->needs_sweep, SWEEP_NOT_NEEDED, __ATOMIC_SEQ_CST);
    for (enum link_kind kind = 0; kind < LINK_KINDS; kind++) {
        array_each (sites, &process->links[kind].files)
            guard_sweep(capture->guard, &capture->kernel, sites);
    }
    cpu_ns = clock_thread_ns() + guard_cpu_ns(capture->guard) - cpu_ns;
    state->sweep_alarm_ns = state->descendants_ns + cpu_ns;
    process->next_sweep_ns = began + cpu_ns * SWEEP_COST_FACTOR;
}

/* BPF counts the CPU time of a child that ends before the sweep, and this that of one which lives
 * to see it. */
static void sweep_at_once(struct capture *capture, struct process *process, pid_t child)
{
    struct descendant descendant;
    bool is_there =
        !bpf_map_lookup_elem(capture->kernel.maps[MAP_DESCENDANTS], &child, &descendant);
    uint64_t before = is_there ? proc_cpu_ns(child) : 0, began = clock_now_ns();

    sweep(capture, process);
    if (!is_there)
        return;

    uint64_t after = proc_cpu_ns(child), cost = after ? after : before + clock_now_ns() - began;
    __atomic_add_fetch(&process->state->descendants_ns, cost, __ATOMIC_SEQ_CST);
    __atomic_add_fetch(&process->state->spent_ns, cost, __ATOMIC_SEQ_CST);
}

void descendants_take(struct capture *capture, struct process *process,
                      const struct process_event *event)
{
    if (event->header.type == EVENT_DESCENDANTS_TRAP) {
        sweep(capture, process);
        return;
    }
    tell_of_child(capture, process, event);
    if (process->state->needs_sweep == SWEEP_NOW) {
        sweep_at_once(capture, process, (pid_t)event->pid);
        return;
    }
    process->sweep_due_ns = MAX(event->header.time + CHILD_GRACE_NS, process->next_sweep_ns);
    process_wants_attention(capture, process);
}

void descendants_release(struct capture *capture, const struct process *child)
{
    struct descendant descendant;

    if (bpf_map_lookup_elem(capture->kernel.maps[MAP_DESCENDANTS], &child->target.pid, &descendant))
        return;

    struct process *ancestor = capture->by_slot[descendant.slot % MAX_PROCESSES];
    if (ancestor && descendant_has_heap_probes(&descendant, ancestor->state))
        sweep_at_once(capture, ancestor, child->target.pid);
}

uint64_t descendants_tend(struct capture *capture, struct process *process)
{
    if (process->sweep_due_ns && clock_now_ns() >= process->sweep_due_ns)
        sweep(capture, process);
    return process->sweep_due_ns ? process->sweep_due_ns : UINT64_MAX;
}
