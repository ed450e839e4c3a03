#include "trace/schedule/window_length.h"

#include <math.h>
#include <sys/param.h>

/* One window can have been delayed by the machine, and two in a row have met the process's ways. */
#define CUTS_FOR_LONG 2
#define LONG_WINDOWS_AFTER_CUT 8
#define FIRST_LONG_WINDOWS 4
/* A window that took this many times its stall has waited for the work to begin. */
#define WAITED_FACTOR 1.5
#define FIRST_OVERRUN_NS (0.7 * NS_PER_MS)

/* A window that opens between two bursts of work sees only the start of the next. */
static bool misses_ends_of_bursts(const struct window_length *length)
{
    return length->long_windows_left;
}

static double overrun_ns(const struct window_length *length)
{
    return length->overrun_ns > 0 ? length->overrun_ns : FIRST_OVERRUN_NS;
}

static uint64_t short_spell(const struct traced_process *process)
{
    return budget_spell(process->context->options.budget, overrun_ns(&process->window_length));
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

struct allowance window_length_choose(struct traced_process *process, bool seeks_witnesses)
{
    struct allowance allowance = window_length_usual(process);

    if (seeks_witnesses && misses_ends_of_bursts(&process->window_length))
        allowance.thread_ns = allowance.all_ns =
            budget_longer_allowance(allowance.all_ns, &process->context->random);
    return allowance;
}

bool window_length_awaits_whole_bursts(const struct traced_process *process)
{
    const struct window_length *length = &process->window_length;

    return length->long_windows < FIRST_LONG_WINDOWS &&
           (length->cuts || misses_ends_of_bursts(length));
}

/* Whether the window began at rest, and met a burst that a short one would not see the end of. */
static bool met_long_burst(const struct window_facts *facts, double weight, double spell_ns)
{
    const struct pace_counts *counts = &facts->counts;
    double stall_ns = (double)facts->stall_ns;
    double whole_ns = stall_ns * (double)counts->burst_hits / (double)facts->recorded.hits;
    double longest_ns =
        fmax(whole_ns / fmax((double)counts->bursts, 1), facts->is_full ? stall_ns - whole_ns : 0);

    if (!counts->sleeps || longest_ns < spell_ns / 2)
        return false;
    if (stall_ns * WAITED_FACTOR < (double)facts->length_ns)
        return true;
    /* Its rests are brief. Small requests also run together once they are slowed, so the length of
     * a burst is taken from the time between the windows. */
    return facts->cpu_before_ns < (double)(facts->span_ns - facts->length_ns) / 2 &&
           stall_ns * weight / (double)counts->sleeps > spell_ns / 2;
}

void window_length_learn(struct traced_process *process, const struct window_facts *facts,
                         double weight)
{
    struct window_length *length = &process->window_length;

    length->stalled_threads =
        fmin((double)facts->stall_ns / (double)facts->length_ns, process->overhead.load.running);
    if (!facts->recorded.hits)
        return;
    length->long_windows += misses_ends_of_bursts(length);
    length->cuts =
        met_long_burst(facts, weight, (double)short_spell(process)) ? length->cuts + 1 : 0;
    if (length->cuts >= CUTS_FOR_LONG)
        length->long_windows_left = LONG_WINDOWS_AFTER_CUT;
    else if (length->long_windows_left)
        length->long_windows_left--;
}

void window_length_note_overrun(struct traced_process *process, uint64_t cost_ns)
{
    struct window_length *length = &process->window_length;
    double before_ns = overrun_ns(length);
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
