#include "scan/python_types.h"

#include <sys/param.h>

#define MOST_KNOWN_WORDS (1U << 17)
#define LONGEST_NAME 200
/* A class lies in a block of at least this size. */
#define CLASS_BYTES 800

/* In words from the object's start. */
#define WEAK_REFERENT 2

struct known_type {
    struct python_type type; /* first, so that it leads to the rest */
    uint16_t label;
};

struct label_facts {
    uint64_t basic_size;
    uint32_t flags;
    bool has_one_size;
    bool is_weak_reference;
};

struct python_types python_types_new(const struct python *python, struct process_image *image,
                                     struct graph *graph)
{
    return (struct python_types){
        python, python->minor ? scanned_memory_cached(image) : scanned_memory_of(image), graph,
        TABLE_OF(struct known_type), TABLE_OF(struct label_facts)};
}

void python_types_free(struct python_types *types)
{
    read_cache_close(&types->reader.cache);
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
    *(struct label_facts *)table_put(&types->by_label, known->label) =
        (struct label_facts){known->type.basic_size, known->type.flags, known->type.has_one_size,
                             python_type_is_weak_reference(types->python, memory, known->type)};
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

/* The cycle collector links all containers to each other, whoever holds them. An object that it
 * does not know of holds no others, so a pointer in its text or numbers is a leftover. */
enum python_word python_types_word(const struct python_types *types, uint32_t block,
                                   uint64_t offset)
{
    enum object_layout layout = graph_layout(types->graph, block);

    if (!layout)
        return WORD_HOLDS;
    if (layout_offset(layout) - offset - 1 < OBJECT_PREFIX_STEP)
        return WORD_HOLDS_NOTHING;

    bool is_referent = offset == layout_offset(layout) + WEAK_REFERENT * sizeof(uint64_t);
    bool may_be_padding = offset + POOLED_STEP >= block_size(&types->graph->blocks, block);
    const struct label_facts *facts =
        layout == LAYOUT_PLAIN || is_referent || may_be_padding
            ? table_find(&types->by_label, types->graph->nodes[block].label)
            : NULL;
    if (facts && layout == LAYOUT_PLAIN)
        return offset >= facts->basic_size || facts->flags & TYPE_IS_STR ? WORD_LIKELY_STALE
                                                                         : WORD_HOLDS;
    if (facts && facts->has_one_size && offset >= layout_offset(layout) + facts->basic_size)
        return WORD_LIKELY_STALE;
    return facts && is_referent && facts->is_weak_reference ? WORD_HOLDS_NOTHING : WORD_HOLDS;
}

uint32_t python_types_flags(const struct python_types *types, uint32_t block)
{
    const struct label_facts *facts =
        graph_layout(types->graph, block) >= LAYOUT_COLLECTED
            ? table_find(&types->by_label, types->graph->nodes[block].label)
            : NULL;

    return facts ? facts->flags : 0;
}
