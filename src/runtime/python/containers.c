#include "runtime/python/containers.h"

/* The entries follow a header and the table of their indexes. They start with a hash, unless all
 * keys are texts and the version is 3.11 or later. */
static struct python_contents entries_in(const struct python *python,
                                         const struct runtime_memory *memory, uint64_t block)
{
    uint64_t words[5];

    if (!memory->read(memory, block, words, sizeof(words)))
        return (struct python_contents){.words = 1};
    if (python->minor > 10)
        return (struct python_contents){block, block + 32 + (1ULL << (words[1] >> 8 & 63)),
                                        words[3], words[1] >> 16 & 0xff ? 2 : 3};

    uint64_t index_bytes = words[1] <= UINT8_MAX ? 1 : words[1] <= UINT16_MAX ? 2 : 4;
    return (struct python_contents){block, block + 40 + words[1] * index_bytes, words[4], 3};
}

struct python_contents python_contents_of(const struct python *python,
                                          const struct runtime_memory *memory, uint64_t object,
                                          uint32_t flags)
{
    uint64_t block = runtime_word(memory, object + python_contents_field(flags) * sizeof(block));

    if (flags & TYPE_IS_DICT)
        return entries_in(python, memory, block);
    return (struct python_contents){block, block, runtime_word(memory, object + PYTHON_LENGTH), 1};
}
