/* The readers of CPython's structures. The input is a process's memory, which repeats everywhere.
 * Most of its words are bent into pointers and small numbers, which raw bytes seldom are. */
#include "runtime/python/code.h"
#include "runtime/python/frames.h"
#include "runtime/python/next_blocks.h"
#include "runtime/python/objects.h"
#include "runtime/python/pools.h"
#include "runtime/python/variables.h"
#include "tests/fuzz/fuzz.h"

#define START 0x7f0000000000ULL
#define TRIES 8
/* A real process ends somewhere too. */
#define MOST_READ_BYTES (1U << 19)

struct input_memory {
    struct runtime_memory memory;
    uint64_t *words;
    size_t size;
    size_t bytes_left;
};

static bool read_input(const struct runtime_memory *memory, uint64_t address, void *out,
                       size_t size)
{
    struct input_memory *input = (struct input_memory *)memory;

    if (address < START || size > input->bytes_left)
        return false;
    input->bytes_left -= size;
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)out)[i] = ((const uint8_t *)input->words)[(address - START + i) % input->size];
    return true;
}

static uint64_t bent(uint64_t word)
{
    switch (word & 7) {
    case 0:
    case 1:
    case 2:
        return START + (word >> 8 & 0xfff8);
    case 3:
        return word >> 8 & 0xff;
    case 4:
        return word >> 8 & UINT32_MAX;
    default:
        return word;
    }
}

static void walk_frames(const struct python *python, const struct runtime_memory *memory)
{
    struct python_walk frames = {.layout = python->layout};
    struct walk *walk = memory_new(2, sizeof(*walk));
    unsigned tries = TRIES;

    if (python_walk_next_thread(&frames, memory, &tries))
        while (python_walk_step(&frames, memory, 0) && python_walk_add_word(&frames, walk))
            continue;
    walk->first_native = walk->depth;
    while (walk->depth < MAX_FRAMES && runtime_word(memory, START + 8ULL * walk->depth) % 16)
        walk->frames[walk->depth++] = START;
    python_walk_arrange(walk, walk + 1);
    REQUIRE(walk[1].depth <= MAX_FRAMES);
    free(walk);
}

static void read_objects(const struct python *python, const struct runtime_memory *memory)
{
    for (uint64_t address = START; address < START + 8ULL * TRIES; address += 8) {
        struct python_code code = python_code_read(python, memory, address);
        struct python_type type = python_type_read(python, memory, address);
        char name[64];

        REQUIRE(!code.function == !code.file);
        python_code_line(&code, (int32_t)runtime_half_word(memory, address));
        python_code_free(&code);
        if (python_type_name(memory, &type, name, sizeof(name)))
            REQUIRE(strlen(name) < sizeof(name));
        python_type_is_weak_reference(python, memory, type);
        REQUIRE(python_layout_at(python, memory, address, LARGEST_POOLED) <= LAYOUT_COUNT);
    }
}

static void name_variables(const struct python *python, const struct runtime_memory *memory)
{
    struct python_variables lists[] = {python_locals(python, memory),
                                       python_globals(python, memory)};

    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list].list.count && i < TRIES; i++)
            free(python_variable_name(python, memory, &lists[list].list.items[i]));
        array_free(&lists[list].list);
    }
}

/* The header is made sound, so that the list of free blocks is followed. */
static void read_pools(struct input_memory *input)
{
    struct pool_header *own = (struct pool_header *)input->words, header;
    struct free_blocks free;
    uint64_t size;

    own->size_class %= POOLED_CLASSES;
    size = pooled_size_of(own->size_class);
    own->last_offset = (uint32_t)(POOL_BYTES - size);
    own->unused_offset =
        (uint32_t)pool_block(0, own->size_class, own->unused_offset % MOST_POOL_BLOCKS);
    own->blocks_in_use %= MOST_POOL_BLOCKS;
    if (pool_header_read(&input->memory, START, &header)) {
        pool_read_free_blocks(&input->memory, START, &header, &free);
        REQUIRE(free.count <= pool_capacity(header.size_class));
    }
    pymalloc_block_ahead(&input->memory, (struct pool_roots){START + 8, START + 16},
                         own->size_class, own->padding % (4 * MOST_POOL_BLOCKS), 0.5);
    pymalloc_block_at(&input->memory, own->free_block, &size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input_memory input = {{read_input}, .size = size / 8 * 8};
    struct python python;

    if (input.size < sizeof(struct pool_header))
        return 0;
    input.words = memory_copy(data, input.size);
    for (size_t i = 0; i < input.size / 8; i++)
        input.words[i] = bent(input.words[i]);
    REQUIRE(python_of_version(10 + data[size - 1] % 5, &python));
    python.layout.interpreters = START;

    void (*const readers[])(const struct python *, const struct runtime_memory *) = {
        walk_frames, read_objects, name_variables};
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        input.bytes_left = MOST_READ_BYTES / 8;
        readers[i](&python, &input.memory);
    }
    input.bytes_left = MOST_READ_BYTES;
    read_pools(&input);
    free(input.words);
    return 0;
}
