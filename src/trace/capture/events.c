/* Reads the ring. */
#include "trace/capture/state.h"
#include "trace/kernel/maps.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/param.h>

#define MAX_UNDRAINED_CALLS (1U << 20)
#define MAPS_RETRY_NS (50 * NS_PER_MS)

static void take_stack(struct capture *capture, struct process *process,
                       const struct stack_event *stack, size_t size)
{
    if (stack->header.time >= capture->log_read_ns)
        mappings_read_log(capture);
    if (stack->walk.ending == WALK_UNFINISHED)
        process_wants_attention(capture, process);
    stacks_take(capture, process, stack, size);
}

static int take_process_event(void *context, void *data, size_t size)
{
    struct capture *capture = context;
    const struct process_event *event = data;
    struct process *process = capture->by_slot[event->header.slot % MAX_PROCESSES];

    (void)size;
    if (event->header.type == EVENT_NEW_PROCESS) {
        process_note_new(capture, event);
    } else if (process &&
               (event->header.type == EVENT_EXEC || event->header.type == EVENT_EXEC_BY_THREAD)) {
        process_note_exec(capture, process, event);
    } else if (process && event->header.type == EVENT_ATTACHED_THREAD_EXIT) {
        process_note_anchor_gone(capture, process, (pid_t)event->pid);
    } else if (process) {
        descendants_take(capture, process, event);
    }
    return 0;
}

static int take_mark(void *context, void *data, size_t size)
{
    struct capture *capture = context;
    const struct mark_event *event = data;

    (void)size;
    ring_buffer__consume(capture->process_ring);

    struct process *process = capture->by_slot[event->header.slot % MAX_PROCESSES];
    if (process)
        marks_take(capture, process, event);
    return event->header.time > capture->read_until_ns ? -EAGAIN : 0;
}

/* Nothing is drained while the main thread is held up, by a reader of its reports for instance. */
static bool has_room(struct capture *capture, size_t waiting)
{
    capture->open.losses[LOSS_COUNTS] += waiting >= MAX_UNDRAINED_CALLS;
    capture->counts_dropped += waiting >= MAX_UNDRAINED_CALLS;
    return waiting < MAX_UNDRAINED_CALLS;
}

static int take_event(void *context, void *data, size_t size)
{
    struct capture *capture = context;
    const struct event_header *header = data;

    ring_buffer__consume(capture->process_ring);
    struct process *process = capture->by_slot[header->slot % MAX_PROCESSES];
    if (!process)
        return 0;
    switch ((enum event_type)header->type) {
    case EVENT_STACK:
        take_stack(capture, process, data, size);
        break;
    case EVENT_STACK_PAGE:
        stacks_take_page(capture, data);
        break;
    case EVENT_COUNTER:
        if (has_room(capture, capture->spilled.count))
            *array_add(&capture->spilled) = *(const struct counter_event *)data;
        break;
    case EVENT_BLOCK_GONE:
        *array_add(&capture->gone) = *(const struct block_event *)data;
        break;
    case EVENT_ALLOCATED:
    case EVENT_FREED:
    case EVENT_FREED_BY:
        if (has_room(capture, capture->sightings))
            sightings_take(capture, data);
        break;
    case EVENT_SCOPE:
        scope_calls_take_value(capture, data);
        break;
    case EVENT_CALL_PART:
        scope_calls_take_part(capture, data);
        break;
    case EVENT_CALL:
        scope_calls_take_call(capture, data);
        break;
    case EVENT_MAPPING:
        mapped_take(capture, data);
        break;
    case EVENT_MAPPED:
    case EVENT_BREAK_MOVED:
    case EVENT_TOUCHED:
        sightings_take_growth(capture, data);
        break;
    default:
        /* An alarm has woken us; the process's state says the rest. */
        break;
    }
    /* A busy target could keep us here for ever. */
    return header->time > capture->read_until_ns ? -EAGAIN : 0;
}

static struct ring_buffer *open_ring(struct capture *capture, enum kernel_map map,
                                     ring_buffer_sample_fn take)
{
    int fd = capture->kernel.maps[map];

    if (epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}))
        return NULL;
    return ring_buffer__new(fd, take, capture, NULL);
}

int events_open(struct capture *capture)
{
    if (capture->guard &&
        epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, guard_report_fd(capture->guard),
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET}))
        return -errno;
    capture->ring = open_ring(capture, MAP_EVENTS, take_event);
    capture->process_ring = open_ring(capture, MAP_PROCESS_EVENTS, take_process_event);
    capture->mark_ring = open_ring(capture, MAP_MARKS, take_mark);
    return capture->ring && capture->process_ring && capture->mark_ring ? 0 : -errno;
}

/* Returns when the process wants attention again, or UINT64_MAX. */
static uint64_t attend(struct capture *capture, struct process *process)
{
    uint64_t wanted = probes_tend(capture, process, mappings_publish(capture, process));
    uint64_t retry = capture->read_until_ns + MAPS_RETRY_NS;
    uint64_t links = links_tend(capture, process), sweep = descendants_tend(capture, process);

    wanted = MIN(wanted, MIN(links, sweep));
    return process->maps_wanted && retry < wanted ? retry : wanted;
}

uint64_t events_handle(struct capture *capture)
{
    uint64_t next = UINT64_MAX;

    links_take_reports(capture);
    ring_buffer__consume(capture->process_ring);
    mappings_read_log(capture);
    capture->read_until_ns = clock_now_ns();
    ring_buffer__consume(capture->mark_ring);
    ring_buffer__consume(capture->ring);

    /* The list can grow meanwhile. */
    size_t kept = 0;
    for (size_t i = 0; i < capture->wanting.count; i++) {
        struct process *process = capture->wanting.items[i];
        uint64_t wanted =
            process->exited || !process->image ? UINT64_MAX : attend(capture, process);

        process->listed = wanted != UINT64_MAX;
        if (process->listed)
            capture->wanting.items[kept++] = process;
        next = wanted < next ? wanted : next;
    }
    capture->wanting.count = kept;
    return next;
}

/* A record can be held up by an earlier one that a later program has reserved, hence two waits. */
void events_handle_all(struct capture *capture)
{
    kernel_wait_for_writers(&capture->kernel);
    kernel_wait_for_writers(&capture->kernel);
    events_handle(capture);
}
