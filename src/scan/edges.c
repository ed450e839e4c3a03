#include "scan/edges.h"

#include "scan/sweep.h"
#include "shared/arch/arch.h"

#include <sys/param.h>

/* A heap of pointers to strings has a great many words that are no vtable. */
#define MOST_KNOWN_WORDS (1U << 18)

struct edge_reader {
    struct heap_reading *reading;
    uint32_t block;     /* the first that ends after what has been read */
    uint32_t begun;     /* how many have their first edge */
    struct table types; /* a first word to its label, or to 0 */
    struct python_types python;
    uint64_t files_start;
    uint64_t files_end;
};

static uint16_t type_of(struct edge_reader *reader, uint64_t word)
{
    struct heap_reading *reading = reader->reading;

    if (word < reader->files_start || word >= reader->files_end || word % sizeof(word) ||
        !image_file_at(reading->image, word))
        return 0;

    const uint16_t *known = table_find(&reader->types, word);
    if (known || reader->types.count >= MOST_KNOWN_WORDS)
        return known ? *known : 0;

    const char *name = scan_names_type(reading->roots.names, reading->image, word);
    return *(uint16_t *)table_put(&reader->types, word) =
               name ? label_list_add(&reading->graph.labels, "%s", name) : 0;
}

static void read_types(struct edge_reader *reader, const struct piece *piece)
{
    struct graph *graph = &reader->reading->graph;

    for (uint32_t block = block_list_from(&graph->blocks, piece->address);
         block < block_count(&graph->blocks); block++) {
        uint64_t start = block_start(&graph->blocks, block);

        if (start >= piece->address + piece->size)
            break;
        if (start < piece->address)
            continue;

        const uint64_t *words = piece->words + (start - piece->address) / sizeof(uint64_t);
        if (reader->reading->python.minor)
            python_types_label(&reader->python, block, words, piece->address + piece->size - start);
        if (!graph->nodes[block].label)
            graph->nodes[block].label = type_of(reader, *words);
    }
}

static void begin_blocks(struct edge_reader *reader, uint32_t last)
{
    struct graph *graph = &reader->reading->graph;

    while (reader->begun <= last)
        graph->nodes[reader->begun++].first_edge = (uint32_t)graph->edges.count;
}

/* Whether the word is one of the two links of a chunk that glibc has freed since the walk. Such a
 * chunk has its size at both ends, and the header of the next says that it is free. */
static bool is_in_free_chunk(const struct piece *piece, uint32_t offset)
{
    size_t first = offset / 16 * 2, count = piece->size / sizeof(uint64_t);
    uint64_t size = first ? piece->words[first - 1] & ~7ULL : 0;
    uint64_t next = first - 2 + size / sizeof(uint64_t);

    return size >= 32 && next + 1 < count && piece->words[next] == size &&
           !(piece->words[next + 1] & 1);
}

static void add_edge(struct edge_reader *reader, uint64_t offset, uint32_t target, bool is_weak)
{
    struct graph *graph = &reader->reading->graph;
    struct graph_node *node = &graph->nodes[reader->block];
    __typeof__(&graph->edges) edges = &graph->edges;

    begin_blocks(reader, reader->block);

    size_t count = edges->count - node->first_edge;
    /* A Python object that refers to itself is a cycle. */
    if (target == reader->block && graph_layout(graph, target) < LAYOUT_COLLECTED)
        return;
    if (offset < SHAPE_WORDS * sizeof(uint64_t) && offset % sizeof(uint64_t) == 0 &&
        count == (size_t)__builtin_popcount(node->shape))
        node->shape |= (uint16_t)(1U << offset / sizeof(uint64_t));
    else if (count && edges->items[edges->count - 1] == target)
        return;
    if (is_weak)
        graph_weaken_next_edge(graph, reader->block);
    if (edges->count == UINT32_MAX)
        reader->reading->image->is_stopped = true;
    else if (edges->count < edges->capacity)
        edges->items[edges->count++] = target;
    else
        *array_add(edges) = target;
}

static void take_edge(struct edge_reader *reader, const struct piece *piece, struct pointer pointer,
                      bool is_likely_stale)
{
    const struct block_list *blocks = &reader->reading->graph.blocks;
    uint64_t offset = piece->address + pointer.offset - block_start(blocks, reader->block);
    bool is_weak = block_may_be_free_link(blocks, pointer.block,
                                          piece->words[pointer.offset / sizeof(uint64_t)]);

    if (!is_weak || !is_in_free_chunk(piece, pointer.offset))
        add_edge(reader, offset, pointer.block, is_weak || is_likely_stale);
}

/* `zone` is NULL for a pointer in a block. */
static void take_stray(struct edge_reader *reader, uint64_t value, const struct zone *zone,
                       uint64_t address)
{
    struct heap_reading *reading = reader->reading;

    if (young_may_be_at(&reading->young, reading->image, &reading->layout.zones, value))
        *array_add(&reading->young.strays) =
            zone ? (struct stray_pointer){value, NO_BLOCK, roots_at(&reading->roots, zone, address)}
                 : (struct stray_pointer){value, reader->block, 0};
}

static void visit(struct sweep *sweep, const struct piece *piece)
{
    struct edge_reader *reader = sweep->context;
    struct heap_reading *reading = reader->reading;
    const struct block_list *blocks = &reading->graph.blocks;

    read_types(reader, piece);
    for (size_t i = 0; i < piece->pointers->count; i++) {
        struct pointer pointer = piece->pointers->items[i];
        uint64_t address = piece->address + pointer.offset;

        while (reader->block < block_count(blocks) && block_end(blocks, reader->block) <= address)
            reader->block++;

        bool is_in_block =
            reader->block < block_count(blocks) && block_start(blocks, reader->block) <= address;
        const struct zone *zone = is_in_block ? NULL : sweep_zone_at(sweep, address);
        if (!is_in_block && !(zone && zone_is_root(zone)))
            continue;

        enum python_word word =
            is_in_block ? python_types_word(&reader->python, reader->block,
                                            address - block_start(blocks, reader->block))
                        : WORD_HOLDS;
        if (word == WORD_HOLDS_NOTHING || (word == WORD_LIKELY_STALE && pointer.block == NO_BLOCK))
            continue;
        if (pointer.block == NO_BLOCK)
            take_stray(reader, UNTAGGED(piece->words[pointer.offset / sizeof(uint64_t)]), zone,
                       address);
        else if (is_in_block)
            take_edge(reader, piece, pointer, word == WORD_LIKELY_STALE);
        else
            holders_offer(&reading->holders, pointer.block,
                          roots_at(&reading->roots, zone, address));
    }
}

static void offer_threads(struct heap_reading *reading)
{
    array_each (thread, &reading->image->threads) {
        uint64_t words[THREAD_WORDS];

        image_thread_words(thread, words);
        for (size_t i = 0; i < THREAD_WORDS; i++) {
            uint32_t block = block_list_find(&reading->graph.blocks, words[i]);

            if (block != NO_BLOCK)
                holders_offer(&reading->holders, block, roots_of_thread(&reading->roots, thread));
        }
    }
}

void edges_read(struct heap_reading *reading)
{
    struct graph *graph = &reading->graph;
    const struct process_image *image = reading->image;
    struct edge_reader reader = {.reading = reading,
                                 .types = TABLE_OF(uint16_t),
                                 .python =
                                     python_types_new(&reading->python, reading->image, graph)};
    struct sweep sweep = {.image = reading->image,
                          .zones = &reading->layout.zones,
                          .targets = &graph->blocks,
                          .keeps_strays = true,
                          .visit = visit,
                          .context = &reader};

    if (image->files.count) {
        reader.files_start = image->files.items[0].start;
        reader.files_end = image->files.items[image->files.count - 1].end;
    }
    offer_threads(reading);
    sweep_run(&sweep, 0, UINT64_MAX);
    begin_blocks(&reader, block_count(&graph->blocks));
    if (reading->python.minor)
        reading->contents = python_contents_read(&reader.python, &reading->young);
    for (uint32_t block = 0; block < block_count(&graph->blocks); block++)
        if (!graph->nodes[block].label)
            graph->nodes[block].label =
                label_list_of_size(&graph->labels, block_size(&graph->blocks, block));
    reading->swapped_bytes = sweep.swapped_bytes;
    reading->shared_bytes = sweep.shared_bytes;
    reading->refused_bytes = sweep.refused_bytes;
    sweep_free(&sweep);
    table_free(&reader.types);
    python_types_free(&reader.python);
}
