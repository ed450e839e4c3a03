#include "scan/page_witnesses.h"

#include "scan/mapped_pools.h"
#include "scan/residency.h"
#include "shared.h"

#include <sys/param.h>

/* The allocator's least chunk, which it leaves after a block, and the block's header. */
#define BLOCK_SLACK 64

static void add_mapping(const struct scanned_memory *memory, struct residency *residency,
                        const struct page_sample *sample, struct witness_list *out)
{
    const struct zones *zones = memory->zones;
    struct address_range range = sample->range;
    const struct maps_entry *mapping = image_mapping_at(memory->image, range.start);
    uint64_t bytes[MEMORY_PART_COUNT] = {0};

    for (size_t i = array_count_while(zone, &zones->list, zone->end <= range.start);
         i < zones->list.count && zones->list.items[i].start < range.end; i++) {
        const struct zone *zone = &zones->list.items[i];

        if (!zone_is_of_allocator(zone))
            bytes[zone_part(zone)] += residency_count(residency, MAX(zone->start, range.start),
                                                      MIN(zone->end, range.end));
    }
    if (mapping && !mapping_is_anonymous(mapping))
        bytes[PART_FILES] = residency_count_files(residency, range.start, range.end);
    for (enum memory_part part = 0; part < MEMORY_PART_COUNT; part++) {
        if (bytes[part])
            witness_list_add(out, &(struct scan_witness){
                                      .kind = WITNESS_MAPPING,
                                      .part = part,
                                      .origin = sample->stack,
                                      .count = 1,
                                      .bytes = (uint64_t)((double)bytes[part] * sample->weight)});
    }
}

/* The block for which the allocator got that memory, or NO_BLOCK. It reaches into the first
 * page, and ends where it must. */
static uint32_t block_made_in(const struct scanned_memory *memory,
                              const struct traced_mapping *mapping)
{
    const struct block_list *blocks = &memory->graph->blocks;
    uint64_t page_size = memory->image->page_size;
    uint32_t block = mapping->block_end
                         ? block_list_find(blocks, mapping->block_end - page_size - BLOCK_SLACK)
                         : NO_BLOCK;

    if (block == NO_BLOCK || block_size(blocks, block) < LEAST_TOUCHED_BLOCK ||
        block_start(blocks, block) > mapping->sample.range.start + page_size ||
        block_end(blocks, block) > MIN(mapping->block_end, mapping->sample.range.end) ||
        block_end(blocks, block) + BLOCK_SLACK < mapping->sample.range.start)
        return NO_BLOCK;
    return block;
}

/* The heap's end is used again after a free, as a mapping of one block is not. */
static bool may_be_later_block(const struct scanned_memory *memory, const struct table *reuse,
                               const struct traced_mapping *mapping, uint32_t block)
{
    const struct block_age *age =
        block_ages_find(memory->ages, block_start(&memory->graph->blocks, block));
    const int *earlier_touches = table_find(reuse, block);

    return mapping->is_break &&
           (mapping->sample.time_ns < age->absent_ns || (earlier_touches && *earlier_touches > 0));
}

/* A block that the probes have followed keeps their word. One from a window stands for others that
 * the mappings already stand for. */
static void add_traced(struct table *made, struct traced_blocks *traced)
{
    size_t kept = 0;

    array_each (block, &traced->list) {
        if (block->kind == WITNESS_BLOCK && block->weight == 1)
            table_remove(made, block->address);
        if (!table_find(made, block->address))
            traced->list.items[kept++] = *block;
    }
    traced->list.count = kept;
    table_each (slot, made)
        *array_add(&traced->list) = *(const struct traced_block *)table_value(made, slot);
}

static void add_made_blocks(const struct scanned_memory *memory, const struct traced_pages *pages,
                            const struct table *reuse, struct traced_blocks *traced)
{
    struct table made = TABLE_OF(struct traced_block);

    array_each (mapping, &pages->mappings) {
        uint32_t block = block_made_in(memory, mapping);
        if (block == NO_BLOCK || may_be_later_block(memory, reuse, mapping, block))
            continue;

        uint64_t start = block_start(&memory->graph->blocks, block);
        /* The smaller a block, the more others could have taken its place. */
        bool is_large = block_size(&memory->graph->blocks, block) + memory->image->page_size >=
                        LARGE_BLOCK_BYTES;
        *(struct traced_block *)table_put(&made, start) =
            (struct traced_block){.address = start,
                                  .stack = mapping->sample.stack,
                                  .weight = mapping->sample.weight,
                                  .kind = is_large ? WITNESS_BLOCK : WITNESS_ADDRESS};
    }
    if (made.count)
        add_traced(&made, traced);
    table_free(&made);
}

void page_witnesses_add(const struct scanned_memory *memory, const struct traced_pages *pages,
                        struct traced_blocks *traced, struct witness_list *out)
{
    struct residency residency = {.image = memory->image};
    struct table own_mappings = TABLE_OF(bool), reuse = TABLE_OF(int);

    array_each (mapping, &pages->mappings) {
        uint32_t block = memory->graph ? block_made_in(memory, mapping) : NO_BLOCK;

        if (block != NO_BLOCK && !mapping->is_break)
            table_put(&own_mappings, block);
        add_mapping(memory, &residency, &mapping->sample, out);
    }
    touches_add_witnesses(memory, pages, &own_mappings, &reuse, out);
    if (memory->graph) {
        mapped_pools_apply(&memory->graph->blocks, pages, traced, out);
        add_made_blocks(memory, pages, &reuse, traced);
    }
    table_free(&own_mappings);
    table_free(&reuse);
}
