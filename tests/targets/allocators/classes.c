/* Asks whichever allocator it is linked with for every size class, in every way. */
#include <pthread.h>
#include <signal.h>

#include "../target.h"

#define LARGEST (3 << 20)

/* A request and the block that it gets are of one class, so this meets both ends of each. An
 * allocator without classes would make it meet every size. */
static size_t next_size(size_t size, void *block)
{
    size_t usable = malloc_usable_size(block);

    if (size > 300000)
        return size + size / 3;
    return usable > size + size / 64 ? usable : usable + 1 + size / 64;
}

SITE void by_malloc(void)
{
    for (size_t size = 0; size < LARGEST;) {
        NOTE(malloc(size), size);

        struct block block = NOTE(calloc(1, size), size);
        size = next_size(size, block.address);
        free(forget(block));
    }
    free(forget(NOTE(malloc(70 << 20), 70 << 20)));
}

SITE void by_alignment(void)
{
    for (size_t align = 8; align <= 1 << 17; align *= 2) {
        for (size_t size = 1; size < 400000; size += 1 + size / 4) {
            void *block = NULL;

            REQUIRE(posix_memalign(&block, align, size) == 0);
            free(forget(NOTE(block, size)));
        }
        NOTE(aligned_alloc(align, 3 * align), 3 * align);
    }
}

SITE void by_realloc(void)
{
    struct block block = NOTE(realloc(NULL, 5), 5);

    for (size_t size = 6; size < LARGEST; size += 1 + size / 9)
        block = NOTE(realloc(forget(block), size), size);
    for (size_t size = LARGEST; size > 20; size -= size / 5)
        block = NOTE(realloc(forget(block), size), size);
}

SITE void unaligned(void)
{
    by_malloc();
    by_realloc();
}

SITE void every_class(void)
{
    unaligned();
    by_alignment();
}

#ifdef DIRECT_MIMALLOC
#include <mimalloc.h>

SITE void direct(void)
{
    mi_heap_t *heap = mi_heap_get_default();

    for (size_t size = 24; size < LARGEST; size *= 5) {
        mi_free(forget(NOTE(mi_zalloc(size), size)));
        mi_free_size(forget(NOTE(mi_mallocn(3, size), 3 * size)), 3 * size);
        mi_free_aligned(forget(NOTE(mi_malloc_aligned(size, 512), size)), 512);
        mi_cfree(forget(NOTE(mi_heap_calloc(heap, 2, size), 2 * size)));
        NOTE(mi_new_n(2, size), 2 * size);

        struct block block = NOTE(mi_zalloc_aligned(size, 64), size);
        block = NOTE(mi_realloc_aligned(forget(block), 3 * size, 64), 3 * size);
        NOTE(mi_heap_rezalloc(heap, forget(block), 9 * size), 9 * size);
    }
    NOTE(mi_strdup("fifteen letters"), 16);
}
#else
SITE void direct(void)
{
}
#endif

SITE void in_handler(int signal)
{
    (void)signal;
    NOTE(malloc(77), 77); // NOLINT(bugprone-signal-handler,cert-sig30-c): raised synchronously
}

SITE int compare(const void *a, const void *b)
{
    NOTE(malloc(55), 55);
    return *(const int *)a - *(const int *)b;
}

SITE void *in_thread(void *unused)
{
    NOTE(malloc(99), 99);
    return unused;
}

SITE void through_libc(void)
{
    int pair[] = {2, 1};
    pthread_t thread;
    char *text;

    REQUIRE(strdup("ten bytes"));
    REQUIRE(fopen("/dev/null", "r"));
    REQUIRE(asprintf(&text, "%d", 12345) == 5);
    qsort(pair, 2, sizeof(*pair), compare);
    REQUIRE(signal(SIGUSR1, in_handler) != SIG_ERR && raise(SIGUSR1) == 0);
    REQUIRE(!pthread_create(&thread, NULL, in_thread, NULL) && !pthread_join(thread, NULL));
}

SITE void leaky(void)
{
    memset(malloc(3000), 1, 3000);
}

SITE void tidy(void)
{
    free(malloc(200));
}

SITE void leak_until_killed(void)
{
    for (;;) {
        leaky();
        tidy();
        usleep(200);
    }
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(every_class),  SCENARIO(unaligned),         SCENARIO(direct),
        SCENARIO(through_libc), SCENARIO(leak_until_killed), END_OF_SCENARIOS,
    };

    (void)count;
    /* In a static program, libgcc 13 and later would free blocks from before the trace at exit. */
    _exit(play(arguments, scenarios));
}
