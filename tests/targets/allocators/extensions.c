/* Calls what allocators offer beside malloc. The allocator is preloaded, so the names are weak. */
#include <dlfcn.h>
#include <stdint.h>

#include "../target.h"

#define WEAK __attribute__((weak))

struct sized_block {
    void *address;
    size_t size;
};

WEAK void *mi_malloc(size_t size);
WEAK void *mi_umalloc(size_t size, size_t *usable);
WEAK void *mi_urealloc(void *old, size_t size, size_t *before, size_t *after);
WEAK void mi_ufree(void *block, size_t *usable);
WEAK void mi_free_small(void *block);
WEAK void *mi_theap_get_default(void);
WEAK void *mi_theap_calloc(void *heap, size_t count, size_t size);
WEAK void *mi_theap_malloc_aligned(void *heap, size_t size, size_t align);
WEAK void *mi_wmalloc_small(size_t words);
WEAK void *mi_reallocf(void *old, size_t size);
WEAK int mi_reallocarr(void *pointer, size_t count, size_t size);
WEAK int mi_dupenv_s(char **copy, size_t *size, const char *name);
WEAK void *mi_heap_new(void);
WEAK void *mi_heap_malloc(void *heap, size_t size);
WEAK void mi_heap_destroy(void *heap);
WEAK void sdallocx(void *block, size_t size, int flags);
WEAK struct sized_block sized_new(size_t size) __asm__("__size_returning_new");
WEAK struct sized_block tcmalloc_size_returning_operator_new_aligned_nothrow(size_t size,
                                                                             size_t align);
WEAK void *hinted_new(size_t size, uint8_t hint) __asm__("_Znwm12__hot_cold_t");

/* Each part runs with the versions that have its functions. */
SITE void mimalloc_3(void)
{
    size_t before, after;

    for (size_t size = 24; mi_umalloc && size < 3 << 20; size *= 5) {
        struct block block = NOTE(mi_umalloc(size, &after), size);

        block = NOTE(mi_urealloc(forget(block), 3 * size, &before, &after), 3 * size);
        mi_ufree(forget(block), &after);
        NOTE(mi_theap_calloc(mi_theap_get_default(), 3, size), 3 * size);
        NOTE(mi_theap_malloc_aligned(mi_theap_get_default(), size, 256), size);
    }
    if (mi_free_small)
        mi_free_small(forget(NOTE(mi_malloc(40), 40)));
    if (mi_wmalloc_small)
        NOTE(mi_wmalloc_small(5), 40);
}

SITE void google(void)
{
    sdallocx(forget(NOTE(malloc(100), 100)), 100, 0);
    sdallocx(forget(NOTE(sized_new(200).address, 200)), 200, 0);
    NOTE(tcmalloc_size_returning_operator_new_aligned_nothrow(320, 64).address, 320);
    NOTE(hinted_new(400, 255), 400);
}

SITE void failing_reallocf(void)
{
    REQUIRE(!mi_reallocf(forget(NOTE(mi_malloc(500), 500)), SIZE_MAX - 4096));
}

SITE void forwarded(void)
{
    void *array = NULL;
    char *copy;

    REQUIRE(mi_reallocarr(&array, 100, 7) == 0);
    REQUIRE(mi_dupenv_s(&copy, NULL, "LD_PRELOAD") == 0 && copy);
}

SITE void destroy_heap(void)
{
    void *heap = mi_heap_new();

    REQUIRE(mi_heap_malloc(heap, 600));
    mi_heap_destroy(heap);
}

static void *older_block;

SITE void resize_older_block(void)
{
    REQUIRE(realloc(older_block, 3000));
}

/* As a library does that was opened with RTLD_DEEPBIND. */
SITE void past_the_allocator(void)
{
    void *library = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
    void *(*allocate)(size_t) = dlsym(library, "malloc");
    void (*release)(void *) = dlsym(library, "free");

    REQUIRE(allocate != malloc && allocate(7000));
    release(allocate(80000));
}

#ifdef TOMORROW
WEAK void *mi_malloc_tomorrow(size_t size);

SITE void tomorrow(void)
{
    REQUIRE(mi_malloc_tomorrow(900));
}
#endif

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(mimalloc_3),
        SCENARIO(google),
        SCENARIO(failing_reallocf),
        SCENARIO(forwarded),
        SCENARIO(destroy_heap),
        SCENARIO(resize_older_block),
        SCENARIO(past_the_allocator),
#ifdef TOMORROW
        SCENARIO(tomorrow),
#endif
        END_OF_SCENARIOS,
    };

    (void)count;
    older_block = malloc(5000);
    return play(arguments, scenarios);
}
