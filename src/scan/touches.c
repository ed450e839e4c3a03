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

enum verdict {
    OF_THIS_BLOCK,
    OF_EARLIER_BLOCK,
    UNDECIDED,
};

struct block_touch {
    const struct traced_touch *touch;
    uint32_t block;
    enum verdict verdict;
    uint64_t bytes;
};

struct stack_evidence {
    uint32_t later;     /* touches in blocks that a scan had found before */
    uint32_t checkable; /* of its undecided touches */
    /* Those that were checked, by whether the word that it wrote is still there. */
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
    ARRAY(struct block_touch) in_blocks;
    struct table stacks; /* struct stack_evidence */
};

/* One fault brings a whole huge page in. One that was merged from small pages has more touches. */
static uint64_t bytes_touched(const struct lookup *lookup, const struct traced_touch *touch)
{
    const struct traced_touch *first = lookup->pages->touches.items;
    const struct traced_touch *last = first + lookup->pages->touches.count - 1;
    struct process_image *image = lookup->memory->image;
    uint64_t huge_size = HUGE_PAGE_SIZE_FOR(image->page_size), huge = touch->address / huge_size;
    bool is_alone = (touch == first || touch[-1].address / huge_size != huge) &&
                    (touch == last || touch[1].address / huge_size != huge);

    return is_alone && image_is_huge(image, huge * huge_size) ? huge_size : image->page_size;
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

/* Whether the thread's next fault was in the same block. If not, the block may have changed hands
 * before the print was taken. */
static bool was_being_filled(const struct lookup *lookup, const struct block_touch *found)
{
    const struct block_list *blocks = &lookup->memory->graph->blocks;

    return found->touch->next_address - block_start(blocks, found->block) <
           block_size(blocks, found->block);
}

static bool is_checkable(const struct lookup *lookup, const struct block_touch *found)
{
    return found->verdict == UNDECIDED && found->touch->print && was_being_filled(lookup, found);
}

static void look_in_heap(struct lookup *lookup, const struct traced_touch *touch)
{
    const struct block_list *blocks = &lookup->memory->graph->blocks;
    const struct page_sample *sample = &touch->sample;
    uint32_t block = block_list_find(blocks, sample->range.start);
    const struct block_age *age =
        block == NO_BLOCK ? NULL
                          : block_ages_find(lookup->memory->ages, block_start(blocks, block));

    if (!age || sample->range.end > block_end(blocks, block))
        return;

    struct block_touch found = {touch, block, UNDECIDED,
                                MIN(bytes_touched(lookup, touch), age->size)};
    struct stack_evidence *evidence = table_put(&lookup->stacks, sample->stack);
    if (sample->time_ns > age->present_ns || table_find(lookup->own_mappings, block))
        found.verdict = OF_THIS_BLOCK;
    else if (sample->time_ns < age->absent_ns)
        found.verdict = OF_EARLIER_BLOCK;
    evidence->later += found.verdict == OF_THIS_BLOCK;
    evidence->checkable += is_checkable(lookup, &found);
    *array_add(&lookup->in_blocks) = found;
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
    uint64_t random = lookup->in_blocks.count;

    array_each (found, &lookup->in_blocks) {
        struct stack_evidence *evidence = table_find(&lookup->stacks, found->touch->sample.stack);
        uint64_t word;

        if (!is_checkable(lookup, found) ||
            random_next(&random) % evidence->checkable >= CHECKS_PER_STACK ||
            image_read(lookup->memory->image, found->touch->address & ~7ULL, &word, sizeof(word)))
            continue;
        if (word_print(word) == found->touch->print)
            evidence->unchanged++;
        else
            evidence->changed++;
    }
}

/* A block that a scan found can have made way for another of its size. So a stack whose blocks
 * mostly change hands also loses its later touches. */
static enum verdict verdict_by_words(const struct lookup *lookup, const struct block_touch *found)
{
    const struct stack_evidence *evidence = table_find(&lookup->stacks, found->touch->sample.stack);
    bool is_overwritten = evidence->changed && evidence->changed >= evidence->unchanged;

    if (found->verdict == UNDECIDED && (is_overwritten || evidence->unchanged))
        return is_overwritten ? OF_EARLIER_BLOCK : OF_THIS_BLOCK;
    if (is_overwritten && evidence->checkable > evidence->later &&
        !table_find(lookup->own_mappings, found->block))
        return OF_EARLIER_BLOCK;
    return found->verdict;
}

/* A stack that writes only zeroes leaves nothing to check. */
static bool counts(const struct lookup *lookup, const struct block_touch *found)
{
    if (found->verdict != UNDECIDED)
        return found->verdict == OF_THIS_BLOCK;
    return block_size(&lookup->memory->graph->blocks, found->block) >= LARGE_BLOCK_BYTES &&
           was_being_filled(lookup, found) &&
           *(const int *)table_find(lookup->reuse, found->block) <= 0;
}

void touches_add_witnesses(const struct scanned_memory *memory, const struct traced_pages *pages,
                           const struct table *own_mappings, struct table *reuse,
                           struct witness_list *out)
{
    struct lookup lookup = {.memory = memory,
                            .pages = pages,
                            .own_mappings = own_mappings,
                            .reuse = reuse,
                            .out = out,
                            .residency.image = memory->image,
                            .stacks = TABLE_OF(struct stack_evidence)};

    array_each (touch, &pages->touches)
        look_up(&lookup, touch);
    check_words(&lookup);
    array_each (found, &lookup.in_blocks) {
        found->verdict = verdict_by_words(&lookup, found);
        *(int *)table_put(reuse, found->block) +=
            (found->verdict == OF_EARLIER_BLOCK) - (found->verdict == OF_THIS_BLOCK);
    }
    array_each (found, &lookup.in_blocks) {
        if (counts(&lookup, found))
            add_witness(&lookup, witness_of_block(memory->graph, found->block), found->touch,
                        found->bytes);
    }
    array_free(&lookup.in_blocks);
    table_free(&lookup.stacks);
}
