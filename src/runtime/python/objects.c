#include "runtime/python/objects.h"

#include <string.h>
#include <sys/param.h>

enum type_word {
    WORD_TYPE = PYTHON_TYPE_FIELD / 8,
    WORD_NAME = 3,
    WORD_BASIC_SIZE,
    WORD_ITEM_SIZE,
    WORD_FLAGS = 21,
    WORD_BASE = 32,
    TYPE_WORDS
};

#define TYPE_HAS_INLINE_VALUES (1U << 2)
#define TYPE_IS_READY (1U << 12)
#define TYPE_IS_COLLECTED (1U << 14)
#define TYPE_IS_TYPE (1U << 31)
#define MOST_BASES 4
#define WEAK_REFERENCE "weakref.ReferenceType"

uint32_t python_flags_of(const struct runtime_memory *memory, uint64_t object)
{
    uint64_t type = runtime_word(memory, object + PYTHON_TYPE_FIELD);

    return runtime_half_word(memory, type + WORD_FLAGS * sizeof(uint64_t));
}

struct python_type python_type_read(const struct python *python,
                                    const struct runtime_memory *memory, uint64_t address)
{
    uint64_t words[TYPE_WORDS];

    if (address % sizeof(*words) || !memory->read(memory, address, words, sizeof(words)) ||
        words[WORD_FLAGS] > UINT32_MAX || !(words[WORD_FLAGS] & TYPE_IS_READY) ||
        !(python_flags_of(memory, address) & python_flags_of(memory, words[WORD_TYPE]) &
          TYPE_IS_TYPE))
        return (struct python_type){0};

    uint32_t flags = (uint32_t)words[WORD_FLAGS];
    return (struct python_type){
        .layout = LAYOUT_PLAIN + !!(flags & TYPE_IS_COLLECTED) +
                  !!(flags & python->offsets.preheader_flags),
        .flags = flags,
        .basic_size = words[WORD_BASIC_SIZE],
        .has_one_size = !words[WORD_ITEM_SIZE] && !(flags & TYPE_HAS_INLINE_VALUES),
        .name = words[WORD_NAME],
        .base = words[WORD_BASE],
    };
}

bool python_type_name(const struct runtime_memory *memory, const struct python_type *type,
                      char *name, size_t size)
{
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = MIN(size - done, MIN_PAGE_SIZE - (type->name + done) % MIN_PAGE_SIZE);
        if (!memory->read(memory, type->name + done, name + done, piece))
            return false;
        if (memchr(name + done, 0, piece))
            return *name;
    }
    return false;
}

bool python_type_is_weak_reference(const struct python *python, const struct runtime_memory *memory,
                                   struct python_type type)
{
    char name[sizeof(WEAK_REFERENCE)];

    for (int i = 0; i < MOST_BASES && type.layout; i++) {
        if (python_type_name(memory, &type, name, sizeof(name)) && !strcmp(name, WEAK_REFERENCE))
            return true;
        type = python_type_read(python, memory, type.base);
    }
    return false;
}

/* From 3.14 on, the top bits of the count are flags. A free object has 0 there, or a link. */
static bool may_be_count(uint64_t word)
{
    return (uint32_t)word && !(uint16_t)(word >> 32);
}

const struct python_type *python_object_in(const uint64_t *words, uint64_t size,
                                           python_type_finder *find, void *context)
{
    for (enum object_layout layout = LAYOUT_PLAIN; layout < LAYOUT_COUNT; layout++) {
        const uint64_t *header = words + layout_offset(layout) / sizeof(*words);

        if (size < layout_offset(layout) + 2 * sizeof(*words))
            break;

        const struct python_type *type =
            may_be_count(*header) && header[WORD_TYPE] ? find(context, header[WORD_TYPE]) : NULL;
        /* A str that holds its own text is smaller than its type says. */
        if (type && type->layout == layout &&
            (type->basic_size <= size - layout_offset(layout) || type->flags & TYPE_IS_STR))
            return type;
    }
    return NULL;
}
