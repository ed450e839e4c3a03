/* The policy for a whole machine. */
#include "trace/schedule/policies.h"

#include "trace/attach/modes.h"
#include "trace/attach/overhead.h"
#include "trace/processes/plans.h"
#include "trace/processes/programs.h"

#include <sys/param.h>
#include <unistd.h>

/* The rest go to busy processes alike, so that the first signs of a leak are seen too. */
#define SHARE_FOR_GROWERS 0.8
/* A process counts as busy for this many epochs after a sample has fallen into it. */
#define BUSY_EPOCHS 3
/* A younger process will often be gone before its blocks can tell anything. */
#define YOUNGEST_NS NS_PER_S

struct round_robin {
    struct window_policy policy;
    struct budget budget;
    struct process_table *processes;
    uint32_t slot; /* of the process that had the latest window */
    struct window_series series;
    uint64_t check_due_ns; /* of the survivors */
    uint64_t accounted_ns;
    uint64_t guard_cpu_ns; /* as of then */
};

static bool is_candidate(const struct traced_program *program, uint64_t now)
{
    const struct traced_process *process = program->process;
    pid_t pid = process->target.pid;

    return !program->last_epoch && !program->has_no_allocator && pid != 1 && pid != getpid() &&
           program->memory.anonymous &&
           program->active_epoch + BUSY_EPOCHS > process->context->last_drained &&
           now - program->began_ns >= YOUNGEST_NS;
}

/* Picks one at random in a single pass, with chances by weight. */
static struct traced_program *draw(struct process_table *processes, bool by_growth, uint64_t now)
{
    struct traced_program *chosen = NULL;
    double total = 0;

    table_each (slot, &processes->programs) {
        struct traced_program *program = table_value(&processes->programs, slot);
        double own = by_growth ? program->growth_rate : 1;

        if (own <= 0 || !is_candidate(program, now))
            continue;
        total += own;
        if (random_unit(&processes->context->random) * total < own)
            chosen = program;
    }
    return chosen;
}

/* Gives NULL if there is none, or if the one that was drawn has no allocator. */
static struct traced_process *choose(struct process_table *processes, uint64_t now)
{
    struct traced_program *program = random_unit(&processes->context->random) < SHARE_FOR_GROWERS
                                         ? draw(processes, true, now)
                                         : NULL;

    if (!program)
        program = draw(processes, false, now);
    if (!program)
        return NULL;

    struct traced_process *process = program->process;
    if (!heap_mode_has(process->mode, MODE_TRACES_HEAP)) {
        plans_add_shared(process);
        program->has_no_allocator = !process->plans.heap.list.count;
        if (program->has_no_allocator)
            return NULL;
        mode_set(process, HEAP_WINDOWED);
        process->mode_began_ns = program->began_ns;
        window_restart(process);
        program_describe(process);
    }
    return process;
}

/* All that has been spent since the last time goes to the process of the latest window. That
 * includes this thread's CPU time from `began_cpu_ns` on. */
static void charge(struct round_robin *turns, uint64_t began_cpu_ns)
{
    struct traced_process *process = turns->processes->by_slot[turns->slot];
    uint64_t own_ns = clock_thread_ns() - began_cpu_ns;
    uint64_t now = clock_now_ns(), guard_ns = guard_cpu_ns(turns->processes->context->guard);
    uint64_t cost = own_ns + guard_ns - turns->guard_cpu_ns;

    if (process && process->window.opened_ns) {
        cost += overhead_take_cost(process);
        process->totals.cost_ns += cost;
    }
    budget_spend(&turns->budget, cost);
    budget_earn(&turns->budget, now - turns->accounted_ns);
    turns->accounted_ns = now;
    turns->guard_cpu_ns = guard_ns;
}

static void check_survivors(struct round_robin *turns, uint64_t now)
{
    uint64_t next = UINT64_MAX;

    array_each (process, &turns->processes->list) {
        uint64_t due = (*process)->exited
                           ? UINT64_MAX
                           : window_check_survivors(turns->policy.windows, *process, now);

        next = MIN(next, due);
    }
    turns->check_due_ns = next == UINT64_MAX ? now + NS_PER_S : next;
}

/* Checks the survivors that are due, and charges for that and for all since `began_cpu_ns`. */
static void settle(struct round_robin *turns, uint64_t began_cpu_ns)
{
    uint64_t now = clock_now_ns();

    if (!turns->policy.windows->open && now >= turns->check_due_ns)
        check_survivors(turns, now);
    charge(turns, began_cpu_ns);
}

static struct traced_process *open_next(struct window_policy *policy, struct traced_process *latest)
{
    struct round_robin *turns = (struct round_robin *)policy;
    uint64_t began = clock_thread_ns();
    struct traced_process *process = choose(turns->processes, clock_now_ns());

    (void)latest;
    if (process) {
        turns->slot = process->slot;
        window_open(policy->windows, process);
    }
    charge(turns, began);
    return process;
}

static void close_window(struct window_policy *policy, struct traced_process *process)
{
    uint64_t began = clock_thread_ns();

    window_close(policy->windows, process);
    settle((struct round_robin *)policy, began);
}

static uint64_t step(struct round_robin *turns, bool must_close)
{
    /* No process has been drawn yet, so its allowance is not known. */
    struct series_funds funds = {&turns->budget, &(const double){1}, LONG_SPELL_NS};

    settle(turns, clock_thread_ns());

    uint64_t due_ns = scheduler_step(&turns->policy, &turns->series, funds,
                                     turns->processes->by_slot[turns->slot], must_close);
    return turns->policy.windows->open ? due_ns : MIN(due_ns, turns->check_due_ns);
}

static uint64_t tick(struct window_policy *policy)
{
    return step((struct round_robin *)policy, false);
}

static void before_cut(struct window_policy *policy)
{
    step((struct round_robin *)policy, true);
}

/* The budget is a share of one CPU, for the windows and the scans. */
struct window_policy *round_robin_new(struct windows *windows)
{
    const struct trace_context *context = windows->events->context;
    struct round_robin turns = {
        .policy = {tick, before_cut, NULL, open_next, close_window, windows, NULL, NULL},
        .budget = budget_new(budget_aim(context->options.budget, false, false)),
        .processes = windows->events->processes,
        .accounted_ns = context->start_ns,
        .guard_cpu_ns = guard_cpu_ns(context->guard),
    };
    struct round_robin *copy = memory_copy(&turns, sizeof(turns));

    copy->policy.budget = &copy->budget;
    return &copy->policy;
}
