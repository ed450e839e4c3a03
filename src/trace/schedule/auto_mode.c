#include "trace/schedule/auto_mode.h"

#include "trace/attach/heap_probes.h"
#include "trace/attach/links.h"
#include "trace/attach/modes.h"
#include "trace/attach/overhead.h"
#include "trace/events/blocks.h"
#include "trace/schedule/mallctl_limit.h"

#include <math.h>
#include <sys/param.h>
#include <unistd.h>

#define LEARNING_NS (40 * NS_PER_MS)
/* Many processes share this, and each is watched for less long. One that is wrongly taken for quiet
 * goes into windows when it has used its credit. */
#define ALL_LEARNING_NS (8 * LEARNING_NS)
/* We wait for the first detach, and the guard must not blame its traps on the probes that stay. */
#define FIRST_DETACH_NS NS_PER_S
#define FIRST_BACKOFF_NS (2 * NS_PER_S)
#define MOST_DOUBLINGS 5
/* Exact tracing costs more than a window's does, and must not be given up again at once. */
#define QUIET_SHARE 0.5

/* Watches the frees, which costs about half of what exact tracing would. */
static bool is_quiet(struct traced_process *process)
{
    struct process_state *state = process->state;
    uint64_t began = clock_now_ns(), before = state->spent_ns;
    uint64_t length_ns = MIN(LEARNING_NS, ALL_LEARNING_NS / process->table->list.count);
    double allowed = process->context->options.budget * QUIET_SHARE * (double)length_ns;

    state->heap = HEAP_STATE_WATCH;
    while (clock_now_ns() - began < length_ns && (double)(state->spent_ns - before) <= allowed)
        usleep(500);
    state->heap = HEAP_STATE_OFF;
    state->generation++;
    return (double)(state->spent_ns - before) <= allowed;
}

int auto_mode_prepare(struct traced_process *process, struct error *error)
{
    enum heap_mode mode = process->context->options.heap;

    /* An obstacle counts as one to probes that stay, and is told. */
    mode_set(process, HEAP_EXACT);
    if (heap_mode_has(process->context->options.heap, MODE_KEEPS_BUDGET))
        overhead_set_limit(process, BUDGET_BURST_NS);
    /* Also in windows, so that a file that cannot be probed is an error at the start. */
    context_boost_priority(process->context, 1);
    int result = heap_mode_has(mode, MODE_TRACES_HEAP) ? heap_probes_attach(process, error) : 0;
    links_check(process, LINKS_HEAP);
    if (!result && heap_mode_has(mode, MODE_ADAPTS))
        mode = !process->program || is_quiet(process) ? HEAP_EXACT : HEAP_WINDOWED;
    if (heap_mode_has(mode, MODE_USES_WINDOWS)) {
        links_remove(process, LINKS_HEAP);
        overhead_set_limit(process, FIRST_DETACH_NS);
    }
    context_boost_priority(process->context, -1);
    if (heap_mode_has(mode, MODE_USES_WINDOWS))
        growth_probes_set(process, true);
    mode_set(process, mode);
    return result;
}

static void explain(const struct traced_process *process)
{
    log_line("process %d is too busy to trace exactly within %g%%, so it is traced in windows; "
             "--heap exact forces exact figures",
             process->target.pid, process->context->options.budget * 100);
}

void auto_mode_explain_all(const struct process_table *processes)
{
    const struct traced_process *child = NULL;
    size_t children = 0;

    if (!heap_mode_has(processes->context->options.heap, MODE_ADAPTS))
        return;
    array_each (process, &processes->list) {
        if (!heap_mode_has((*process)->mode, MODE_USES_WINDOWS))
            continue;
        if ((*process)->is_named)
            explain(*process);
        else if (!children++)
            child = *process;
    }
    if (children == 1)
        explain(child);
    else if (children)
        log_line("%zu children are too busy to trace exactly within %g%%, so they are traced in "
                 "windows; --heap exact forces exact figures",
                 children, processes->context->options.budget * 100);
}

/* The alarm is set to the credit that there is. By the time it rings, more may have been earned. */
void auto_mode_tick(struct traced_process *process)
{
    double credit_ns = process->overhead.budget.credit_ns;

    if (!heap_mode_has(process->context->options.heap, MODE_ADAPTS) ||
        !process_probes_stay(process))
        return;
    if (credit_ns >= 0 && links_obstacle(process, LINKS_HEAP) != OBSTACLE_LATE) {
        double most = links_are_in(process, LINKS_MALLCTL) ? MALLCTL_BURST_NS : INFINITY;

        overhead_renew_alarm(process, (uint64_t)fmin(credit_ns, most) + NS_PER_MS);
        return;
    }
    links_remove(process, LINKS_HEAP);
    overhead_set_limit(process, BUDGET_BURST_NS);
    overhead_note_detach(process,
                         fmin(process->overhead.recent_share, process->overhead.load.capacity));
    mode_request(process, HEAP_WINDOWED);
}

void auto_mode_note_window(struct traced_process *process, double slowdown)
{
    const struct capture_options *options = &process->context->options;
    struct auto_mode *state = &process->auto_mode;

    if (slowdown >= options->budget * QUIET_SHARE)
        state->quiet_since_ns = 0;
    else if (!state->quiet_since_ns)
        state->quiet_since_ns = process->window.opened_ns;
    if (heap_mode_has(options->heap, MODE_ADAPTS) &&
        heap_mode_has(process->next_mode, MODE_USES_WINDOWS) && state->quiet_since_ns &&
        process->overhead.accounted_ns - state->quiet_since_ns >= FIRST_BACKOFF_NS
                                                                      << state->doublings)
        mode_request(process, HEAP_EXACT);
}

bool auto_mode_switch(struct event_reader *events, struct traced_process *process)
{
    bool to_windows = heap_mode_has(process->next_mode, MODE_USES_WINDOWS);
    struct budget *budget = &process->overhead.budget;
    struct error error;

    if (process->next_mode == process->mode ||
        !heap_mode_has(process->next_mode, MODE_TRACES_HEAP) || process->exited)
        return false;
    process->auto_mode.quiet_since_ns = 0;
    overhead_set_limit(process, BUDGET_BURST_NS);
    if (!to_windows && (heap_probes_attach(process, &error) || !links_check(process, LINKS_HEAP))) {
        links_remove(process, LINKS_HEAP);
        mode_set(process, HEAP_WINDOWED);
        return false;
    }
    mode_set(process, process->next_mode);
    growth_probes_set(process, to_windows);
    if (to_windows) {
        links_clear_obstacle(process, LINKS_HEAP);
        blocks_remove(events, process->program);
        process->state->live = 0;
        explain(process);
    } else {
        log_line("process %d has gone quiet, so it is traced exactly", process->target.pid);
        budget->credit_ns += budget->most_ns / 2;
        process->auto_mode.doublings += process->auto_mode.doublings < MOST_DOUBLINGS;
    }
    mode_begin(process, process->context->last_cut_ns, LONG_SPELL_NS);
    return true;
}
