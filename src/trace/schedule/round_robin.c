#include "trace/schedule/round_robin.h"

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
    struct schedule schedule;
    struct budget budget;
    struct process_table *processes;
    uint32_t slot;         /* of the process that had the latest window */
    uint64_t check_due_ns; /* of the survivors */
    uint64_t accounted_ns;
    uint64_t step_ns;     /* when the current step began */
    uint64_t step_cpu_ns; /* and this thread's CPU time then */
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
        program->has_no_allocator = !plans_of(process)->list.count;
        if (program->has_no_allocator)
            return NULL;
        process->mode = process->next_mode = HEAP_WINDOWED;
        process->mode_began_ns = program->began_ns;
        window_restart(process);
        program_describe(process);
    }
    return process;
}

static struct traced_process *latest(const struct round_robin *turns)
{
    return turns->processes->by_slot[turns->slot];
}

/* All that has been spent since the last time goes to the process of the latest window. */
static void charge(struct round_robin *turns, uint64_t own_ns)
{
    struct windows *windows = turns->schedule.windows;
    struct traced_process *process = latest(turns);
    uint64_t now = clock_now_ns(), guard_ns = guard_cpu_ns(turns->processes->context->guard);
    uint64_t cost = own_ns + guard_ns - windows->paid_cpu_ns;

    windows->paid_cpu_ns = guard_ns;
    if (process && window_opened_ns(process)) {
        cost += overhead_take_cost(process);
        process->totals.cost_ns += cost;
    }
    budget_spend(&turns->budget, cost);
    budget_earn(&turns->budget, now - turns->accounted_ns);
    turns->accounted_ns = now;
}

static void account(struct schedule *schedule, bool has_closed, double slowdown)
{
    struct round_robin *turns = (struct round_robin *)schedule;
    uint64_t now = turns->step_ns, next = UINT64_MAX;

    (void)has_closed;
    (void)slowdown;
    if (!schedule->windows->open && now >= turns->check_due_ns) {
        array_each (process, &turns->processes->list) {
            uint64_t due = (*process)->exited
                               ? UINT64_MAX
                               : window_check_survivors(schedule->windows, *process, now);

            next = MIN(next, due);
        }
        turns->check_due_ns = next == UINT64_MAX ? now + NS_PER_S : next;
    }
    charge(turns, clock_thread_ns() - turns->step_cpu_ns);
}

static bool open_window(struct schedule *schedule)
{
    struct round_robin *turns = (struct round_robin *)schedule;
    uint64_t began = clock_thread_ns();
    struct traced_process *process = choose(turns->processes, turns->step_ns);

    if (process) {
        turns->slot = process->slot;
        window_open(schedule->windows, process);
    }
    charge(turns, clock_thread_ns() - began);
    return process;
}

static uint64_t detach_due_ns(const struct round_robin *turns)
{
    return latest(turns) ? overhead_detach_due_ns(latest(turns)) : 0;
}

/* The pause is chosen only once a slow detach has been paid for. */
static void postpone(struct schedule *schedule, bool has_closed)
{
    struct round_robin *turns = (struct round_robin *)schedule;

    (void)has_closed;
    if (!detach_due_ns(turns))
        schedule->due_ns =
            turns->step_ns + budget_pause(&turns->budget, 1, &turns->processes->context->random);
}

/* The budget is a share of one CPU, for the windows alone. */
struct schedule *round_robin_new(struct windows *windows)
{
    static const struct window_policy policy = {account, open_window, postpone};
    const struct trace_context *context = windows->events->context;
    struct round_robin *turns = memory_new(1, sizeof(*turns));

    *turns = (struct round_robin){
        .schedule = {&policy, windows, &turns->budget, 0},
        .budget = budget_new(budget_aim(context->options.budget, false, false)),
        .processes = windows->events->processes,
        .accounted_ns = context->start_ns,
    };
    return &turns->schedule;
}

struct traced_process *round_robin_begin_step(struct schedule *schedule, uint64_t now)
{
    struct round_robin *turns = (struct round_robin *)schedule;

    turns->step_ns = now;
    turns->step_cpu_ns = clock_thread_ns();
    return latest(turns);
}

uint64_t round_robin_next_step(const struct schedule *schedule)
{
    const struct round_robin *turns = (const struct round_robin *)schedule;

    if (detach_due_ns(turns))
        return detach_due_ns(turns);
    return schedule->windows->open ? window_due_ns(latest(turns))
                                   : MIN(schedule->due_ns, turns->check_due_ns);
}
