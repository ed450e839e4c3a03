#include "trace/events/page_events.h"

#include "allocator/allocators.h"
#include "binary/arch/thread_block.h"
#include "trace/estimate/page_samples.h"

#include <unistd.h>

/* A thread's control block lies so near the end of the mapping that was made for its stack. Where
 * static TLS follows it, that has this much room in between. */
#define THREAD_BLOCK_PAGES 2
#define FOLLOWING_TLS_BYTES (64U << 10)

/* Only an allocator with growth paths gets memory for one block at a time. */
static uint64_t block_end_in(const struct traced_process *process, const struct page_event *event)
{
    const struct probe_plans *plans = &process->plans.growth;
    if (!plans->list.count)
        return 0;

    const struct heap_growth *growth = &allocator_named(plans->list.items[0].allocator)->growth;
    uint64_t padding = event->is_break ? growth->break_padding : 0;
    return event->end - event->start > padding ? event->end - padding : 0;
}

void page_events_take(struct stacks *stacks, struct traced_program *program,
                      const struct page_event *event)
{
    const struct known_stack *known = event->stack ? stacks_use(stacks, event->stack) : NULL;
    struct page_sample sample = {{event->start, event->end},
                                 event->header.time,
                                 known ? known->stack : 0,
                                 (float)event->weight};

    if (!program)
        return;
    if (!program->pages)
        program->pages = page_samples_new(random_next(&program->process->context->random));
    if (event->header.type == EVENT_PAGE_TOUCHED) {
        sample.range.start -= event->start % (uint64_t)getpagesize();
        sample.range.end = sample.range.start + (uint64_t)getpagesize();
        sample.weight *= (float)event->period;
        page_samples_note_fault(program->pages, sample.range, event->period);
        if (known)
            page_samples_add_touch(program->pages,
                                   &(struct traced_touch){sample, .address = event->start});
    } else if (event->header.type == EVENT_PAGE_WRITTEN) {
        page_samples_note_print(program->pages, event->start, event->end, event->print);
    } else if (event->header.type == EVENT_PAGES_GONE) {
        page_samples_note_unmapping(program->pages, sample.range);
    } else if (event->header.type == EVENT_WISH_REFUSED) {
        page_samples_note_refusal(program->pages, event->start, event->wish);
    } else if (event->header.type == EVENT_THREAD_STARTED) {
        sample.range.end = event->start + THREAD_BLOCK_PAGES * (uint64_t)getpagesize() +
                           (tls_follows_thread_record ? FOLLOWING_TLS_BYTES : 0);
        page_samples_note_thread(program->pages, &sample);
    } else if (known && program->process->state->pages.sees_mappings) {
        uint64_t block_end = known->in_allocator ? block_end_in(program->process, event) : 0;
        struct traced_mapping mapping = {sample, block_end, event->wish,
                                         .is_break = event->is_break};

        if (event->wish)
            page_samples_add_wish(program->pages, &mapping,
                                  event->own_pages * (uint64_t)getpagesize());
        else
            page_samples_add_mapping(program->pages, &mapping);
    }
}
