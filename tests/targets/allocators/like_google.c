/* Stands in for Google's tcmalloc. Its blocks have the requested size. */
#include "stand_in.h"

struct sized_block {
    void *address;
    size_t size;
};

static void *place(size_t size, size_t align)
{
    return place_with_header(size, align);
}

void *TCMallocInternalMalloc(size_t size) ALIAS(malloc);

void *calloc(size_t count, size_t size)
{
    return place(count * size, 0);
}

size_t malloc_usable_size(void *block)
{
    return ((size_t *)block)[-1];
}

void sdallocx(void *block, size_t size, int flags)
{
    __asm__ volatile("" : : "r"(block), "r"(size), "r"(flags));
}

struct sized_block sized_new(size_t size) __asm__("__size_returning_new");
struct sized_block sized_new(size_t size)
{
    return (struct sized_block){place(size, 0), size};
}

struct sized_block tcmalloc_size_returning_operator_new_aligned_nothrow(size_t size, size_t align)
{
    return (struct sized_block){place(size, align), size};
}

void *hinted_new(size_t size, uint8_t hint) __asm__("_Znwm12__hot_cold_t");
void *hinted_new(size_t size, uint8_t hint)
{
    (void)hint;
    return place(size, 0);
}
