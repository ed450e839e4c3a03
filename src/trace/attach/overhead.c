#include "trace/attach/overhead.h"

#include "process/proc.h"
#include "trace/attach/code_checks.h"

#include <math.h>
#include <sys/param.h>
#include <time.h>

#define DETACH_STEP_NS (10 * NS_PER_MS)
/* What is allowed and our grace add up to this, so that the guard ends a stall within 100 ms. */
#define LONGEST_STALL_NS (70 * NS_PER_MS)
#define SHORTEST_GRACE_NS (15 * NS_PER_MS)
/* Grace begins only once this much more is spent, so a quiet process leaves us much longer. */
#define OVERRUN_NS (3 * NS_PER_MS)
#define LOAD_PERIOD_NS (200 * NS_PER_MS)
#define LOAD_MEMORY_NS (0.5 * NS_PER_S)
#define COST_MEMORY_NS (1.0 * NS_PER_MS)

void overhead_init(struct traced_process *process)
{
    process->overhead.budget = budget_new(process->context->options.budget);
    process->overhead.load.capacity = 1;
}

void overhead_measure_load(struct traced_process *process, uint64_t now)
{
    struct overhead *overhead = &process->overhead;

    if (process->exited || now - overhead->measured_ns < LOAD_PERIOD_NS)
        return;

    uint64_t cpu = proc_cpu_ns(process->target.pid), own = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    struct scheduling scheduling = proc_scheduling(process->target.pid);
    double span = LOAD_MEMORY_NS + (double)(now - overhead->measured_ns);
    if (overhead->measured_ns) {
        overhead->load.running = (overhead->load.running * LOAD_MEMORY_NS +
                                  fmax((double)cpu - (double)overhead->cpu_ns, 0)) /
                                 span;
        overhead->load.waiting =
            (overhead->load.waiting * LOAD_MEMORY_NS +
             fmax((double)scheduling.waiting_ns - (double)overhead->scheduling.waiting_ns, 0)) /
            span;
        overhead->load.own =
            (overhead->load.own * LOAD_MEMORY_NS + (double)(own - overhead->own_cpu_ns)) / span;
        overhead->load.capacity = budget_capacity(overhead->load.running, overhead->load.waiting);
        overhead->switch_rate =
            ((double)scheduling.timeslices - (double)overhead->scheduling.timeslices) * NS_PER_S /
            (double)(now - overhead->measured_ns);
    }
    overhead->measured_ns = now;
    overhead->cpu_ns = cpu;
    overhead->own_cpu_ns = own;
    overhead->scheduling = scheduling;
}

bool overhead_switches_often(const struct traced_process *process)
{
    return process->overhead.switch_rate > SERVER_SWITCHES_A_SECOND;
}

void overhead_start(struct traced_process *process, uint64_t now)
{
    process->overhead.accounted_ns = now;
    process->overhead.spent_ns = process->state->spent_ns;
    process->overhead.sampler_ns = process->state->sampler_ns;
    if (heap_mode_has(process->context->options.heap, MODE_TRACES_HEAP))
        overhead_measure_load(process, now);
}

static void set_limit(struct process_state *state, uint64_t spent_ns, uint64_t allowed_ns)
{
    state->grace_ns = LONGEST_STALL_NS - MIN(allowed_ns, LONGEST_STALL_NS - SHORTEST_GRACE_NS);
    __atomic_store_n(&state->limit_ns, spent_ns + allowed_ns + OVERRUN_NS, __ATOMIC_SEQ_CST);
}

void overhead_set_limit(struct traced_process *process, uint64_t allowed_ns)
{
    set_limit(process->state, process->state->spent_ns, allowed_ns);
}

void overhead_set_alarm(struct traced_process *process, uint64_t spent_ns, uint64_t allowed_ns)
{
    set_limit(process->state, spent_ns, allowed_ns);
    __atomic_store_n(&process->state->alarm_ns, spent_ns + allowed_ns, __ATOMIC_RELEASE);
}

void overhead_renew_alarm(struct traced_process *process, uint64_t allowed_ns)
{
    overhead_set_alarm(process, process->overhead.spent_ns, allowed_ns);
}

void overhead_note_detach(struct traced_process *process, double stall_share)
{
    if (process_detaches_quickly(process))
        return;
    process->overhead.detach_paid_ns = clock_now_ns();
    process->overhead.detach_share = stall_share;
}

static uint64_t take_detach_cost(struct traced_process *process)
{
    struct overhead *overhead = &process->overhead;
    uint64_t now = clock_now_ns();
    uint64_t cost = (uint64_t)((double)(now - overhead->detach_paid_ns) * overhead->detach_share);

    /* A new probe would wait for the rest of the closes, and hold up this thread. */
    bool is_pending = !process->exited && guard_is_detaching(process->context->guard, false);
    if (is_pending && overhead->detach_share > 0 && !code_has_hot_breakpoint(process))
        overhead->detach_share = 0;
    overhead->detach_paid_ns = is_pending ? now : 0;
    return cost;
}

uint64_t overhead_take_cost(struct traced_process *process)
{
    struct overhead *overhead = &process->overhead;
    uint64_t counted = process->state->spent_ns - overhead->spent_ns;

    overhead->spent_ns += counted;
    return counted + (overhead->detach_paid_ns ? take_detach_cost(process) : 0);
}

uint64_t overhead_detach_due_ns(const struct traced_process *process)
{
    return process->overhead.detach_paid_ns ? process->overhead.detach_paid_ns + DETACH_STEP_NS : 0;
}

/* A wait for a cgroup's quota does not show as one for a CPU. */
static uint64_t cost_of_own_time(const struct traced_process *process, uint64_t cpu_ns,
                                 double least_share)
{
    const struct cpu_load *load = &process->overhead.load;
    double share = process->context->has_cpu_quota
                       ? budget_demand(load->running, load->waiting)
                       : budget_contention(load->running, load->waiting, load->own);

    return budget_own_cost((uint64_t)((double)cpu_ns * fmax(share, least_share)), load->running,
                           process->context->cpus);
}

uint64_t overhead_own_cost(const struct traced_process *process, uint64_t cpu_ns)
{
    return cost_of_own_time(process, cpu_ns, 0);
}

/* Setting a breakpoint from another CPU interrupts a thread that runs, which was measured to
 * take about a fifth of the guard's time. */
uint64_t overhead_guard_cost(const struct traced_process *process, uint64_t cpu_ns)
{
    return cost_of_own_time(process, cpu_ns,
                            LEAST_DEMAND * (1 + fmin(process->overhead.load.running, 1)));
}

static void state_cost(struct traced_process *process, uint64_t cost_ns)
{
    process->totals.cost_ns += cost_ns;
    process->overhead.stated_ns += cost_ns;
}

/* Windows do not pay for this. Where no CPU is spare, reading debug files would leave them too
 * little for a verdict, and fewer windows would not make it less. */
void overhead_account_main_thread(struct traced_process *process, uint64_t cpu_ns)
{
    state_cost(process, overhead_own_cost(process, cpu_ns));
}

static void account_sampler(struct traced_process *process, uint64_t length_ns)
{
    struct overhead *overhead = &process->overhead;
    uint64_t samples_ns = process->state->sampler_ns - overhead->sampler_ns;
    double switches = fmax(overhead->switch_rate, 0) * (double)length_ns / NS_PER_S /
                      (process->state->burst_factor ?: 1);

    overhead->sampler_ns += samples_ns;
    state_cost(process, samples_ns + (uint64_t)(switches * (double)process->context->switch_ns));
}

/* A server's budget is narrowed so that windows slow few of its requests. Other costs do not do
 * that, so they count as they would against the usual budget. */
double overhead_beside_windows(const struct traced_process *process, uint64_t cost_ns)
{
    const struct capture_options *options = &process->context->options;
    double usual = budget_aim(options->budget, options->sampling.cpu != CPU_OFF, false);

    return (double)cost_ns * fmin(process->overhead.budget.share / usual, 1);
}

void overhead_account(struct traced_process *process, uint64_t own_ns)
{
    struct overhead *overhead = &process->overhead;
    uint64_t now = clock_now_ns(), cost = overhead_take_cost(process) + own_ns;

    overhead_measure_load(process, now);
    account_sampler(process, now - overhead->accounted_ns);

    uint64_t work = (uint64_t)((double)(now - overhead->accounted_ns) * overhead->load.capacity);
    budget_spend(&overhead->budget,
                 cost - own_ns + (uint64_t)overhead_beside_windows(process, own_ns));
    budget_earn(&overhead->budget, work);
    process->totals.cost_ns += cost;
    process->totals.work_ns += work;
    overhead->recent_share = (overhead->recent_share * COST_MEMORY_NS + (double)cost) /
                             (COST_MEMORY_NS + (double)(now - overhead->accounted_ns));
    overhead->accounted_ns = now;
}

/* A child that began with credit of its own would let a stream of short ones outrun the budget. */
void overhead_lend_credit(struct traced_process *parent, struct traced_process *child)
{
    child->overhead.credit_from = parent->target.pid;
    child->overhead.budget.credit_ns = fmax(parent->overhead.budget.credit_ns, 0) / 2;
    parent->overhead.budget.credit_ns -= child->overhead.budget.credit_ns;
}

void overhead_repay_credit(struct traced_process *child)
{
    struct traced_process **parent =
        table_find(&child->table->by_pid, (uint64_t)child->overhead.credit_from);

    if (!child->overhead.credit_from || !parent)
        return;
    overhead_account(child, 0);

    struct budget *budget = &(*parent)->overhead.budget;
    budget->credit_ns = fmin(budget->credit_ns + child->overhead.budget.credit_ns, budget->most_ns);
    child->overhead.credit_from = 0;
}
