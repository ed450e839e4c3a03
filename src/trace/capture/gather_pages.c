#include "trace/capture/gather_pages.h"

#include "trace/estimate/page_samples.h"

struct request {
    uint64_t before_ns;
    struct traced_pages *out;
};

static void copy_samples(struct scan_link *link, void *context)
{
    const struct request *request = context;

    /* An unmapping may still be in the ring. */
    events_handle(link->events);

    const struct traced_program *program = program_by_id(link->events->processes, link->program);
    if (program && program->pages && !program->last_epoch)
        page_samples_copy(program->pages, request->before_ns, request->out);
}

void gather_traced_pages(struct scan_link *link, uint64_t before_ns, struct traced_pages *out)
{
    scan_link_ask(link, copy_samples, &(struct request){before_ns, out});
}
