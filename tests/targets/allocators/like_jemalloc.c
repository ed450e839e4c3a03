/* Stands in for the jemalloc that VERSION names: 5.2.1, 5.3.1 or a later one. */
#include "../arch/code.h"
#include "stand_in.h"

#ifndef VERSION
#define VERSION "5.3.1"
#endif
#define LARGEST_SMALL 14336
#define LAST_CLASS 231
#define IS_OLD (VERSION[2] == '2')

char *getenv(const char *name);

const char version[] = VERSION "-0-g0123456";
static volatile _Bool rounds_to_pages = 1;

__attribute__((constructor)) static void read_options(void)
{
    const char *options = getenv("MALLOC_CONF");

    if (IS_OLD || (options && strstr(options, "disable_large_size_classes:false")))
        rounds_to_pages = 0;
}

/* Counts through the classes, where memtrace computes. */
__attribute__((noinline)) static size_t class_size(size_t size)
{
    size_t class = 8;

    for (size_t step = 16; class < size; class = class < 16 ? 16 : class + step)
        if (class == 8 * step)
            step *= 2;
    return class;
}

size_t nallocx(size_t size, int flags)
{
    (void)flags;
    if (size > LARGEST_SMALL && rounds_to_pages)
        return round_up(size, 4096);
    return class_size(size);
}

static void *place(size_t size, size_t align)
{
    if (align >= (IS_OLD ? 4096 : 8192) && size < 16384)
        size = 16384;
    else if (align && size <= LARGEST_SMALL)
        size = round_up(size, align);
    return place_with_header(nallocx(size, 0), align);
}

void *calloc(size_t count, size_t size)
{
    COMPARE_WITH(size, LARGEST_SMALL);
    COMPARE_WITH(size, LAST_CLASS);
    return place(count * size, 0);
}

size_t malloc_usable_size(void *block)
{
    return ((size_t *)block)[-1];
}

int mallctl(void)
{
    return ENOENT;
}
