#include "scan/revival.h"

#include "shared/arch/arch.h"

#include <stdlib.h>
#include <sys/param.h>

#define BUSY_PIECE_BYTES (64U << 10)
/* A read misses a moving pointer less than half of the time. */
#define QUIET_ROUNDS 16
#define MOST_YOUNG_PIECES 4096
/* Stale links point to fewer blocks than this, and the links of an intrusive list to more. */
#define USUAL_ONE_IN 8
/* The busy pieces are few enough to be read this many times within the limit of bytes. */
#define LEAST_ROUNDS 4
#define TAGGED_REACH 8
#define HASH_FACTOR 0x9e3779b97f4a7c15ULL

static void revive(struct revival *revival, uint32_t block)
{
    revival->revived += graph_spread(&revival->reading->graph, block, BLOCK_ALIVE, 0) > 0;
}

static size_t stale_from(const struct revival *revival, uint64_t address)
{
    return array_count_while(stale, &revival->stale, stale->address < address);
}

/* A gap can have a great many stale pointers, and as many pointers into it. So each is met once. */
static void revive_rest_of_gap(struct revival *revival, uint64_t start, uint64_t end)
{
    for (size_t i = stale_from(revival, start); i < revival->stale.count; i++) {
        struct stale_pointer *stale = &revival->stale.items[i];

        if (stale->address >= end || stale->list_number == revival->list_number)
            break;
        stale->list_number = revival->list_number;
        revive(revival, stale->block);
    }
}

static void add_candidate(struct revival *revival, uint32_t block, uint64_t start, uint64_t end,
                          uint32_t hash)
{
    block_list_add(&revival->list, start, end - start);
    *array_add(&revival->blocks) = block;
    *array_add(&revival->hashes) = hash;
}

/* Lists the gap before a block, up to its last stale pointer to a block that still seems lost. */
static void add_gap(struct revival *revival, size_t *next_stale, uint32_t after)
{
    const struct graph *graph = &revival->reading->graph;
    uint64_t limit =
        after < block_count(&graph->blocks) ? block_start(&graph->blocks, after) : ADDRESS_MASK;
    uint64_t start = 0, end = 0;

    for (; *next_stale < revival->stale.count && revival->stale.items[*next_stale].address < limit;
         ++*next_stale) {
        const struct stale_pointer *stale = &revival->stale.items[*next_stale];
        const struct maps_entry *mapping =
            image_mapping_at(revival->reading->image, stale->address);

        if (!mapping || (graph->nodes[stale->block].flags & BLOCK_ALIVE))
            continue;
        if (end && mapping->start >= end) {
            add_candidate(revival, NO_BLOCK, start, end, 0);
            end = 0;
        }
        if (!end)
            start = MAX(mapping->start, after ? block_end(&graph->blocks, after - 1) : 0);
        end = stale->address + 1;
    }
    if (end)
        add_candidate(revival, NO_BLOCK, start, end, 0);
}

static void list_candidates(struct revival *revival)
{
    const struct graph *graph = &revival->reading->graph;
    __typeof__(revival->blocks) before = revival->blocks;
    __typeof__(revival->hashes) hashes = revival->hashes;
    size_t next_stale = 0, next_before = 0;

    block_list_free(&revival->list);
    revival->list_number++;
    revival->blocks = (__typeof__(before)){0};
    revival->hashes = (__typeof__(hashes)){0};
    for (uint32_t block = 0; block <= block_count(&graph->blocks); block++) {
        if (!image_proceed_at(revival->reading->image, block)) {
            block_list_free(&revival->list);
            array_free(&revival->blocks);
            break;
        }
        if (next_stale < revival->stale.count)
            add_gap(revival, &next_stale, block);
        if (block == block_count(&graph->blocks) || (graph->nodes[block].flags & BLOCK_HELD))
            continue;
        while (next_before < before.count && before.items[next_before] != block)
            next_before++;
        add_candidate(revival, block, block_start(&graph->blocks, block),
                      block_end(&graph->blocks, block),
                      next_before < before.count ? hashes.items[next_before] : 0);
    }
    block_list_index(&revival->list);
    array_free(&before);
    array_free(&hashes);
}

/* A sum, to which zeroes add nothing, so it does not depend on the pieces or on absent pages. */
static void hash_candidates(struct revival *revival, const struct piece *piece)
{
    const struct block_list *list = &revival->list;
    uint64_t limit = piece->address + piece->size;

    for (uint32_t i = block_list_from(list, piece->address);
         i < block_count(list) && block_start(list, i) < limit; i++) {
        uint64_t end = MIN(block_end(list, i), limit);

        if (revival->blocks.items[i] == NO_BLOCK)
            continue;

        /* The cycle collector changes its links in a lost object too. */
        uint64_t start =
            block_start(list, i) +
            layout_offset(graph_layout(&revival->reading->graph, revival->blocks.items[i]));
        for (uint64_t at = MAX(start, piece->address); at + 8 <= end; at += 8) {
            uint64_t word = piece->words[(at - piece->address) / 8];

            revival->hashes.items[i] +=
                (uint32_t)((word ^ word >> 32) * (HASH_FACTOR * (at | 1)) >> 32);
        }
    }
}

static void take_stale(struct revival *revival, const struct zone *zone, uint64_t address,
                       uint64_t value, uint32_t block)
{
    const struct block_list *blocks = &revival->reading->graph.blocks;

    /* glibc's free lists point to a free chunk's header, which is the last word of the block
     * before. The frames below a stack pointer have such words too. */
    if (zone->kind != ZONE_HEAP ||
        (value != block_start(blocks, block) && value + 8 >= block_end(blocks, block)))
        return;
    if (!revival->passes) {
        *array_add(&revival->stale) = (struct stale_pointer){address, block, 0};
        return;
    }

    size_t known = stale_from(revival, address);
    if (known == revival->stale.count || revival->stale.items[known].address != address ||
        revival->stale.items[known].block != block)
        revive(revival, block);
}

static void take_pointer(struct revival *revival, uint64_t address, uint64_t value,
                         uint32_t candidate)
{
    struct heap_reading *reading = revival->reading;
    const struct graph *graph = &reading->graph;
    uint32_t block = revival->blocks.items[candidate];

    if (block != NO_BLOCK &&
        ((graph->nodes[block].flags & BLOCK_HELD) || graph_is_before_object(graph, block, value)))
        return;

    uint32_t from = block_list_find(&graph->blocks, address);
    const struct zone *zone = sweep_zone_at(&revival->sweep, address);
    if (from == NO_BLOCK ? !zone : !(graph->nodes[from].flags & BLOCK_ALIVE))
        return;
    if (from == NO_BLOCK && !zone_is_root(zone)) {
        if (block != NO_BLOCK)
            take_stale(revival, zone, address, value, block);
    } else if (block == NO_BLOCK) {
        /* What is alive points into a gap, so a block may have begun there since the walk. */
        revive_rest_of_gap(revival, value, block_end(&revival->list, candidate));
    } else if (from != NO_BLOCK && block_may_be_free_link(&graph->blocks, block, value) &&
               !revival->is_held_by_its_end[graph->nodes[block].label]) {
        /* A neighbour of each lost block is freed sooner or later, so these never stop coming. */
        graph_spread(&reading->graph, block, BLOCK_DOUBTFUL, BLOCK_HELD);
    } else if (from != NO_BLOCK && !(graph->nodes[from].flags & BLOCK_HELD)) {
        revive(revival, block);
    } else {
        revival->revived += !(graph->nodes[block].flags & BLOCK_ALIVE);
        holders_hold(&reading->holders, block,
                     from == NO_BLOCK ? roots_at(&reading->roots, zone, address)
                                      : graph->nodes[from].step);
    }
}

static void visit(struct sweep *sweep, const struct piece *piece)
{
    struct revival *revival = sweep->context;

    if (revival->is_whole_pass)
        hash_candidates(revival, piece);
    for (size_t i = 0; i < piece->pointers->count; i++) {
        struct pointer pointer = piece->pointers->items[i];
        uint64_t address = piece->address + pointer.offset;
        uint64_t value = pointer.offset % 8 ? block_start(&revival->list, pointer.block)
                                            : piece->words[pointer.offset / 8] & ADDRESS_MASK;
        size_t before = revival->revived;

        take_pointer(revival, address, value, pointer.block);
        /* Random numbers pass for tagged pointers at a steady rate, which would never let the
         * passes end. They keep their block, but only a true one is likely to point to its start.
         */
        if (pointer.offset % 8 == 0 && UNTAGGED(piece->words[pointer.offset / 8]) != value &&
            value - block_start(&revival->list, pointer.block) >= TAGGED_REACH)
            revival->revived = before;
        if (revival->revived != before && revival->is_whole_pass)
            ++*(uint64_t *)table_put(&revival->busy, address / BUSY_PIECE_BYTES);
    }
}

static bool *find_labels_held_by_their_ends(const struct graph *graph)
{
    size_t count = graph->labels.texts.count;
    int64_t *balances = memory_new(count, sizeof(*balances));
    bool *answers = memory_new(count, sizeof(*answers));

    for (uint32_t block = 0; block < block_count(&graph->blocks); block++) {
        balances[graph->nodes[block].label]--;
        if (graph->nodes[block].flags & BLOCK_HAS_WEAK_EDGE)
            graph_each_edge (edge, graph, block)
                if (graph_edge_is_weak(graph, edge))
                    balances[graph->nodes[*edge].label] += USUAL_ONE_IN;
    }
    for (size_t label = 0; label < count; label++)
        answers[label] = balances[label] > 0;
    free(balances);
    return answers;
}

void revival_init(struct revival *revival, struct heap_reading *reading)
{
    *revival = (struct revival){.reading = reading,
                                .sweep = {.image = reading->image,
                                          .zones = &reading->layout.zones,
                                          .targets = &revival->list,
                                          .visit = visit,
                                          .context = revival},
                                .busy = TABLE_OF(uint64_t)};
    revival->is_held_by_its_end = find_labels_held_by_their_ends(&reading->graph);
}

void revival_pass(struct revival *revival)
{
    struct heap_reading *reading = revival->reading;

    list_candidates(revival);

    uint32_t *earlier =
        memory_copy(revival->hashes.items, revival->hashes.count * sizeof(*earlier));
    array_each (hash, &revival->hashes)
        *hash = 0;
    revival->is_whole_pass = true;
    revival->sweep.swapped_bytes = 0;
    sweep_run(&revival->sweep, 0, UINT64_MAX);
    reading->swapped_bytes = MAX(reading->swapped_bytes, revival->sweep.swapped_bytes);
    for (size_t i = 0; revival->passes && i < revival->blocks.count; i++)
        if (revival->hashes.items[i] != earlier[i])
            revive(revival, revival->blocks.items[i]);
    free(earlier);
    revival->passes++;
}

static uint64_t revivals_in(const struct revival *revival, size_t slot)
{
    return *(const uint64_t *)table_value(&revival->busy, slot);
}

/* How many revivals a piece needs in order to be among the busiest that many. */
static uint64_t least_revivals(const struct revival *revival, uint64_t most_pieces)
{
    for (uint64_t least = 1; least < BUSY_PIECE_BYTES; least *= 2) {
        uint64_t pieces = 0;

        table_each (slot, &revival->busy)
            pieces += revivals_in(revival, slot) >= least;
        if (pieces <= most_pieces)
            return least;
    }
    return BUSY_PIECE_BYTES;
}

void revival_watch_busy(struct revival *revival, uint64_t most_bytes)
{
    const struct process_image *image = revival->reading->image;
    uint64_t first_byte = image->bytes_read;
    uint64_t least = least_revivals(revival, most_bytes / LEAST_ROUNDS / BUSY_PIECE_BYTES);

    if (!revival->busy.count)
        return;
    list_candidates(revival);
    revival->is_whole_pass = false;
    for (unsigned quiet = 0; quiet < QUIET_ROUNDS && image->bytes_read - first_byte < most_bytes;) {
        size_t before = revival->revived;

        table_each (slot, &revival->busy) {
            uint64_t start = table_key(&revival->busy, slot) * BUSY_PIECE_BYTES;

            if (revivals_in(revival, slot) >= least)
                sweep_run(&revival->sweep, start, start + BUSY_PIECE_BYTES);
        }
        quiet = revival->revived == before ? quiet + 1 : 0;
    }
}

struct second_walk {
    struct revival *revival;
    uint32_t next;
    size_t next_stale;
    uint64_t end; /* of the latest run */
};

/* An array that is replaced all the time can be gone from each place before a pass gets there. */
static void watch_if_young(struct revival *revival, struct block_run run)
{
    if (!young_bytes_of(&revival->reading->graph.blocks, run.address, run.size))
        return;
    for (uint64_t piece = run.address / BUSY_PIECE_BYTES;
         piece * BUSY_PIECE_BYTES < run_end(run) && revival->busy.count < MOST_YOUNG_PIECES;
         piece++)
        *(uint64_t *)table_put(&revival->busy, piece) = UINT32_MAX;
}

static void take_run(void *context, struct block_run run)
{
    struct second_walk *walk = context;
    struct revival *revival = walk->revival;
    const struct block_list *list = &revival->list;

    if (run.address < walk->end)
        walk->next = walk->next_stale = 0;
    walk->end = run_end(run);
    if (run.size >= BUSY_PIECE_BYTES)
        watch_if_young(revival, run);
    for (; walk->next < block_count(list) && block_start(list, walk->next) < walk->end;
         walk->next++) {
        uint64_t start = block_start(list, walk->next);

        if (revival->blocks.items[walk->next] != NO_BLOCK && start >= run.address &&
            (start - run.address) % run_stride(run) == 0 &&
            block_size(list, walk->next) == run.size)
            revival->reading->graph.nodes[revival->blocks.items[walk->next]].flags |= BLOCK_SEEN;
    }
    for (; walk->next_stale < revival->stale.count &&
           revival->stale.items[walk->next_stale].address < walk->end;
         walk->next_stale++)
        if (revival->stale.items[walk->next_stale].address >= run.address)
            revive(revival, revival->stale.items[walk->next_stale].block);
}

void revival_walk(struct revival *revival)
{
    struct heap_reading *reading = revival->reading;
    struct graph_node *nodes = reading->graph.nodes;

    walks_run(reading->walks, reading->image, take_run, &(struct second_walk){.revival = revival});
    array_each (block, &revival->blocks) {
        if (*block == NO_BLOCK)
            continue;
        if (!(nodes[*block].flags & BLOCK_SEEN))
            revive(revival, *block);
        nodes[*block].flags &= (uint8_t)~BLOCK_SEEN;
    }
}

void revival_free(struct revival *revival)
{
    sweep_free(&revival->sweep);
    block_list_free(&revival->list);
    array_free(&revival->blocks);
    array_free(&revival->hashes);
    array_free(&revival->stale);
    table_free(&revival->busy);
    free(revival->is_held_by_its_end);
}
