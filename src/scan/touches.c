/* A first touch shows who first used a page, and the allocator may since have given that page to
 * another block. docs/reference/scans.md explains which touches count. */
#include "scan/touches.h"

#include "scan/origins.h"
#include "scan/residency.h"
#include "shared.h"

#include <stdlib.h>
#include <sys/param.h>

/* Each costs two system calls. */
#define CHECKS_PER_STACK 32

/* A touch in a block that may be younger than it. */
struct doubtful_touch {
    const struct traced_touch *touch;
    uint32_t block;
    uint64_t bytes;
};

/* Whether what a stack wrote at its doubtful touches is still there. */
struct stack_checks {
    uint32_t possible;
    uint32_t unchanged;
    uint32_t changed;
};

struct lookup {
    const struct scanned_memory *memory;
    const struct traced_pages *pages;
    const struct table *own_mappings;
    struct table *reuse;
    struct witness_list *out;
    struct residency residency;
    ARRAY(struct doubtful_touch) doubtful;
    struct table checks; /* by stack */
};

/* One fault brings a whole huge page in. One that was merged from small pages has more touches. */
static uint64_t bytes_touched(const struct lookup *lookup, const struct traced_touch *touch)
{
    const struct traced_touch *first = lookup->pages->touches.items;
    const struct traced_touch *last = first + lookup->pages->touches.count - 1;
    struct process_image *image = lookup->memory->image;
    uint64_t huge = touch->address / HUGE_PAGE_SIZE;
    bool is_alone = (touch == first || touch[-1].address / HUGE_PAGE_SIZE != huge) &&
                    (touch == last || touch[1].address / HUGE_PAGE_SIZE != huge);

    return is_alone && image_is_huge(image, huge * HUGE_PAGE_SIZE) ? HUGE_PAGE_SIZE
                                                                   : image->page_size;
}

static void add_witness(struct lookup *lookup, struct scan_witness witness,
                        const struct traced_touch *touch, uint64_t bytes)
{
    witness.kind = WITNESS_TOUCH;
    witness.origin = touch->sample.stack;
    witness.count = 1;
    witness.bytes = (uint64_t)((double)bytes * touch->sample.weight);
    witness_list_add(lookup->out, &witness);
}

static void judge(struct lookup *lookup, const struct doubtful_touch *found, bool counts)
{
    *(int *)table_put(lookup->reuse, found->block) += counts ? -1 : 1;
    if (counts)
        add_witness(lookup, witness_of_block(lookup->memory->graph, found->block), found->touch,
                    found->bytes);
}

/* The print was taken at the thread's next fault. If that was elsewhere, the block may have changed
 * hands in between. */
static bool can_check(const struct block_list *blocks, const struct doubtful_touch *found)
{
    return found->touch->print && found->touch->next_address - block_start(blocks, found->block) <
                                      block_size(blocks, found->block);
}

static void look_in_heap(struct lookup *lookup, const struct traced_touch *touch)
{
    const struct block_list *blocks = &lookup->memory->graph->blocks;
    const struct page_sample *sample = &touch->sample;
    uint32_t block = block_list_find(blocks, sample->range.start);
    const struct block_age *age =
        block == NO_BLOCK ? NULL : block_ages_find(lookup->memory->ages, block_start(blocks, block));

    if (!age || sample->range.end > block_end(blocks, block))
        return;

    struct doubtful_touch found = {touch, block, MIN(bytes_touched(lookup, touch), age->size)};
    if (sample->time_ns > age->present_ns || table_find(lookup->own_mappings, block)) {
        judge(lookup, &found, true);
    } else if (sample->time_ns < age->absent_ns) {
        judge(lookup, &found, false);
    } else {
        struct stack_checks *checks = table_put(&lookup->checks, sample->stack);

        checks->possible += can_check(blocks, &found);
        *array_add(&lookup->doubtful) = found;
    }
}

static void look_up(struct lookup *lookup, const struct traced_touch *touch)
{
    const struct scanned_memory *memory = lookup->memory;
    const struct zone *zone = zones_find(memory->zones, touch->address);
    struct address_range page = touch->sample.range;

    if (residency_count_files(&lookup->residency, page.start, page.end)) {
        add_witness(lookup, (struct scan_witness){.part = PART_FILES}, touch,
                    memory->image->page_size);
    } else if (!zone || !residency_count(&lookup->residency, page.start, page.end)) {
        return;
    } else if (!zone_is_of_allocator(zone)) {
        add_witness(lookup, (struct scan_witness){.part = zone_part(zone)}, touch,
                    bytes_touched(lookup, touch));
    } else if (memory->graph) {
        look_in_heap(lookup, touch);
    }
}

static void check_words(struct lookup *lookup)
{
    uint64_t random = lookup->doubtful.count;

    array_each (found, &lookup->doubtful) {
        struct stack_checks *checks = table_find(&lookup->checks, found->touch->sample.stack);
        uint64_t word;

        if (!can_check(&lookup->memory->graph->blocks, found) ||
            random_next(&random) % checks->possible >= CHECKS_PER_STACK ||
            image_read(lookup->memory->image, found->touch->address & ~7ULL, &word, sizeof(word)))
            continue;
        if (word_print(word) == found->touch->print)
            checks->unchanged++;
        else
            checks->changed++;
    }
}

void touches_add_witnesses(const struct scanned_memory *memory, const struct traced_pages *pages,
                           const struct table *own_mappings, struct table *reuse,
                           struct witness_list *out)
{
    struct lookup lookup = {memory, pages, own_mappings, reuse, out, .residency.image = memory->image,
                            .checks = TABLE_OF(struct stack_checks)};

    array_each (touch, &pages->touches)
        look_up(&lookup, touch);
    check_words(&lookup);
    array_each (found, &lookup.doubtful) {
        const struct stack_checks *checks = table_find(&lookup.checks, found->touch->sample.stack);
        bool is_large = block_size(&memory->graph->blocks, found->block) >= LARGE_BLOCK_BYTES;

        judge(&lookup, found,
              checks->unchanged > checks->changed || (is_large && !checks->changed));
    }
    array_free(&lookup.doubtful);
    table_free(&lookup.checks);
}
