#include "scan/young.h"

#include "scan/sweep.h"
#include "shared/arch/arch.h"

#include <stdlib.h>
#include <sys/param.h>

/* These bound the memory. What lies beyond them is still found alive, but gets no holder. */
#define MOST_STRAYS (1U << 18)
#define MOST_YOUNG (1U << 20)
#define MOST_ROUNDS 4

struct young_edge {
    uint32_t from;
    uint32_t to : 31;
    bool is_to_young : 1;
};

bool young_may_be_at(const struct young_blocks *young, const struct process_image *image,
                     const struct zones *zones, uint64_t address)
{
    if (young->strays.count == MOST_STRAYS || address % sizeof(uint64_t))
        return false;

    const struct zone *zone = zones_find(zones, address);
    if (!zone)
        return !image_file_at(image, address);
    return zone->kind == ZONE_HEAP || zone->kind == ZONE_YOUNG;
}

uint64_t young_bytes_of(const struct block_list *old, uint64_t address, uint64_t size)
{
    uint32_t known = block_list_find(old, address);

    if (known == NO_BLOCK || block_start(old, known) != address)
        return size;
    return size - MIN(size, block_size(old, known));
}

struct young_reader {
    struct young_blocks *young;
    const struct graph *graph;
    uint32_t next; /* young block, as the sweep passes them */
};

static void take_run(void *context, struct block_run run)
{
    struct young_reader *reader = context;
    struct block_list *list = &reader->young->list;

    for (uint64_t at = run.address; at < run_end(run); at += run_stride(run))
        if (block_count(list) < MOST_YOUNG &&
            young_bytes_of(&reader->graph->blocks, at, run.size) == run.size)
            block_list_add(list, at, run.size);
}

static void visit(struct sweep *sweep, const struct piece *piece)
{
    struct young_reader *reader = sweep->context;
    struct young_blocks *young = reader->young;
    const struct block_list *list = &young->list;

    for (size_t i = 0; i < piece->pointers->count; i++) {
        struct pointer pointer = piece->pointers->items[i];
        uint64_t address = piece->address + pointer.offset;

        while (reader->next < block_count(list) && block_end(list, reader->next) <= address)
            reader->next++;
        if (reader->next == block_count(list) || address < block_start(list, reader->next))
            continue;

        uint64_t value = UNTAGGED(piece->words[pointer.offset / sizeof(uint64_t)]);
        uint32_t to = block_list_find(list, value);
        bool is_to_young = to != NO_BLOCK;
        to = is_to_young ? to : pointer.block;
        if (to <= INT32_MAX && (is_to_young || !graph_is_before_object(reader->graph, to, value)))
            *array_add(&young->edges) = (struct young_edge){reader->next, to, is_to_young};
    }
}

void young_read(struct young_blocks *young, const struct graph *graph, struct process_image *image,
                struct walks *walks)
{
    struct young_reader reader = {.young = young, .graph = graph};
    uint64_t page = image->page_size, end = 0;
    struct zones pages = {0};
    struct sweep sweep = {.image = image,
                          .zones = &pages,
                          .targets = &graph->blocks,
                          .keeps_strays = true,
                          .visit = visit,
                          .context = &reader};

    walks_run(walks, image, take_run, &reader);
    block_list_index(&young->list);
    young->is_followed = memory_new(block_count(&young->list), sizeof(bool));
    for (uint32_t i = 0; i < block_count(&young->list); i++) {
        uint64_t start = MAX(end, block_start(&young->list, i) / page * page);

        end = roundup(block_end(&young->list, i), page);
        zones_add(&pages, (struct zone){start, end, .kind = ZONE_HEAP});
    }
    sweep_run(&sweep, 0, UINT64_MAX);
    sweep_free(&sweep);
    array_free(&pages.list);
}

struct young_step {
    uint32_t block;
    uint16_t step; /* above it */
};

/* Of the young blocks on a path, only arrays are steps. The others are mostly like those after. */
static void follow_from(struct young_blocks *young, struct holders *holders, struct young_step at)
{
    ARRAY(struct young_step) waiting = {0};

    for (;; at = waiting.items[--waiting.count]) {
        size_t first = array_count_while(edge, &young->edges, edge->from < at.block);
        size_t after = array_count_while(edge, &young->edges, edge->from <= at.block);
        uint16_t step = holders_step_of_young(holders, at.step, block_size(&young->list, at.block),
                                              after - first);

        for (; first < after; first++) {
            struct young_edge edge = young->edges.items[first];

            if (!edge.is_to_young) {
                holders_hold(holders, edge.to, step);
            } else if (!young->is_followed[edge.to]) {
                young->is_followed[edge.to] = true;
                *array_add(&waiting) = (struct young_step){edge.to, step};
            }
        }
        if (!waiting.count)
            break;
    }
    array_free(&waiting);
}

/* Returns whether it followed any. */
static bool follow_strays(struct young_blocks *young, struct holders *holders, enum root_rank rank)
{
    size_t before = young->strays.count, kept = 0;

    array_each (stray, &young->strays) {
        const struct graph_node *from =
            stray->block == NO_BLOCK ? NULL : &holders->graph->nodes[stray->block];

        if (from ? !(from->flags & BLOCK_HELD) : holders->steps.items[stray->root].rank > rank) {
            young->strays.items[kept++] = *stray;
            continue;
        }

        uint32_t block = block_list_find(&young->list, stray->value);
        if (block == NO_BLOCK || young->is_followed[block])
            continue;
        young->is_followed[block] = true;
        follow_from(young, holders, (struct young_step){block, from ? from->step : stray->root});
    }
    young->strays.count = kept;
    return kept < before;
}

void young_follow(struct young_blocks *young, struct holders *holders, enum root_rank rank)
{
    for (unsigned round = 0; young->is_followed && round < MOST_ROUNDS; round++)
        if (!follow_strays(young, holders, rank))
            break;
}

void young_free(struct young_blocks *young)
{
    array_free(&young->strays);
    block_list_free(&young->list);
    array_free(&young->edges);
    free(young->is_followed);
    young->is_followed = NULL;
}
