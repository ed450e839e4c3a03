#include "trace/schedule/window_length.h"

#include "trace/schedule/aims.h"

#include <math.h>
#include <sys/param.h>

/* One window in a row can have been delayed by the machine, and two have met the process's ways. */
#define CUT_BURSTS 0.6
/* A window that took this many times its stall has waited for the work to begin. */
#define WAITED_FACTOR 1.5
#define FIRST_OVERRUN_NS (0.7 * NS_PER_MS)

/* A window that opens between two bursts of work sees only the start of the next. */
static bool misses_ends_of_bursts(const struct window_length *length)
{
    return length->cut_bursts > CUT_BURSTS;
}

static uint64_t short_spell(const struct traced_process *process)
{
    double overrun_ns = process->window_length.overrun_ns;

    return budget_spell(process->context->options.budget,
                        overrun_ns > 0 ? overrun_ns : FIRST_OVERRUN_NS);
}

static struct allowance allowance_for(const struct window_length *length, uint64_t spell_ns)
{
    uint64_t all_ns =
        budget_window_allowance(spell_ns, length->fixed_cost_ns, length->stalled_threads);

    return (struct allowance){
        all_ns,
        (uint64_t)fmax((double)spell_ns, (double)all_ns / fmax(length->stalled_threads, 1))};
}

struct allowance window_length_usual(const struct traced_process *process)
{
    const struct window_length *length = &process->window_length;

    return allowance_for(length,
                         misses_ends_of_bursts(length) ? LONG_SPELL_NS : short_spell(process));
}

struct allowance window_length_choose(struct traced_process *process)
{
    struct allowance allowance = window_length_usual(process);

    if (aims_lack_witnesses(process) && misses_ends_of_bursts(&process->window_length))
        allowance.thread_ns = allowance.all_ns =
            budget_longer_allowance(allowance.all_ns, &process->context->random);
    return allowance;
}

void window_length_learn(struct traced_process *process, const struct window_facts *facts)
{
    struct window_length *length = &process->window_length;
    const struct pace_counts *counts = &facts->counts;
    double stalled = (double)facts->stall_ns / (double)facts->length_ns;
    bool began_at_rest = counts->sleeps && stalled * WAITED_FACTOR < 1;
    /* Whether a short window would have ended within a burst. */
    double whole_ns = (double)facts->stall_ns * (double)counts->burst_hits /
                      fmax((double)facts->recorded.hits, 1);
    double longest_ns = fmax(whole_ns / fmax((double)counts->bursts, 1),
                             facts->is_full ? (double)facts->stall_ns - whole_ns : 0);
    bool is_cut = longest_ns > (double)short_spell(process) / 2;

    length->stalled_threads = fmin(stalled, process->overhead.load.running);
    if (facts->recorded.hits)
        length->cut_bursts = (length->cut_bursts + (began_at_rest && is_cut)) / 2;
}

void window_length_note_overrun(struct traced_process *process, uint64_t cost_ns)
{
    struct window_length *length = &process->window_length;
    double before_ns = length->overrun_ns > 0 ? length->overrun_ns : FIRST_OVERRUN_NS;
    double latest_ns = (double)cost_ns / fmax(length->stalled_threads, 1);

    length->overrun_ns = (3 * before_ns + fmin(latest_ns, 2 * before_ns)) / 4;
}

void window_length_learn_fixed_cost(struct traced_process *process)
{
    struct window *window = &process->window;
    struct window_length *length = &process->window_length;
    uint64_t cost = process->totals.cost_ns - process->overhead.stated_ns - window->cost_at_open_ns;

    /* What children cost grows with the allowance, so it must not raise that. */
    if (window->owes_fixed_cost && cost > window->stall_ns &&
        process->state->descendants_ns == window->descendants_at_open_ns) {
        length->fixed_cost_ns = MIN(cost - window->stall_ns, length->last_fixed_cost_ns);
        length->last_fixed_cost_ns = cost - window->stall_ns;
    }
    window->owes_fixed_cost = false;
}
