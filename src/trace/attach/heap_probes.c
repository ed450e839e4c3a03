#include "trace/attach/heap_probes.h"

#include "trace/attach/code_checks.h"
#include "trace/attach/links.h"
#include "trace/attach/page_watch.h"
#include "trace/attach/samplers.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* The file that is hit most comes last, since it traps from then on. Its links are also the first
 * to be closed. */
int heap_probes_attach_from(struct traced_process *process, size_t first, struct error *error)
{
    enum window_aim aim = process->state->aim.aim;
    struct omitted_entries omitted = {aim == AIM_AT_RARE_ENTRIES ? process->aims.busy_entries : 0,
                                      aim == AIM_AT_SIZES ? process->aims.idle_entries : 0};
    const __u64 *hits = process->context->kernel.control->site_hits;
    const struct probe_plans *plans = &process->plans.heap;
    ARRAY(struct site_list) files = {0};
    size_t busiest = 0;
    unsigned entries = 0;
    int result = 0;

    for (size_t i = first; i < plans->list.count && !process->awaits_start; i++) {
        const struct probe_plan *plan = &plans->list.items[i];

        *array_add(&files) =
            aim ? site_list_of_aim(plan, hits, omitted, &entries) : site_list_of_plan(plan, hits);
        if (files.items[files.count - 1].hits > files.items[busiest].hits)
            busiest = files.count - 1;
    }
    for (size_t i = 1; i <= files.count; i++) {
        struct site_list *sites = &files.items[(busiest + i) % files.count];

        if (!result && (result = links_add(process, LINKS_HEAP, sites)))
            links_explain_failure(result, sites->object, process->target.pid, error);
        array_free(&sites->list);
    }
    array_free(&files);
    return result;
}

int heap_probes_attach(struct traced_process *process, struct error *error)
{
    process->state->generation++;
    process->state->lost_sites = 0;
    memset(process->state->checked_sites, 0, sizeof(process->state->checked_sites));
    links_clear_obstacle(process, LINKS_HEAP);
    return heap_probes_attach_from(process, 0, error);
}

void heap_probes_begin_counting(struct traced_process *process)
{
    struct process_state *state = process->state;

    if (!process_probes_stay(process) || links_obstacle(process, LINKS_HEAP))
        return;
    state->heap_after_exec =
        heap_mode_has(process->mode, MODE_SAMPLES_BYTES) ? HEAP_STATE_SAMPLE : HEAP_STATE_COUNT;
    if (process->program)
        __atomic_store_n(&state->heap, state->heap_after_exec, __ATOMIC_RELEASE);
    if (links_are_in(process, LINKS_HEAP))
        code_choose_checked_sites(process);
}

void heap_probes_restore(struct traced_process *process)
{
    enum obstacle obstacle = links_obstacle(process, LINKS_HEAP);
    struct error error;

    /* One that has outrun its budget goes into windows. */
    if (obstacle && obstacle != OBSTACLE_LATE && process_probes_stay(process) &&
        process->next_mode == process->mode && !heap_probes_attach(process, &error) &&
        links_check(process, LINKS_HEAP))
        heap_probes_begin_counting(process);
}

/* Counting waits for the last link, so that no block is seen to come without being seen to go. */
void heap_probes_start_late(struct traced_process *process)
{
    struct error error;

    if (!process->awaits_start || process->exited)
        return;
    process->awaits_start = false;
    process->context->open.losses[LOSS_LATE_START]++;
    process->state->heap = HEAP_STATE_OFF;

    int result = heap_probes_attach(process, &error);
    if (!result)
        heap_probes_begin_counting(process);
    else if (result != -ESRCH)
        error_print(&error);
}

/* The new links come first. While both are there a call is seen twice, and counted once. */
void heap_probes_renew(struct traced_process *process)
{
    struct error error;

    if (!process_probes_stay(process) && !process->window.is_open)
        return;

    uint64_t old = links_release(process, LINKS_HEAP);
    heap_probes_attach_from(process, 0, &error);
    if (old)
        guard_detach(process->context->guard, old);
}

/* While a file has a probe, every process that maps its code pays for a search. The hooks are there
 * anyway, and cost no trap. */
static enum growth_source choose_growth_source(const struct traced_process *process)
{
    const struct trace_context *context = process->context;

    if (!process->plans.growth.list.count)
        return GROWTH_UNSEEN;
    return page_watch_is_wanted(&context->options) &&
                   context->kernel.features.has[FEATURE_MAPPING_SEARCHES]
               ? GROWTH_BY_HOOKS
               : GROWTH_BY_PROBES;
}

static uint32_t touch_period(void)
{
    uint64_t page_size = (uint64_t)getpagesize();

    return (uint32_t)(touch_step_bytes(page_size) / page_size);
}

/* Whatever part of this fails, windows still find what they can. */
void growth_probes_set(struct traced_process *process, bool watch)
{
    /* Where scans look first touches up, nothing has to guess blocks from them. */
    if (watch && !process->state->watches_growth &&
        !page_watch_is_wanted(&process->context->options))
        process->growth.samplers_failed = samplers_attach(
            process, (struct sampler){SAMPLER_GROWTH, touch_period()}, &process->growth.samplers);
    process->state->growth_source = choose_growth_source(process);
    process->state->watches_growth = watch;
    if (!watch) {
        links_remove(process, LINKS_GROWTH);
        descriptors_close(&process->growth.samplers);
    } else if (process->state->growth_source == GROWTH_BY_PROBES &&
               !links_are_in(process, LINKS_GROWTH)) {
        links_clear_obstacle(process, LINKS_GROWTH);
        array_each (plan, &process->plans.growth.list) {
            struct site_list sites =
                site_list_of_plan(plan, process->context->kernel.control->site_hits);

            links_add(process, LINKS_GROWTH, &sites);
            array_free(&sites.list);
        }
    }
}

bool growth_probes_are_in(const struct traced_process *process)
{
    return process->state->watches_growth && !process->growth.samplers_failed &&
           (links_are_in(process, LINKS_GROWTH) ||
            process->state->growth_source != GROWTH_BY_PROBES);
}

void growth_probes_renew(struct traced_process *process)
{
    bool watched = process->state->watches_growth;

    growth_probes_set(process, false);
    growth_probes_set(process, watched);
}
