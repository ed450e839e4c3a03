/* Keeps each process's slowdown within the budget: when its windows are, and for `auto`, whether
 * it needs any. */
#include "trace/capture/state.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define LEARNING_NS (40 * NS_PER_MS)
/* We wait for the first detach, and the guard must not blame its traps on the probes that stay. */
#define FIRST_DETACH_NS NS_PER_S
#define FIRST_PATIENCE_NS (2 * NS_PER_S)
#define LONGEST_PATIENCE_NS (64 * NS_PER_S)
/* Exact tracing costs more than a window's does, and must not be given up again at once. */
#define QUIET_SHARE 0.5
#define MALLCTL_REST_NS (10 * NS_PER_S)
/* Enough for thousands of calls in a row. */
#define MALLCTL_BURST_NS (5 * NS_PER_MS)
#define LONG_PAUSE_NS (10 * NS_PER_S)
#define OFTEN_A_SECOND 2000
#define LOAD_PERIOD_NS (200 * NS_PER_MS)
#define LOAD_MEMORY_NS (0.5 * NS_PER_S)
#define COST_MEMORY_NS (1.0 * NS_PER_MS)

void pacing_measure_load(struct process *process, uint64_t now)
{
    struct pace *pace = &process->pace;

    if (process->exited || now - pace->measured_ns < LOAD_PERIOD_NS)
        return;

    uint64_t cpu = proc_cpu_ns(process->target.pid);
    struct scheduling scheduling = proc_scheduling(process->target.pid);
    double span = LOAD_MEMORY_NS + (double)(now - pace->measured_ns);
    if (pace->measured_ns) {
        pace->load =
            (pace->load * LOAD_MEMORY_NS + fmax((double)cpu - (double)pace->cpu_ns, 0)) / span;
        pace->waiting =
            (pace->waiting * LOAD_MEMORY_NS +
             fmax((double)scheduling.waiting_ns - (double)pace->scheduling.waiting_ns, 0)) /
            span;
        pace->capacity = budget_capacity(pace->load, pace->waiting);
        pace->switch_rate = ((double)scheduling.turns - (double)pace->scheduling.turns) * NS_PER_S /
                            (double)(now - pace->measured_ns);
    }
    pace->measured_ns = now;
    pace->cpu_ns = cpu;
    pace->scheduling = scheduling;
}

bool pacing_switches_often(const struct process *process)
{
    return process->pace.switch_rate > OFTEN_A_SECOND;
}

static double aim(const struct capture *capture, const struct process *process)
{
    const struct capture_options *options = &capture->options;

    return budget_aim(options->budget, options->sampling.cpu != CPU_OFF,
                      pacing_switches_often(process));
}

static bool has_budget(const struct capture *capture)
{
    return capture->options.heap == HEAP_AUTO || capture->options.heap == HEAP_WINDOWED;
}

static void account(struct capture *capture, struct process *process, uint64_t own_ns)
{
    struct pace *pace = &process->pace;
    uint64_t now = clock_now_ns(), cost = costs_take(capture, process) + own_ns;

    pacing_measure_load(process, now);

    uint64_t work = (uint64_t)((double)(now - pace->accounted_ns) * pace->capacity);
    budget_spend(&pace->budget, cost);
    budget_earn(&pace->budget, work);
    pace->cost_ns += cost;
    pace->work_ns += work;
    pace->cost_share = (pace->cost_share * COST_MEMORY_NS + (double)cost) /
                       (COST_MEMORY_NS + (double)(now - pace->accounted_ns));
    pace->accounted_ns = now;
}

/* On a busy machine our own time is taken from the targets, so windows pay for it. */
static void account_all(struct capture *capture)
{
    size_t windowed = 0;

    uint64_t own = clock_thread_ns() + guard_cpu_ns(capture->guard);
    array_each (process, &capture->processes)
        windowed += (*process)->pace.mode == HEAP_WINDOWED;
    array_each (process, &capture->processes) {
        const struct pace *pace = &(*process)->pace;
        uint64_t part =
            windowed && pace->mode == HEAP_WINDOWED ? (own - capture->own_cpu_ns) / windowed : 0;

        account(capture, *process, budget_own_cost(part, pace->load, capture->cpus));
    }
    capture->own_cpu_ns = own;
}

/* Watches the frees, which costs about half of what exact tracing would. */
static bool is_quiet(struct capture *capture, struct process *process)
{
    struct process_state *state = process->state;
    uint64_t began = clock_now_ns(), before = state->spent_ns;
    double allowed = capture->options.budget * QUIET_SHARE * LEARNING_NS;

    state->heap = HEAP_STATE_WATCH;
    while (clock_now_ns() - began < LEARNING_NS && (double)(state->spent_ns - before) <= allowed)
        usleep(500);
    state->heap = HEAP_STATE_OFF;
    state->generation++;
    return (double)(state->spent_ns - before) <= allowed;
}

static struct pace new_pace(const struct capture *capture, enum heap_mode mode)
{
    return (struct pace){
        .mode = mode,
        .next_mode = mode,
        .budget = budget_new(capture->options.budget),
        .capacity = 1,
        .patience_ns = FIRST_PATIENCE_NS,
    };
}

int pacing_prepare(struct capture *capture, struct process *process, struct error *error)
{
    enum heap_mode mode = capture->options.heap;

    /* An obstacle counts as one to probes that stay, and is told. */
    process->pace = new_pace(capture, HEAP_EXACT);
    if (has_budget(capture))
        costs_set_limit(process, BUDGET_BURST_NS);
    /* Also in windows, so that a file that cannot be probed is an error at the start. */
    capture_hurry(capture, 1);
    int result = mode == HEAP_OFF ? 0 : probes_attach(capture, process, error);
    links_check(capture, process, LINKS_HEAP);
    if (!result && mode == HEAP_AUTO)
        mode = !process->image || is_quiet(capture, process) ? HEAP_EXACT : HEAP_WINDOWED;
    if (mode == HEAP_WINDOWED) {
        links_remove(capture, process, LINKS_HEAP);
        costs_set_limit(process, FIRST_DETACH_NS);
    }
    capture_hurry(capture, -1);
    if (mode == HEAP_WINDOWED)
        probes_watch_growth(capture, process, true);
    process->pace = new_pace(capture, mode);
    return result;
}

/* A program that polls mallctl all the time must not be slowed for its rare other calls, nor lose
 * its exact figures over it. */
static void pace_mallctl(struct capture *capture, struct process *process)
{
    struct pace *pace = &process->pace;
    uint64_t now = clock_now_ns(), cost = process->state->mallctl_ns - pace->mallctl_cost_ns;

    if (pace->mallctl_back_ns && now >= pace->mallctl_back_ns && !pace->window_is_open) {
        pace->mallctl_back_ns = 0;
        triggers_watch_mallctl(capture, process, true);
    }
    if (cost < MALLCTL_BURST_NS && now - pace->mallctl_checked_ns < NS_PER_S)
        return;
    if (cost >= MALLCTL_BURST_NS && !pace->mallctl_back_ns &&
        (double)cost > (double)(now - pace->mallctl_checked_ns) * pace->budget.share / 2) {
        pace->mallctl_back_ns = now + MALLCTL_REST_NS;
        triggers_watch_mallctl(capture, process, false);
        capture->open.losses[LOSS_MALLCTL]++;
        /* If we come late, the polling has used up the credit. */
        if (pace->mode == HEAP_EXACT)
            pace->budget.credit_ns = fmax(pace->budget.credit_ns, pace->budget.most_ns / 2);
    }
    pace->mallctl_checked_ns = now;
    pace->mallctl_cost_ns += cost;
}

/* Between windows, the alarm rings when the growth paths have cost as much as a window. If that
 * was too soon for the budget, they rest until the next one. */
static void watch_growth_cost(struct capture *capture, struct process *process, bool has_rung)
{
    struct pace *pace = &process->pace;
    uint64_t allowance = window_allowance(pace);
    double earned = (double)(pace->work_ns - pace->work_at_alarm_ns) * pace->budget.share;

    if (has_rung && (double)allowance > earned / 2 && !pace->lingering_ns)
        probes_watch_growth(capture, process, false);
    pace->work_at_alarm_ns = pace->work_ns;
    costs_set_alarm(process, pace->spent_ns, allowance);
}

static void begin_mode(struct capture *capture, struct process *process, uint64_t now)
{
    struct pace *pace = &process->pace;

    pace->budget.share =
        pace->mode == HEAP_WINDOWED ? aim(capture, process) : capture->options.budget;
    pace->due_ns = pace->covered_until_ns = now;
    pace->quiet_since_ns = pace->stall_ns = 0;
    pace->cost_at_open_ns = pace->cost_ns;
    /* On average half of the first window is paid for ahead, so that a short run keeps the budget.
     */
    if (pace->mode == HEAP_WINDOWED)
        pace->due_ns += (uint64_t)((double)window_allowance(pace) / pace->budget.share / 2);
    if (pace->mode == HEAP_WINDOWED)
        watch_growth_cost(capture, process, false);
    mappings_keep_log(capture, process,
                      probes_stay(process) || capture->options.sampling.mappings ||
                          capture->options.cuts.triggers.list.count);
    probes_begin_counting(process);
}

void pacing_start(struct capture *capture, struct process *process, uint64_t now)
{
    struct pace *pace = &process->pace;

    pace->accounted_ns = pace->mallctl_checked_ns = now;
    pace->spent_ns = process->state->spent_ns;
    if (capture->options.heap != HEAP_OFF)
        pacing_measure_load(process, now);
    if (pace->mode == HEAP_EXACT)
        pace->budget.credit_ns = pace->budget.most_ns;
    begin_mode(capture, process, now);
}

/* A child that began with credit of its own would let a stream of short ones outrun the budget. */
static void lend_credit(struct process *parent, struct process *child)
{
    child->pace.lender = parent->target.pid;
    child->pace.budget.credit_ns = fmax(parent->pace.budget.credit_ns, 0) / 2;
    parent->pace.budget.credit_ns -= child->pace.budget.credit_ns;
}

void pacing_repay(struct capture *capture, struct process *child)
{
    struct process **parent = table_find(&capture->by_pid, (uint64_t)child->pace.lender);

    if (!child->pace.lender || !parent)
        return;
    account(capture, child, 0);

    struct budget *budget = &(*parent)->pace.budget;
    budget->credit_ns = fmin(budget->credit_ns + child->pace.budget.credit_ns, budget->most_ns);
    child->pace.lender = 0;
}

void pacing_inherit(struct capture *capture, struct process *child, struct process *parent)
{
    enum heap_mode mode = parent ? parent->pace.mode : HEAP_OFF;
    struct error error;

    if (parent && parent->pace.next_mode == HEAP_WINDOWED)
        mode = HEAP_WINDOWED;
    child->pace = new_pace(capture, mode);
    if (probes_stay(child)) {
        if (has_budget(capture))
            costs_set_limit(child, BUDGET_BURST_NS);
        probes_attach(capture, child, &error);
        child->attached_ns = clock_now_ns();
    }
    pacing_start(capture, child, clock_now_ns());
    if (mode == HEAP_EXACT && has_budget(capture))
        lend_credit(parent, child);
}

void pacing_explain(const struct capture *capture, const struct process *process)
{
    if (capture->options.heap == HEAP_AUTO && process->pace.mode == HEAP_WINDOWED)
        notice("process %d is too busy to trace exactly within %g%%, so it is traced in windows; "
               "--heap exact forces exact figures",
               process->target.pid, capture->options.budget * 100);
}

static void change_mode(struct capture *capture, struct process *process, enum heap_mode mode)
{
    process->pace.next_mode = mode;
    capture->wants_cut = true;
}

/* The alarm is set to the credit that there is. By the time it rings, more may have been earned. */
static void tend_exact(struct capture *capture, struct process *process)
{
    struct pace *pace = &process->pace;

    if (pace->budget.credit_ns >= 0 && process->links[LINKS_HEAP].obstacle != OBSTACLE_LATE) {
        double most = process->links[LINKS_MALLCTL].group ? MALLCTL_BURST_NS : INFINITY;

        costs_set_alarm(process, pace->spent_ns,
                        (uint64_t)fmin(pace->budget.credit_ns, most) + NS_PER_MS);
        return;
    }
    links_remove(capture, process, LINKS_HEAP);
    costs_set_limit(process, BUDGET_BURST_NS);
    costs_begin_lingering(capture, process, fmin(pace->cost_share, pace->capacity));
    change_mode(capture, process, HEAP_WINDOWED);
}

static void end_window(struct capture *capture, struct process *process)
{
    struct pace *pace = &process->pace;
    bool quiet = window_close(capture, process) < capture->options.budget * QUIET_SHARE;

    if (!quiet || process->window_failed)
        pace->quiet_since_ns = 0;
    else if (!pace->quiet_since_ns)
        pace->quiet_since_ns = pace->opened_ns;
    /* Now, since waking up at another time would disturb a busy machine once more. */
    window_check_survivors(capture, process, clock_now_ns());
    account_all(capture);
    pace->budget.share = aim(capture, process);
    watch_growth_cost(capture, process, false);
    pace->due_ns =
        pace->accounted_ns + budget_pause(&pace->budget, pace->capacity, &capture->random);
    if (process->links[LINKS_HEAP].obstacle)
        pace->due_ns = MAX(pace->due_ns, process->retry_ns);
    if (capture->options.heap == HEAP_AUTO && pace->next_mode == HEAP_WINDOWED &&
        pace->quiet_since_ns && pace->accounted_ns - pace->quiet_since_ns >= pace->patience_ns)
        change_mode(capture, process, HEAP_EXACT);
}

static void begin_window(struct capture *capture, struct process *process)
{
    struct pace *pace = &process->pace;
    uint64_t beside_stall = pace->cost_ns - pace->cost_at_open_ns - pace->stall_ns;

    /* A slow detach goes on costing after the pause was chosen. */
    if (pace->lingering_ns || budget_is_overdrawn(&pace->budget, window_allowance(pace))) {
        pace->due_ns =
            pace->accounted_ns + budget_pause(&pace->budget, pace->capacity, &capture->random);
        return;
    }
    probes_watch_growth(capture, process, true);
    /* What children cost grows with the allowance, so it must not raise that. */
    if (pace->cost_ns > pace->cost_at_open_ns + pace->stall_ns &&
        process->state->descendants_ns == pace->descendants_at_open_ns)
        pace->fixed_cost_ns = (3 * pace->fixed_cost_ns + beside_stall) / 4;
    pace->cost_at_open_ns = pace->cost_ns;
    window_open(capture, process);
}

static void explain_long_pause(const struct capture *capture, struct process *process)
{
    const struct process_state *state = process->state;
    struct pace *pace = &process->pace;
    const char *cause = "memtrace's own work on it";

    if (pace->told_of_pause || process->links[LINKS_HEAP].obstacle ||
        pace->accounted_ns < pace->covered_until_ns + LONG_PAUSE_NS)
        return;
    if (2 * state->descendants_ns > pace->cost_ns)
        cause = "what its forked children have lost";
    else if (2 * state->spent_ns > pace->cost_ns)
        cause = "what the probes have cost it so far";
    else if (pace->windows && !kernel_uses_multi_links(&capture->kernel, process->target.pid,
                                                       process->target.thread))
        cause = "the slow removal of probes without multi links";
    notice("process %d has had no window for %llu s, since %s uses up the budget; raise --budget "
           "for a result sooner",
           process->target.pid, LONG_PAUSE_NS / NS_PER_S, cause);
    pace->told_of_pause = true;
}

static uint64_t tend(struct capture *capture, struct process *process)
{
    struct pace *pace = &process->pace;

    if (has_budget(capture))
        pace_mallctl(capture, process);
    if (pace->mode == HEAP_EXACT && capture->options.heap == HEAP_AUTO)
        tend_exact(capture, process);
    if (pace->mode == HEAP_WINDOWED && pace->window_is_open) {
        if (window_tend(process, clock_now_ns()))
            end_window(capture, process);
    } else if (pace->mode == HEAP_WINDOWED && clock_now_ns() >= pace->due_ns) {
        begin_window(capture, process);
    } else if (pace->mode == HEAP_WINDOWED && process->state->alarm_ns == UINT64_MAX) {
        watch_growth_cost(capture, process, true);
    }

    if (pace->mode == HEAP_WINDOWED && !pace->window_is_open)
        explain_long_pause(capture, process);
    if (pace->lingering_ns && pace->mode == HEAP_WINDOWED)
        return costs_due(process);
    return pace->mode == HEAP_WINDOWED ? pace->due_ns
                                       : window_check_survivors(capture, process, clock_now_ns());
}

uint64_t pacing_tend(struct capture *capture)
{
    uint64_t next = UINT64_MAX;

    if (capture->options.heap == HEAP_OFF)
        return next;
    if (capture->options.sampling.whole_machine)
        return rounds_tend(capture, false);
    account_all(capture);
    for (size_t i = 0; i < capture->processes.count; i++) {
        struct process *process = capture->processes.items[i];

        if (process->exited || !process->image || process->pace.next_mode != process->pace.mode)
            continue;

        uint64_t wanted = tend(capture, process), burst = bursts_tend(capture, process);
        next = MIN(next, MIN(wanted, burst));
    }
    return next;
}

void pacing_before_cut(struct capture *capture)
{
    if (capture->options.heap == HEAP_OFF)
        return;
    if (capture->options.sampling.whole_machine) {
        rounds_tend(capture, true);
        return;
    }
    for (size_t i = 0; i < capture->processes.count; i++) {
        struct process *process = capture->processes.items[i];

        if (process->pace.window_is_open)
            end_window(capture, process);
        if (process->pace.next_mode == HEAP_OFF)
            links_remove(capture, process, LINKS_HEAP);
    }
    /* With many processes, some window is open at all other times. */
    array_each (process, &capture->processes) {
        if (!(*process)->exited)
            window_check_survivors(capture, *process, clock_now_ns());
    }
    account_all(capture);
}

static void switch_mode(struct capture *capture, struct process *process)
{
    struct pace *pace = &process->pace;
    struct error error;

    costs_set_limit(process, BUDGET_BURST_NS);
    if (pace->next_mode == HEAP_EXACT &&
        (probes_attach(capture, process, &error) || !links_check(capture, process, LINKS_HEAP))) {
        links_remove(capture, process, LINKS_HEAP);
        pace->next_mode = HEAP_WINDOWED;
        pace->quiet_since_ns = 0;
        return;
    }
    pace->mode = pace->next_mode;
    probes_watch_growth(capture, process, pace->mode == HEAP_WINDOWED);
    if (pace->mode == HEAP_WINDOWED) {
        process->links[LINKS_HEAP].obstacle = OBSTACLE_NONE;
        blocks_hand_over(capture, process->image);
        process->state->live = 0;
        pacing_explain(capture, process);
    } else {
        notice("process %d has gone quiet, so it is traced exactly", process->target.pid);
        pace->budget.credit_ns += pace->budget.most_ns / 2;
        if (pace->patience_ns < LONGEST_PATIENCE_NS)
            pace->patience_ns *= 2;
    }
    begin_mode(capture, process, capture->last_cut_ns);
}

void pacing_after_cut(struct capture *capture)
{
    capture->wants_cut = false;
    for (size_t i = 0; i < capture->processes.count; i++) {
        struct process *process = capture->processes.items[i];
        const struct pace *pace = &process->pace;

        if (pace->next_mode != pace->mode && pace->next_mode != HEAP_OFF && !process->exited)
            switch_mode(capture, process);
    }
}
