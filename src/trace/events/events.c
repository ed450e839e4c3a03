#include "trace/events/events.h"

#include "process/proc.h"
#include "trace/attach/attachment.h"
#include "trace/attach/fork_sweeps.h"
#include "trace/attach/heap_probes.h"
#include "trace/attach/links.h"
#include "trace/events/lifecycle.h"
#include "trace/events/mapped_counts.h"
#include "trace/events/page_events.h"
#include "trace/events/sampled_calls.h"
#include "trace/kernel/block_tables.h"
#include "trace/processes/mappings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>

#define MAX_UNDRAINED_CALLS (1U << 20)
#define MAPS_RETRY_NS (50 * NS_PER_MS)

void events_init(struct event_reader *events, struct process_table *processes)
{
    events->context = processes->context;
    events->processes = processes;
    events->scopes = scope_ids_new(events->context);
    events->stacks = stacks_new(processes, events->scopes);
    events->marks = marks_new(processes, events->stacks);
    events->scope_calls = scope_calls_new(processes, events->scopes, events->stacks);
}

void events_free(struct event_reader *events)
{
    array_free(&events->spilled);
    array_free(&events->gone);
    scope_calls_free(events->scope_calls);
    marks_free(events->marks);
    stacks_free(events->stacks);
    scope_ids_free(events->scopes);
    ring_close(&events->event_ring);
    ring_close(&events->process_ring);
    ring_close(&events->mark_ring);
}

static void tell_of_child(struct event_reader *events, struct traced_process *process,
                          const struct process_event *event)
{
    if (process->has_forked || events->context->options.follow ||
        events->context->options.sampling.whole_machine)
        return;
    process->has_forked = true;
    marks_add_plain(events->marks,
                    (struct mark){.kind = MARK_CHILD, .process = event->header.process},
                    event->header.time, event->epoch);
    if (!events->told_of_children)
        log_line("process %d has started a child; children are traced only with --follow",
                 process->target.pid);
    events->told_of_children = true;
}

static void take_stack(struct event_reader *events, struct traced_process *process,
                       const struct stack_event *stack, size_t size)
{
    mappings_read_log_up_to(events->processes, stack->header.time);
    if (stack->walk.ending == WALK_UNFINISHED)
        process_request_update(process);
    stacks_take(events->stacks, process, stack, size);
}

static int take_process_event(void *context, void *data, size_t size)
{
    struct event_reader *events = context;
    const struct process_event *event = data;
    struct traced_process *process = events->processes->by_slot[event->header.slot % MAX_PROCESSES];

    (void)size;
    if (event->header.type == EVENT_NEW_PROCESS) {
        lifecycle_note_new(events->processes, event);
    } else if (process &&
               (event->header.type == EVENT_EXEC || event->header.type == EVENT_EXEC_BY_THREAD)) {
        lifecycle_note_exec(process, event);
    } else if (process && event->header.type == EVENT_ATTACHED_THREAD_EXIT) {
        lifecycle_note_thread_exit(process, (pid_t)event->pid);
    } else if (process) {
        if (event->header.type != EVENT_DESCENDANTS_TRAP)
            tell_of_child(events, process, event);
        sweeps_take_event(process, event);
    }
    return 0;
}

static int take_mark(void *context, void *data, size_t size)
{
    struct event_reader *events = context;
    const struct mark_event *event = data;

    (void)size;
    ring_read(&events->process_ring);

    struct traced_process *process = events->processes->by_slot[event->header.slot % MAX_PROCESSES];
    if (process && (event->kind == MARK_START || event->kind == MARK_RESUME))
        heap_probes_start_late(process);
    if (process)
        marks_take(events->marks, process, event);
    return event->header.time > events->read_until_ns ? -EAGAIN : 0;
}

/* Nothing is drained while the main thread is held up, by a reader of its reports for instance. */
static bool has_room(struct event_reader *events, size_t waiting)
{
    events->context->open.losses[LOSS_COUNTS] += waiting >= MAX_UNDRAINED_CALLS;
    events->dropped_counts += waiting >= MAX_UNDRAINED_CALLS;
    return waiting < MAX_UNDRAINED_CALLS;
}

static struct traced_program *sender(const struct event_reader *events,
                                     const struct event_header *header)
{
    return program_by_id(events->processes, header->process);
}

static int take_event(void *context, void *data, size_t size)
{
    struct event_reader *events = context;
    const struct event_header *header = data;

    ring_read(&events->process_ring);
    struct traced_process *process = events->processes->by_slot[header->slot % MAX_PROCESSES];
    if (!process)
        return 0;
    switch ((enum event_type)header->type) {
    case EVENT_STACK:
        take_stack(events, process, data, size);
        break;
    case EVENT_STACK_PAGE:
        stacks_take_page(events->stacks, data);
        break;
    case EVENT_MEMORY:
    case EVENT_CODE:
        stacks_take_code(events->stacks, data);
        break;
    case EVENT_COUNTER:
        if (has_room(events, events->spilled.count))
            *array_add(&events->spilled) = *(const struct counter_event *)data;
        break;
    case EVENT_BLOCK_GONE:
        *array_add(&events->gone) = *(const struct block_event *)data;
        break;
    case EVENT_ALLOCATED:
    case EVENT_FREED:
    case EVENT_FREED_BY:
        if (has_room(events, events->sampled_calls))
            events->sampled_calls +=
                sampled_calls_take(events->stacks, sender(events, header), data);
        break;
    case EVENT_SCOPE:
        scope_ids_take_value(events->scopes, data);
        break;
    case EVENT_CALL_PART:
        scope_calls_take_part(events->scope_calls, data);
        break;
    case EVENT_CALL:
        scope_calls_take_call(events->scope_calls, data);
        break;
    case EVENT_MAPPING:
        mapped_counts_take(events->stacks, sender(events, header), data);
        break;
    case EVENT_PAGE_TOUCHED:
    case EVENT_PAGE_WRITTEN:
    case EVENT_PAGES_MAPPED:
    case EVENT_PAGES_GONE:
    case EVENT_WISH_REFUSED:
    case EVENT_THREAD_STARTED:
        page_events_take(events->stacks, sender(events, header), data);
        break;
    case EVENT_MAPPED:
    case EVENT_BREAK_MOVED:
    case EVENT_TOUCHED:
        sampled_calls_take_growth(events->stacks, sender(events, header), data);
        break;
    default:
        /* An alarm has woken us; the process's state says the rest. */
        break;
    }
    /* A busy target could keep us here for ever. */
    return header->time > events->read_until_ns ? -EAGAIN : 0;
}

static int open_ring(struct event_reader *events, struct ring *ring, enum kernel_map map,
                     int (*take)(void *context, void *data, size_t size))
{
    int fd = events->context->kernel.maps[map];

    if (epoll_ctl(events->context->epoll_fd, EPOLL_CTL_ADD, fd,
                  &(struct epoll_event){.events = EPOLLIN}))
        return -errno;
    return ring_open(ring, fd, take, events);
}

int events_open_rings(struct event_reader *events)
{
    if (events->context->guard &&
        epoll_ctl(events->context->epoll_fd, EPOLL_CTL_ADD, guard_report_fd(events->context->guard),
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET}))
        return -errno;
    return open_ring(events, &events->event_ring, MAP_EVENTS, take_event) ?:
           open_ring(events, &events->process_ring, MAP_PROCESS_EVENTS, take_process_event) ?:
           open_ring(events, &events->mark_ring, MAP_MARKS, take_mark);
}

/* Returns when the process needs its next update, or UINT64_MAX. */
static uint64_t update(struct event_reader *events, struct traced_process *process)
{
    uint64_t wanted = attachment_tick(process), retry = events->read_until_ns + MAPS_RETRY_NS;

    return process->mappings.wanted ? MIN(wanted, retry) : wanted;
}

uint64_t events_handle(struct event_reader *events)
{
    uint64_t next = UINT64_MAX;

    links_take_reports(events->processes);
    ring_read(&events->process_ring);
    mappings_read_log(events->processes);
    events->read_until_ns = clock_now_ns();
    ring_read(&events->mark_ring);
    ring_read(&events->event_ring);
    block_tables_grow(&events->context->kernel);

    /* The list can grow meanwhile. */
    size_t kept = 0;
    for (size_t i = 0; i < events->processes->to_update.count; i++) {
        struct traced_process *process = events->processes->to_update.items[i];
        uint64_t wanted =
            process->exited || !process->program ? UINT64_MAX : update(events, process);

        process->awaits_update = wanted != UINT64_MAX;
        if (process->awaits_update)
            events->processes->to_update.items[kept++] = process;
        next = MIN(next, wanted);
    }
    events->processes->to_update.count = kept;
    return next;
}

/* A record can be held up by an earlier one that a later program has reserved, hence two waits. */
void events_handle_all(struct event_reader *events)
{
    kernel_wait_for_writers(&events->context->kernel);
    kernel_wait_for_writers(&events->context->kernel);
    events_handle(events);
}

void events_after_cut(struct event_reader *events)
{
    events->sampled_calls = 0;
    events_handle_all(events);
    for (size_t i = 0; i < events->processes->list.count; i++) {
        struct traced_process *process = events->processes->list.items[i];
        struct process_event exec = {
            .header = {.type = EVENT_EXEC, .process = process->state->id},
            .epoch = events->context->last_drained,
        };

        if (process->exited)
            continue;
        /* The id is set just before the event is sent. */
        if (exec.header.process > process->program)
            events_handle_all(events);
        if (exec.header.process > process->program) {
            char *name = proc_text(process->target.pid, "comm");

            strncpy(exec.name, name, sizeof(exec.name) - 1);
            free(name);
            lifecycle_note_exec(process, &exec);
        }
        mappings_refresh(process);
    }
}

void events_offer_spilled(struct event_reader *events,
                          bool (*take)(const void *key, const void *counter, void *context),
                          void *context)
{
    size_t kept = 0;

    array_each (event, &events->spilled) {
        if (!take(&event->key, &event->counter, context))
            events->spilled.items[kept++] = *event;
    }
    events->spilled.count = kept;
    if (!kept)
        array_free(&events->spilled);
}
