#include "trace/capture/scan_link.h"

#include <semaphore.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A younger child has often yet to exec, or is about to exit. */
#define YOUNGEST_CHILD_NS NS_PER_S
/* Fewer blocks are born in this time than are worth another drain. */
#define FRESH_CUT_NS (20 * NS_PER_MS)

struct scan_request {
    void (*answer)(struct scan_link *link, void *context);
    void *context;
    bool is_answered;
    sem_t done;
};

/* Takes the place of a request once the link is closed. */
static struct scan_request no_more_requests;

void scan_link_init(struct scan_link *link, struct event_reader *events,
                    struct scheduler *scheduler, int wake_fd)
{
    *link = (struct scan_link){.events = events, .scheduler = scheduler, .wake_fd = wake_fd};
}

static void take_cost(struct scan_link *link)
{
    uint64_t cost_ns = atomic_exchange(&link->cost_ns, 0);
    struct traced_program *program =
        cost_ns ? program_by_id(link->events->processes, link->program) : NULL;

    if (program)
        scheduler_charge_scan(link->scheduler, program, cost_ns);
}

void scan_link_serve(struct scan_link *link)
{
    struct scan_request *request = atomic_exchange(&link->request, NULL);

    take_cost(link);
    if (!request)
        return;
    request->answer(link, request->context);
    request->is_answered = true;
    sem_post(&request->done);
}

void scan_link_close(struct scan_link *link)
{
    if (scan_link_is_closed(link))
        return;
    link->closed_ns = clock_now_ns();

    struct scan_request *request = atomic_exchange(&link->request, &no_more_requests);
    take_cost(link);
    if (request)
        sem_post(&request->done);
}

bool scan_link_is_closed(const struct scan_link *link)
{
    return link->closed_ns;
}

uint64_t scan_link_time(const struct scan_link *link)
{
    uint64_t now = clock_now_ns(), closed_ns = link->closed_ns;

    return (closed_ns ? closed_ns : now) - link->events->context->start_ns;
}

bool scan_link_ask(struct scan_link *link, void (*answer)(struct scan_link *link, void *context),
                   void *context)
{
    struct scan_request request = {.answer = answer, .context = context}, *none = NULL;

    sem_init(&request.done, 0, 0);
    if (atomic_compare_exchange_strong(&link->request, &none, &request)) {
        eventfd_write(link->wake_fd, 1);
        while (sem_wait(&request.done))
            continue;
    }
    sem_destroy(&request.done);
    return request.is_answered;
}

static bool is_candidate(const struct traced_program *program, uint64_t now)
{
    const struct traced_process *process = program->process;

    if (program->last_epoch || (!process->is_named && now - program->began_ns < YOUNGEST_CHILD_NS))
        return false;
    return !process->context->options.sampling.whole_machine ||
           (program->growth_rate >= LEAST_GROWTH_RATE && process->target.pid != 1 &&
            process->target.pid != getpid());
}

static void list(struct scan_link *link, void *context)
{
    const struct table *programs = &link->events->processes->programs;
    struct scan_candidates *out = context;
    uint64_t now = clock_now_ns();

    table_each (slot, programs) {
        const struct traced_program *program = table_value(programs, slot);

        if (is_candidate(program, now))
            *array_add(&out->list) = (struct scan_candidate){
                program->id, program->process->target.pid,
                program->memory.anonymous + program->memory.swapped, program->growth_rate};
    }
}

bool scan_link_list(struct scan_link *link, struct scan_candidates *out)
{
    return scan_link_ask(link, list, out);
}

static void begin(struct scan_link *link, void *process)
{
    struct trace_context *context = link->events->context;

    /* An exec may still be in the ring. */
    events_handle(link->events);

    struct traced_program *program = program_by_id(link->events->processes, *(uint32_t *)process);
    if (!program || program->last_epoch)
        return;
    program->is_being_scanned = true;
    link->program = program->id;
    /* The block table knows the epoch in which a block was born, and not the time. */
    if (process_probes_stay(program->process) &&
        clock_now_ns() - context->last_cut_ns > FRESH_CUT_NS)
        context->wants_cut = true;
}

static void note_last_epoch(struct scan_link *link, void *unused)
{
    (void)unused;
    link->last_epoch = link->events->context->last_drained;
}

bool scan_link_begin(struct scan_link *link, uint32_t process)
{
    /* A cut that the first request asks for comes before the answer to the second. */
    return scan_link_ask(link, begin, &process) && link->program &&
           scan_link_ask(link, note_last_epoch, NULL);
}

void scan_link_charge(struct scan_link *link, uint64_t cost_ns)
{
    link->cost_ns += cost_ns;
}

static void end(struct scan_link *link, void *unused)
{
    struct traced_program *program = program_by_id(link->events->processes, link->program);

    (void)unused;
    if (program)
        program->is_being_scanned = false;
    link->program = 0;
}

bool scan_link_end(struct scan_link *link)
{
    return scan_link_ask(link, end, NULL);
}
