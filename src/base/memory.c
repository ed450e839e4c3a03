#include "base/base.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("memtrace: out of memory; a recording holds every finished interval\n", stderr);
        quick_exit(EXIT_FAILURE);
    }
    return memory;
}

void *memory_new(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *memory_new_aligned(size_t size)
{
    size += -size % READ_ALIGNMENT;
    return memset(checked(aligned_alloc(READ_ALIGNMENT, size)), 0, size);
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, count ? count : 1, size ? size : 1));
}

void *memory_copy(const void *memory, size_t size)
{
    void *copy = memory_resize(NULL, 1, size);

    return size ? memcpy(copy, memory, size) : copy;
}

/* `items` is the address of a pointer of any type, so it is read and written as bytes. */
void *array_grow(void *items, size_t *count, size_t *capacity, size_t item_size)
{
    unsigned char *memory;

    memcpy(&memory, items, sizeof(memory));
    if (*count == *capacity) {
        *capacity = *capacity ? *capacity * 2 : 4;
        memory = memory_resize(memory, *capacity, item_size);
        memcpy(items, &memory, sizeof(memory));
    }
    return memset(memory + (*count)++ * item_size, 0, item_size);
}

void array_release(void *items, size_t *count, size_t *capacity)
{
    void *memory;

    memcpy(&memory, items, sizeof(memory));
    free(memory);
    memset(items, 0, sizeof(memory));
    *count = 0;
    *capacity = 0;
}
