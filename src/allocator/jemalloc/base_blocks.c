#include "allocator/jemalloc/base_blocks.h"

#include "allocator/jemalloc/layout.h"

#include <string.h>

/* The `base_t` follows the header of the oldest block, whose size depends on the build. */
#define MIN_BASE_OFFSET BASE_OFFSET_FOR(12)
#define MAX_BASE_OFFSET 2048
#define HOOKS_OFFSET 8
/* Where it has the head of its list, in 5.2 and in 5.3. A mutex comes before it, which takes a word
 * more in glibc for arm64. */
static const unsigned list_heads[] = {144, 152, 160, 168};

/* Blocks grow by a fifth each, so an arena has a few dozen at most. */
#define MAX_BLOCKS 16384
#define MAX_BLOCKS_OF_ARENA 128
#define MAX_BLOCK_SIZE (16ULL << 30)
#define MAX_FAILED_PROBES 16384

struct base_header {
    uint64_t size;
    uint64_t older;
    uint64_t bits;
    uint64_t unused_start;
    uint64_t unused_size;
};

static bool read_header(struct process_image *image, uint64_t address, struct base_header *out)
{
    if (!address || address % BASE_BLOCK_ALIGNMENT || address >= JEMALLOC_ADDRESS_END)
        return false;
    /* The last two fields change one after the other as the block is used up. */
    for (int attempt = 0; attempt < 3; attempt++) {
        if (image_read(image, address, out, sizeof(*out)) || out->size > MAX_BLOCK_SIZE ||
            (out->size | out->older) % BASE_BLOCK_ALIGNMENT || out->unused_start <= address ||
            out->unused_start > address + out->size)
            return false;
        if (out->unused_size == address + out->size - out->unused_start)
            return true;
    }
    /* A thread may have been preempted between the two, in the making of a descriptor. */
    return out->unused_size - (address + out->size - out->unused_start) +
               2ULL * MAX_DESCRIPTOR_SIZE <=
           4ULL * MAX_DESCRIPTOR_SIZE;
}

bool base_block_is_at(struct process_image *image, uint64_t address)
{
    struct base_header header;

    return read_header(image, address, &header);
}

bool base_is_first(struct process_image *image, uint64_t address)
{
    uint64_t offset = address % BASE_BLOCK_ALIGNMENT;
    struct base_header header;
    uint32_t arena;

    return offset >= MIN_BASE_OFFSET && offset <= MAX_BASE_OFFSET && offset % 64 == 0 &&
           image_mapping_at(image, address) && read_header(image, address - offset, &header) &&
           !header.older && !image_read(image, address, &arena, sizeof(arena)) && !arena;
}

unsigned base_page_shift(uint64_t base)
{
    for (const struct jemalloc_layout *layout = jemalloc_layouts; layout->version; layout++)
        if (base % BASE_BLOCK_ALIGNMENT == BASE_OFFSET_FOR(layout->page_shift))
            return layout->page_shift;
    return 0;
}

bool base_is_unused(struct process_image *image, uint64_t base)
{
    uint64_t block = base & -BASE_BLOCK_ALIGNMENT;
    unsigned shift = base_page_shift(base);
    struct base_header header;

    if (!shift || !read_header(image, block, &header) ||
        header.unused_start - block >= RTREE_NODE_SIZE_FOR(shift))
        return false;
    for (size_t i = 0; i < COUNT_OF(list_heads); i++)
        if (image_word(image, base + list_heads[i]) == block)
            return true;
    return false;
}

uint64_t base_block_hooks_field(const struct base_blocks *blocks, const struct base_block *block)
{
    return block->start + blocks->base_offset + HOOKS_OFFSET;
}

const struct base_block *base_blocks_find(const struct base_blocks *blocks, uint64_t address)
{
    size_t below = array_count_while(block, &blocks->list, block->start <= address);

    return below && address < blocks->list.items[below - 1].end ? &blocks->list.items[below - 1]
                                                                : NULL;
}

static void insert(struct base_blocks *blocks, struct base_block added)
{
    size_t below = array_count_while(block, &blocks->list, block->end <= added.start);
    size_t above = blocks->list.count - below;

    if (blocks->list.count == MAX_BLOCKS || (above && blocks->list.items[below].start < added.end))
        return;
    array_add(&blocks->list);
    memmove(&blocks->list.items[below + 1], &blocks->list.items[below], above * sizeof(added));
    blocks->list.items[below] = added;
}

/* Adds a block and the older ones of its arena. Returns the oldest, or 0 if the list breaks off. */
static uint64_t add_list(struct base_blocks *blocks, struct process_image *image, uint64_t address)
{
    struct base_header header;

    for (int i = 0; i < MAX_BLOCKS_OF_ARENA && read_header(image, address, &header); i++) {
        insert(blocks, (struct base_block){address, header.unused_start, address + header.size});
        if (!header.older)
            return address;
        address = header.older;
    }
    return 0;
}

const struct base_block *base_blocks_discover(struct base_blocks *blocks,
                                              struct process_image *image, uint64_t address)
{
    const struct base_block *known = base_blocks_find(blocks, address);
    uint64_t start = address & -BASE_BLOCK_ALIGNMENT;

    if (known || blocks->failed_probes >= MAX_FAILED_PROBES)
        return known;
    while (!base_block_is_at(image, start)) {
        start -= BASE_BLOCK_ALIGNMENT;
        if (++blocks->failed_probes >= MAX_FAILED_PROBES || !image_mapping_at(image, start))
            return NULL;
    }

    uint64_t oldest = add_list(blocks, image, start);
    for (size_t i = 0; oldest && i < COUNT_OF(list_heads); i++)
        add_list(blocks, image, image_word(image, oldest + blocks->base_offset + list_heads[i]));
    known = base_blocks_find(blocks, address);
    blocks->failed_probes += known ? 0 : MAX_BLOCKS_OF_ARENA;
    return known;
}

struct base_blocks base_blocks_of(struct process_image *image, uint64_t base)
{
    struct base_blocks blocks = {.base_offset = base % BASE_BLOCK_ALIGNMENT};

    base_blocks_discover(&blocks, image, base);
    return blocks;
}
