#include "allocator/tcmalloc/extension.h"

#include "bpf/allocator/tcmalloc.h"

#include <string.h>

#define TYPE_NAME "15MallocExtension"
/* It is among the process's first blocks, and newer versions do not have it. */
#define MOST_SPANS 256
#define MOST_VTABLES 256

/* The word before a vtable points to the class's RTTI, whose second word points to its name. */
static bool is_its_vtable(struct process_image *image, uint64_t vtable)
{
    uint64_t type, name;
    char text[sizeof(TYPE_NAME)];

    return !image_read_loaded(image, vtable - 8, &type, sizeof(type)) &&
           !image_read_loaded(image, type + 8, &name, sizeof(name)) &&
           !image_read_loaded(image, name, text, sizeof(text)) &&
           !memcmp(text, TYPE_NAME, sizeof(text));
}

void tcmalloc_set_extension_aside(struct extension_search *search, const struct image_file *file,
                                  struct slots *slots)
{
    struct heap_walk *walk = slots->walk;
    uint64_t words[TCMALLOC_PAGE / 8];

    /* The object has nothing but the address of its vtable. */
    if (search->is_over || slots->size != sizeof(*words))
        return;
    image_read(walk->image, slots->start, words, sizeof(words));
    for (size_t i = 0; i < COUNT_OF(words) && search->vtables < MOST_VTABLES; i++) {
        uint64_t block = slots->start + i * sizeof(*words);

        if (words[i] < file->start || words[i] >= file->end)
            continue;
        search->vtables++;
        if (is_its_vtable(walk->image, words[i])) {
            block_set_add(&slots->cached, block);
            walk->add_range(walk, HEAP_RANGE_METADATA, block, block + sizeof(*words));
            search->is_over = true;
            return;
        }
    }
    search->is_over = ++search->spans == MOST_SPANS;
}
