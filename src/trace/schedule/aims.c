#include "trace/schedule/aims.h"

#include "process/proc.h"
#include "trace/kernel/site_list.h"
#include "trace/schedule/window_length.h"

#include <string.h>
#include <sys/param.h>

/* A turn is one window of the rare entry points, or as many others as cost LONG_SPELL_NS.
 * A window of the rare entry points costs little. It needs the counts of one that was aimed at
 * sizes, which takes its place until then. */
static const enum window_aim first_turns[] = {AIM_AT_RARE_ENTRIES, AIM_AT_SIZES, AIM_AT_SIZES,
                                              AIM_AT_SIZES, AIM_NONE};
/* Blocks that have not turned up by then may never do so, and rates need the other windows. */
#define FIRST_TURNS 100
static const enum window_aim later_turns[] = {AIM_AT_SIZES, AIM_NONE, AIM_AT_RARE_ENTRIES,
                                              AIM_NONE};

/* An entry point that is not called in this much work will seldom be in a window's worth. */
#define IDLE_CPU_NS (50 * NS_PER_MS)

void aims_set(struct traced_process *process, const struct size_range *sizes)
{
    struct aims *aims = &process->aims;

    if (aims->program != process->program || !sizes->most)
        *aims = (struct aims){.program = process->program};
    memcpy(aims->sizes, sizes, sizeof(aims->sizes));
}

bool aims_lack_witnesses(const struct traced_process *process)
{
    return process->aims.program == process->program && process->aims.sizes->most;
}

static enum window_aim next_aim(struct traced_process *process)
{
    struct aims *aims = &process->aims;

    /* The sizes of a pool's blocks are not those of its slabs. The windows of a quiet process
     * already see most of its calls. */
    if (!aims_lack_witnesses(process) || process->context->options.allocator.list.count ||
        process->auto_mode.quiet_since_ns)
        return AIM_NONE;
    /* Rates are vague until a counter has been compared with two windows. */
    if (process->totals.windows < 2)
        return AIM_NONE;
    /* The first windows may have seen only the starts of bursts. Those that see frees make better
     * witnesses, so they get to see whole ones first. */
    if (window_length_awaits_whole_bursts(process))
        return AIM_NONE;

    unsigned turn = aims->turns;
    aims->is_in_turn = true;
    return turn < FIRST_TURNS ? first_turns[turn % COUNT_OF(first_turns)]
                              : later_turns[turn % COUNT_OF(later_turns)];
}

void aims_choose(struct traced_process *process)
{
    struct aim_state *state = &process->state->aim;
    struct aims *aims = &process->aims;
    struct traced_program *program = program_of(process);
    enum window_aim aim = program && program->survivors ? next_aim(process) : AIM_NONE;

    if (aim == AIM_AT_RARE_ENTRIES && !aims->busy_entries)
        aim = AIM_AT_SIZES;
    if (!aim)
        return;
    if (!aims->rare_until_ns)
        aims->rare_until_ns = clock_now_ns();
    if (aim == AIM_AT_RARE_ENTRIES)
        aims->cpu_at_open_ns = proc_cpu_ns(process->target.pid);
    *state = (struct aim_state){.aim = aim};
    memcpy(state->sizes, aims->sizes, sizeof(state->sizes));
    survivors_aim(program->survivors, aim);
}

void aims_note_cost(struct traced_process *process, uint64_t stall_ns)
{
    struct aims *aims = &process->aims;

    if (!aims->is_in_turn)
        return;
    aims->is_in_turn = false;
    aims->turn_ns += stall_ns;
    if (aims->turn_ns >= LONG_SPELL_NS || stall_ns < process->window.allowance_ns / 2 ||
        process->state->aim.aim == AIM_AT_RARE_ENTRIES) {
        aims->turns++;
        aims->turn_ns = 0;
    }
}

/* Returns how many calls the window has seen. */
static uint64_t find_busy_entries(struct aims *aims, const struct aim_state *state)
{
    uint64_t calls = 0;

    for (unsigned i = 0; i < AIMED_ENTRIES; i++) {
        calls += state->calls[i];
        aims->calls[i] += state->calls[i];
    }
    aims->all_calls += calls;
    aims->busy_entries = 0;
    for (unsigned i = 0; i < AIMED_ENTRIES; i++)
        aims->busy_entries |= (uint32_t)(aims->calls[i] * HOT_ONE_IN > aims->all_calls) << i;
    return calls;
}

/* Each breakpoint that is set or removed interrupts the process, which for most entry points is all
 * that they cost. */
static void find_idle_entries(struct traced_process *process, const struct aim_state *state)
{
    struct aims *aims = &process->aims;

    for (unsigned i = 0; i < AIMED_ENTRIES; i++)
        aims->called_entries |= (uint32_t)(state->calls[i] > 0) << i;
    if (state->aim == AIM_AT_RARE_ENTRIES && aims->cpu_at_open_ns && !process->window.failed)
        aims->rare_cpu_ns +=
            MAX(proc_cpu_ns(process->target.pid), aims->cpu_at_open_ns) - aims->cpu_at_open_ns;
    aims->idle_entries = aims->rare_cpu_ns >= IDLE_CPU_NS ? ~aims->called_entries : 0;
}

void aims_finish(struct traced_process *process, double later)
{
    struct aim_state *state = &process->state->aim;
    struct aims *aims = &process->aims;
    struct traced_program *program = program_of(process);
    uint64_t now = clock_now_ns(), calls = 0;
    double weight = 1;

    if (state->aim == AIM_AT_SIZES) {
        calls = find_busy_entries(aims, state);
    } else if (aims->rare_until_ns) {
        weight =
            MAX((double)(now - aims->rare_until_ns) / (double)(now - process->window.opened_ns), 1);
        aims->rare_until_ns = now;
    }
    find_idle_entries(process, state);
    state->aim = AIM_NONE;
    if (program && program->survivors && process->window.failed)
        survivors_discard_window(program->survivors);
    else if (program && program->survivors)
        survivors_admit_aimed(program->survivors, weight, calls, later);
}
