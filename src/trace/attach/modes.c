#include "trace/attach/modes.h"

#include "trace/attach/heap_probes.h"
#include "trace/attach/links.h"
#include "trace/attach/overhead.h"
#include "trace/attach/trigger_probes.h"
#include "trace/processes/mappings.h"

void mode_set(struct traced_process *process, enum heap_mode mode)
{
    process->mode = process->next_mode = mode;
}

void mode_request(struct traced_process *process, enum heap_mode mode)
{
    process->next_mode = mode;
    process->context->wants_cut = true;
}

void mode_end(struct traced_process *process)
{
    links_cancel_retry(process);
    process->next_mode = HEAP_OFF;
    process->awaits_start = false;
    trigger_probes_detach(process);
}

double mode_window_share(const struct traced_process *process)
{
    const struct capture_options *options = &process->context->options;

    return budget_aim(options->budget, options->sampling.cpu != CPU_OFF,
                      overhead_switches_often(process));
}

void mode_begin(struct traced_process *process, uint64_t now, uint64_t allowance_ns)
{
    const struct capture_options *options = &process->context->options;
    bool has_windows = heap_mode_has(process->mode, MODE_USES_WINDOWS);

    process->mode_began_ns = now;
    process->overhead.budget.share = has_windows ? mode_window_share(process) : options->budget;
    if (has_windows)
        overhead_renew_alarm(process, allowance_ns);
    mappings_keep_log(process, process_probes_stay(process) || options->sampling.mappings ||
                                   options->cuts.triggers.list.count);
    heap_probes_begin_counting(process);
}

void mode_start(struct traced_process *process, uint64_t now)
{
    struct budget *budget = &process->overhead.budget;

    overhead_start(process, now);
    if (heap_mode_has(process->mode, MODE_COUNTS_CALLS))
        budget->credit_ns = budget->most_ns;
    mode_begin(process, now, LONG_SPELL_NS);
}

void mode_inherit(struct traced_process *child, struct traced_process *parent)
{
    bool has_budget = heap_mode_has(child->context->options.heap, MODE_KEEPS_BUDGET);
    enum heap_mode mode = parent ? parent->mode : HEAP_OFF;
    struct error error;

    if (parent && heap_mode_has(parent->next_mode, MODE_USES_WINDOWS))
        mode = parent->next_mode;
    mode_set(child, mode);
    if (process_probes_stay(child)) {
        if (has_budget)
            overhead_set_limit(child, BUDGET_BURST_NS);
        heap_probes_attach(child, &error);
        child->attached_ns = clock_now_ns();
    }
    mode_start(child, clock_now_ns());
    if (parent && has_budget && process_probes_stay(child))
        overhead_lend_credit(parent, child);
}
