#include "allocator/tcmalloc/metadata.h"

#include "allocator/tcmalloc/layout.h"

#include <stdlib.h>
#include <sys/param.h>

/* Records are cut from pieces of 128 KiB, so what lies between two in a window is metadata too. */
#define WINDOW (64 << 10)
/* Beside chunks, room is left to align spans, and a static program's TLS comes from sbrk too. */
#define MAX_SLACK (2 * TCMALLOC_PAGE)

void tcmalloc_metadata_add(struct tcmalloc_metadata *metadata, uint64_t start, uint64_t end)
{
    struct code_range *range = table_put(&metadata->records, start / WINDOW);

    range->start = range->end ? MIN(range->start, start) : start;
    range->end = MAX(range->end, end);
}

void tcmalloc_metadata_add_span(struct tcmalloc_metadata *metadata, uint64_t start, uint64_t end)
{
    if (!metadata->spans.count || metadata->spans.items[metadata->spans.count - 1].end != start)
        array_add(&metadata->spans)->start = start;
    metadata->spans.items[metadata->spans.count - 1].end = end;
}

/* The part of an address's mapping that lies between the spans around it. It may be empty. */
static struct code_range hole_around(const struct tcmalloc_metadata *metadata,
                                     const struct process_image *image, uint64_t address)
{
    const struct maps_entry *mapping = image_mapping_at(image, address);
    size_t below = array_count_while(run, &metadata->spans, run->start <= address);
    struct code_range hole = {0};

    if (!mapping || !mapping_is_anonymous(mapping))
        return hole;
    hole.start = MAX(mapping->start, below ? metadata->spans.items[below - 1].end : 0);
    hole.end = MIN(mapping->end,
                   below < metadata->spans.count ? metadata->spans.items[below].start : UINT64_MAX);
    return hole.start <= address ? hole : (struct code_range){0};
}

/* A hole is all metadata if whole chunks fill it, and each of them has a known record. */
static void report_chunks(struct heap_walk *walk, struct code_range hole,
                          const struct code_range *records, size_t count)
{
    uint64_t slack = (hole.end - hole.start) % METADATA_CHUNK;
    uint64_t chunks = (hole.end - hole.start) / METADATA_CHUNK, proven = 0;

    for (size_t i = 0; i < count; i++)
        proven +=
            (MAX(records[i].start, hole.start + slack) - hole.start - slack) / METADATA_CHUNK ==
            proven;
    if (chunks && proven >= chunks && slack <= MAX_SLACK)
        walk->add_range(walk, HEAP_RANGE_METADATA, MIN(records[0].start, hole.start + slack),
                        hole.end - slack);
}

static int compare_starts(const void *left, const void *right)
{
    const struct code_range *a = left, *b = right;

    return (a->start > b->start) - (a->start < b->start);
}

void tcmalloc_metadata_report(struct tcmalloc_metadata *metadata, struct heap_walk *walk)
{
    ARRAY(struct code_range) records = {0};

    array_each (run, &metadata->spans)
        walk->add_range(walk, HEAP_RANGE_BLOCKS, run->start, run->end);
    table_each (slot, &metadata->records)
        *array_add(&records) = *(struct code_range *)table_value(&metadata->records, slot);
    if (records.count)
        qsort(records.items, records.count, sizeof(*records.items), compare_starts);
    array_each (range, &records)
        walk->add_range(walk, HEAP_RANGE_METADATA, range->start, range->end);
    for (size_t first = 0, end; first < records.count; first = end) {
        struct code_range hole = hole_around(metadata, walk->image, records.items[first].start);

        for (end = first + 1; end < records.count && records.items[end].start < hole.end;)
            end++;
        report_chunks(walk, hole, &records.items[first], end - first);
    }
    array_free(&records);
    array_free(&metadata->spans);
    table_free(&metadata->records);
}
