#include "scan/census.h"

#include "base/units.h"
#include "process/live_image.h"
#include "process/proc.h"
#include "runtime/hotspot/regions.h"
#include "scan/layout.h"
#include "scan/residency.h"

#include <string.h>
#include <sys/param.h>

struct label_total {
    struct block_total total;
    uint64_t resident;
    uint64_t size; /* of its latest block; a label stands for nearly one size */
};

struct census {
    struct graph *graph;
    uint64_t most_blocks;
    bool lists_blocks;
    struct residency residency;
    ARRAY(struct label_total) by_label;
    struct scan_summary *summary;
    uint64_t resident_headers;
};

static void list_blocks(struct census *census, struct block_run run)
{
    census->lists_blocks = census->summary->in_use.blocks <= census->most_blocks;
    for (uint64_t i = 0; census->lists_blocks && i < run.count; i++)
        census->lists_blocks =
            block_list_add(&census->graph->blocks, run.address + i * run_stride(run), run.size);
    if (!census->lists_blocks)
        block_list_free(&census->graph->blocks);
}

static void take_run(void *context, struct block_run run)
{
    struct census *census = context;
    struct scan_summary *summary = census->summary;
    uint16_t label = label_list_of_size(&census->graph->labels, run.size);
    uint64_t bytes = run.size * run.count, headers = (uint64_t)run.header * run.count;
    uint64_t start = run.address - run.header;

    /* The padding before a block with a large alignment is mostly untouched. */
    if (run.count == 1 && run.header > census->residency.image->page_size) {
        census->resident_headers += residency_count(&census->residency, start, run.address);
        start = run.address;
    }

    uint64_t resident = residency_count(&census->residency, start, run_end(run));
    uint64_t resident_headers = start < run.address ? MIN(resident, headers) : 0;

    while (census->by_label.count <= label)
        array_add(&census->by_label);

    struct label_total *sum = &census->by_label.items[label];
    sum->size = run.size;
    sum->total.blocks += run.count;
    sum->total.bytes += bytes;
    sum->resident += resident - resident_headers;
    census->resident_headers += resident_headers;
    summary->in_use.blocks += run.count;
    summary->in_use.bytes += bytes;
    summary->header_bytes += headers;
    if (census->lists_blocks)
        list_blocks(census, run);
}

/* The kernel's totals are of one moment, and the parts of many. The difference goes to the part
 * that is least well known, so that they add up. */
static void fit_parts(struct scan_summary *summary)
{
    static const enum memory_part order[] = {PART_IN_USE,     PART_METADATA,  PART_STACKS,
                                             PART_CODE_CACHE, PART_METASPACE, PART_JAVA_HEAP,
                                             PART_UNREAD,     PART_FREE};
    const struct memory_use *memory = &summary->memory;
    uint64_t anonymous = MIN(memory->anonymous, memory->rss), left = anonymous + memory->swapped;

    for (size_t i = 0; i < COUNT_OF(order); i++) {
        summary->parts[order[i]] = MIN(summary->parts[order[i]], left);
        left -= summary->parts[order[i]];
    }
    summary->parts[PART_MAPPINGS] = left;
    summary->parts[PART_FILES] = memory->rss - anonymous;
}

static void measure_parts(struct census *census, struct process_image *image, struct walks *walks)
{
    struct scan_summary *summary = census->summary;
    uint64_t *parts = summary->parts;
    struct scan_layout layout = {0};
    struct process_status status;

    image_refresh(image);
    scan_layout_build(&layout, image, walks, NULL);
    census->residency = (struct residency){.image = image};
    array_each (zone, &layout.zones.list)
        if (zone_part(zone) != PART_MAPPINGS)
            parts[zone_part(zone)] += residency_count(&census->residency, zone->start, zone->end);
    if (!image_has_ended(image) && !proc_status(image->thread, &status) && status.memory.rss) {
        uint64_t before = summary->memory.anonymous + summary->memory.swapped;
        uint64_t after = status.memory.anonymous + status.memory.swapped;

        summary->census_gain = after - MIN(before, after);
        summary->memory = status.memory;
        summary->threads = status.threads;
    }
    parts[PART_FREE] -= MIN(parts[PART_FREE], parts[PART_IN_USE] + census->resident_headers);
    parts[PART_METADATA] += census->resident_headers;
    summary->stacks = layout.stacks;
    scan_layout_free(&layout);
}

static void describe_walks(const struct walks *walks, struct scan_summary *summary)
{
    const struct walk_result *freest = NULL;
    char *names = summary->allocator;

    array_each (result, &walks->results) {
        size_t length = strlen(names);

        if (*result->walk.gap)
            scan_add_note(summary, SCAN_NOTE_GAP, "%s", result->walk.gap);
        if (!result->walk.is_found)
            continue;
        snprintf(names + length, sizeof(summary->allocator) - length, "%s%s", length ? ", " : "",
                 result->walk.title);
        if (!freest || result->free_bytes > freest->free_bytes)
            freest = result;
    }
    if (freest && *freest->walk.free_meaning)
        scan_add_note(summary, SCAN_NOTE_FREE, "%s", freest->walk.free_meaning);
    if (summary->parts[PART_UNREAD])
        scan_add_note(summary, SCAN_NOTE_GAP,
                      "%s of the heap could not be accounted for, and may hold more blocks",
                      words_bytes((double)summary->parts[PART_UNREAD]).text);
}

/* Part of a walk would pass for a small heap beside large mappings. */
static void forget_blocks(struct census *census)
{
    struct scan_summary *summary = census->summary;

    memset(summary->parts, 0, sizeof(summary->parts));
    summary->in_use = (struct block_total){0};
    summary->header_bytes = summary->census_gain = 0;
    census->by_label.count = 0;
}

/* A search for mapped blocks would read each page of the Java heap by itself, and take the time of
 * many scans and windows. */
static void note_reserved(struct process_image *image)
{
    struct jvm_regions regions = {0};

    jvm_regions_of_image(image, &regions);
    image->reserved.count = 0;
    array_each (region, &regions.list)
        *array_add(&image->reserved) = (struct address_range){region->start, region->end};
    array_free(&regions.list);
}

bool census_take(struct process_image *image, struct walks *walks, struct graph *graph,
                 uint64_t most_blocks, struct scan_sums *sums, struct scan_summary *summary)
{
    struct census census = {.graph = graph,
                            .most_blocks = most_blocks,
                            .lists_blocks = most_blocks > 0,
                            .residency.image = image,
                            .summary = summary};

    note_reserved(image);
    walks_run(walks, image, take_run, &census);
    array_each (sum, &census.by_label)
        summary->parts[PART_IN_USE] += sum->resident;
    measure_parts(&census, image, walks);
    if (image_has_ended(image)) {
        forget_blocks(&census);
    } else {
        summary->depth = walks_found_a_heap(walks) ? SCAN_CENSUS : SCAN_PROC;
        describe_walks(walks, summary);
    }
    fit_parts(summary);
    for (uint32_t label = 0; label < census.by_label.count; label++) {
        const struct label_total *sum = &census.by_label.items[label];

        if (sum->total.blocks)
            scan_sums_add(sums, &(struct scan_sum){.label = label,
                                                   .total = sum->total,
                                                   .resident = sum->resident,
                                                   .smallest = sum->size,
                                                   .largest = sum->size + sum->size / 100});
    }
    array_free(&census.by_label);
    return census.lists_blocks;
}
