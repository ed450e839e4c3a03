#include "scan/python_contents.h"

#include "model/catalog.h"
#include "runtime/python/containers.h"

#include <sys/param.h>

/* Smaller contents that move leave their pointers behind. */
#define LEAST_UNMAPPED_BYTES 4096
#define WORDS_AT_ONCE 4096
/* Bounds what is read again, whatever the containers say of their sizes. */
#define WORDS_PER_BLOCK 8ULL

struct contents_reader {
    struct python_types *types;
    struct python_contents_index index;
    uint64_t words_left;
};

/* `known` is the block that the container pointed to, or NO_BLOCK. */
static void read_if_moved(struct contents_reader *reader, uint32_t container, uint32_t known,
                          uint16_t label)
{
    struct scanned_memory_reader fresh = scanned_memory_of(reader->types->reader.image);
    const struct runtime_memory *memory = &fresh.memory;
    const struct graph *graph = reader->types->graph;
    uint64_t object =
        block_start(&graph->blocks, container) + layout_offset(graph_layout(graph, container));
    struct python_contents contents = python_contents_of(
        reader->types->python, memory, object, python_types_flags(reader->types, container));
    uint64_t left = MIN(MIN(contents.count, UINT32_MAX) * contents.words, reader->words_left);
    struct moved_contents moved = {.first = reader->index.members.count, .label = label};
    uint64_t words[WORDS_AT_ONCE];

    if (known != NO_BLOCK && contents.block == block_start(&graph->blocks, known))
        return;
    for (uint64_t at = contents.first, count;
         (count = MIN(left, WORDS_AT_ONCE)) &&
         memory->read(memory, at, words, count * sizeof(*words));
         at += sizeof(words), left -= count, reader->words_left -= count) {
        for (size_t i = 0; i < count; i++) {
            uint32_t member = block_list_find(&graph->blocks, words[i]);

            if (member != NO_BLOCK)
                *array_add(&reader->index.members) = member;
        }
    }
    moved.end = reader->index.members.count;
    if (moved.end > moved.first)
        *(struct moved_contents *)table_put(&reader->index.moved, container) = moved;
}

struct python_contents_index python_contents_read(struct python_types *types,
                                                  const struct young_blocks *young)
{
    struct graph *graph = types->graph;
    struct contents_reader reader = {types,
                                     {.moved = TABLE_OF(struct moved_contents)},
                                     WORDS_PER_BLOCK * block_count(&graph->blocks)};
    uint16_t of_dict = label_list_add(&graph->labels, DICT_ENTRIES_FRAME);
    uint16_t of_list = label_list_add(&graph->labels, LIST_ITEMS_FRAME);
    struct table straying = TABLE_OF(bool);

    array_each (stray, &young->strays)
        table_put(&straying, stray->block);
    for (uint32_t block = 0;
         block < block_count(&graph->blocks) && image_proceed_at(types->reader.image, block);
         block++) {
        uint32_t flags = python_types_flags(types, block);

        if (!(flags & (TYPE_IS_DICT | TYPE_IS_LIST)))
            continue;

        uint16_t label = flags & TYPE_IS_DICT ? of_dict : of_list;
        uint32_t contents =
            graph_field(graph, block,
                        (unsigned)(layout_offset(graph_layout(graph, block)) / sizeof(uint64_t)) +
                            python_contents_field(flags));
        if (contents != NO_BLOCK && !graph_layout(graph, contents))
            graph->nodes[contents].label = label;
        if (contents == NO_BLOCK ? table_find(&straying, block) != NULL
                                 : block_size(&graph->blocks, contents) >= LEAST_UNMAPPED_BYTES)
            read_if_moved(&reader, block, contents, label);
    }
    table_free(&straying);
    return reader.index;
}

void python_contents_free(struct python_contents_index *index)
{
    table_free(&index->moved);
    array_free(&index->members);
}
