#include "scan/python_types.h"

#include <sys/param.h>

#define MOST_KNOWN_WORDS (1U << 17)
#define LONGEST_NAME 200
/* A class lies in a block of at least this size. */
#define CLASS_BYTES 800

/* In words from the object's start. */
#define LIST_ITEMS 3
#define DICT_KEYS 4
#define WEAK_REFERENT 2

struct known_type {
    struct python_type type; /* first, so that it leads to the rest */
    uint16_t label;
};

struct label_facts {
    uint32_t flags;
    bool is_weak_reference;
};

struct python_types python_types_new(const struct python *python, struct process_image *image,
                                     struct graph *graph)
{
    return (struct python_types){python, scanned_memory_of(image), graph,
                                 TABLE_OF(struct known_type), TABLE_OF(struct label_facts)};
}

void python_types_free(struct python_types *types)
{
    table_free(&types->known);
    table_free(&types->by_label);
}

/* Spares a read for nearly all the words that are no type. */
static bool may_be_type(const struct python_types *types, uint64_t address)
{
    const struct block_list *blocks = &types->graph->blocks;
    uint32_t block = block_list_find(blocks, address);

    if (block == NO_BLOCK)
        return image_file_at(types->reader.image, address);
    return block_size(blocks, block) >= CLASS_BYTES &&
           address - block_start(blocks, block) <= layout_offset(LAYOUT_MANAGED);
}

static const struct python_type *find_type(void *context, uint64_t address)
{
    struct python_types *types = context;
    const struct runtime_memory *memory = &types->reader.memory;
    struct known_type *known = table_find(&types->known, address);
    char name[LONGEST_NAME];

    if (known || types->known.count >= MOST_KNOWN_WORDS || !may_be_type(types, address))
        return known ? &known->type : NULL;
    known = table_put(&types->known, address);
    known->type = python_type_read(types->python, memory, address);
    if (!known->type.layout || !python_type_name(memory, &known->type, name, sizeof(name)))
        return &known->type;
    known->label = label_list_add(&types->graph->labels, "%s", name);
    types->graph->labels.layouts.items[known->label] = known->type.layout;
    *(struct label_facts *)table_put(&types->by_label, known->label) = (struct label_facts){
        known->type.flags, python_type_is_weak_reference(types->python, memory, known->type)};
    return &known->type;
}

void python_types_label(struct python_types *types, uint32_t block, const uint64_t *words,
                        size_t size)
{
    struct graph *graph = types->graph;
    uint64_t header[OBJECT_HEADER_WORDS], block_bytes = block_size(&graph->blocks, block);

    if (size < MIN(block_bytes, sizeof(header))) {
        image_read(types->reader.image, block_start(&graph->blocks, block), header, sizeof(header));
        words = header;
    }

    const struct python_type *type = python_object_in(words, block_bytes, find_type, types);
    if (!type)
        return;
    graph->nodes[block].label = ((const struct known_type *)type)->label;
    graph->nodes[block].flags |= (uint8_t)(type->layout << BLOCK_LAYOUT_SHIFT);
}

/* The cycle collector links all containers to each other, whoever holds them. */
bool python_types_is_weak(const struct python_types *types, uint32_t block, uint64_t offset)
{
    enum object_layout layout = graph_layout(types->graph, block);

    if (layout < LAYOUT_COLLECTED)
        return false;
    if (layout_offset(layout) - offset - 1 < OBJECT_PREFIX_STEP)
        return true;

    const struct label_facts *facts =
        offset == layout_offset(layout) + WEAK_REFERENT * sizeof(uint64_t)
            ? table_find(&types->by_label, types->graph->nodes[block].label)
            : NULL;
    return facts && facts->is_weak_reference;
}

static uint16_t part_label(struct label_list *labels, const char *text)
{
    uint16_t label = label_list_add(labels, "%s", text);

    labels->is_untyped.items[label] = true;
    return label;
}

void python_types_label_parts(struct python_types *types)
{
    struct graph *graph = types->graph;
    uint16_t of_dict = part_label(&graph->labels, "[dict entries]");
    uint16_t of_list = part_label(&graph->labels, "[list items]");

    for (uint32_t block = 0; block < block_count(&graph->blocks); block++) {
        enum object_layout layout = graph_layout(graph, block);
        const struct label_facts *facts =
            layout >= LAYOUT_COLLECTED ? table_find(&types->by_label, graph->nodes[block].label)
                                       : NULL;

        if (!image_proceed_at(types->reader.image, block))
            return;
        if (!facts || !(facts->flags & (TYPE_IS_DICT | TYPE_IS_LIST)))
            continue;

        bool is_dict = facts->flags & TYPE_IS_DICT;
        uint32_t part = graph_field(graph, block,
                                    (unsigned)(layout_offset(layout) / sizeof(uint64_t)) +
                                        (is_dict ? DICT_KEYS : LIST_ITEMS));
        if (part != NO_BLOCK && !graph_layout(graph, part))
            graph->nodes[part].label = is_dict ? of_dict : of_list;
    }
}
