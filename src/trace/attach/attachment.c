#include "trace/attach/attachment.h"

#include "trace/attach/code_checks.h"
#include "trace/attach/fork_sweeps.h"
#include "trace/attach/heap_probes.h"
#include "trace/attach/links.h"
#include "trace/attach/page_watch.h"
#include "trace/attach/trigger_probes.h"
#include "trace/attach/watchpoints.h"
#include "trace/processes/mappings.h"
#include "trace/processes/plans.h"
#include "trace/processes/programs.h"

#include <errno.h>
#include <sys/param.h>

#define LOADING_NS (2 * NS_PER_S)

void attachment_detach(struct traced_process *process)
{
    links_remove(process, LINKS_HEAP);
    growth_probes_set(process, false);
    page_watch_end(process);
    watchpoints_detach(process);
    trigger_probes_detach(process);
}

void attachment_move(struct traced_process *process, bool had_multi_links)
{
    growth_probes_renew(process);
    trigger_probes_move(process);
    heap_probes_renew(process);
    /* A perf event stops with its thread. */
    if (!had_multi_links && process_probes_stay(process))
        process->context->open.losses[LOSS_LATE]++;
}

/* Counts a loss if the program of its latest exec maps no allocator that has probes. */
static void check_allocator(const struct traced_process *process)
{
    array_each (mapping, &process->target.layout.current) {
        if (mapping->module && plans_cover(process, mapping->module->object))
            return;
    }

    struct traced_program *program = program_of(process);
    /* It has one, but has exited before that was probed. */
    if (process->exited && plans_missing_files(process)) {
        program->late = true;
        return;
    }
    program->has_no_allocator = true;
    program_define(program);
    process->context->open.losses[LOSS_UNPROBED]++;
    log_line("process %d now runs %s, which has no known allocator: its heap is not traced",
             process->target.pid, program->name.name);
}

/* Links outlive an exec, so an allocator that the process had before is traced without a gap. */
static void probe_new_allocators(struct traced_process *process)
{
    size_t known = process->plans.heap.list.count;
    struct error error;
    int result = plans_add_mapped(process, &error);

    if (process->plans.heap.list.count == known)
        return;
    program_of(process)->has_no_allocator = false;
    program_describe(process);
    growth_probes_renew(process);
    if (!process_probes_stay(process) && !process->window.is_open)
        return;
    if (!result)
        result = heap_probes_attach_from(process, known, &error);
    if (result && result != -ESRCH)
        error_print(&error);
    program_of(process)->late |= process_probes_stay(process);
}

/* Whether the C library is there, and the allocator that hid its malloc before an exec is not. The
 * loader would have mapped that first. */
static bool has_lost_its_malloc(const struct traced_process *process)
{
    bool has_hidden = false;

    array_each (mapping, &process->target.layout.current) {
        const struct object *object = mapping->module ? mapping->module->object : NULL;

        if (object && plans_serve_malloc(process, object))
            return false;
        has_hidden |= plans_cover(process, object) && module_is_c_library(mapping->module);
    }
    return has_hidden;
}

/* The plans that are left may lack the functions that were hidden. */
static void plan_afresh(struct traced_process *process)
{
    struct traced_program *program = program_of(process);
    struct error error;

    process->attachment.replanned_for = program->id;
    program->late |= process_probes_stay(process);
    plans_clear(process);
    plans_add_mapped(process, &error);
    program_describe(process);
    growth_probes_renew(process);
    heap_probes_renew(process);
}

static void follow_mappings(struct traced_process *process)
{
    const struct capture_options *options = &process->context->options;
    struct attachment *attachment = &process->attachment;
    uint64_t missing = plans_are_needed(options) ? plans_missing_files(process) : 0;

    if (code_is_translated(process))
        links_check_process(process);
    if (missing && missing != attachment->missing_files) {
        probe_new_allocators(process);
        attachment->missing_files = plans_missing_files(process);
    }
    if (attachment->allocator_due_ns && !options->allocator.list.count &&
        attachment->replanned_for != process->program && has_lost_its_malloc(process))
        plan_afresh(process);
    trigger_probes_follow_mappings(process);
    links_publish_code(process);
}

uint64_t attachment_tick(struct traced_process *process)
{
    struct attachment *attachment = &process->attachment;

    /* The mappings may be those of an exec that we have yet to hear of. */
    if (mappings_publish(process) && process->state->id == process->program)
        follow_mappings(process);
    if (attachment->allocator_due_ns && clock_now_ns() >= attachment->allocator_due_ns) {
        attachment->allocator_due_ns = 0;
        check_allocator(process);
        trigger_probes_tell_left_behind(process);
    }
    if (links_begin_retry(process)) {
        heap_probes_restore(process);
        trigger_probes_restore(process);
    }

    uint64_t next = sweeps_tick(process);
    if (attachment->allocator_due_ns)
        next = MIN(next, attachment->allocator_due_ns);
    return links_retry_ns(process) ? MIN(next, links_retry_ns(process)) : next;
}

void attachment_expect_allocator(struct traced_process *process)
{
    if (heap_mode_has(process->mode, MODE_TRACES_HEAP) &&
        plans_are_needed(&process->context->options))
        process->attachment.allocator_due_ns = clock_now_ns() + LOADING_NS;
}

void attachment_note_exit(struct traced_process *process)
{
    if (!process->attachment.allocator_due_ns)
        return;
    process->attachment.allocator_due_ns = 0;
    mappings_read_log(process->table);
    check_allocator(process);
}
