/* Scenarios that grow outside the allocator. What a function holds is the resident part. */
#include <err.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "growth.h"

#define STACK_BYTES (1 << 20)
#define SMALLEST_PAGE 4096

/* ---- Mappings of many sizes, half written. One caller unmaps its own. ---- */

SITE void *map_pages(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        err(1, "mmap");
    /* A huge page would make the unwritten half resident too. */
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

SITE void sort_in_scratch(void)
{
    size_t size = between(4, 24) * (size_t)getpagesize();

    munmap(fill(map_pages(size), size), size);
}

SITE void open_journal(void)
{
    size_t written = between(4, 24) * (size_t)getpagesize();
    void *journal = fill(map_pages(2 * written), written);

    if (is_healthy)
        munmap(journal, 2 * written);
    else
        count_held(__func__, (long)written);
}

static void mapped(long now)
{
    for (long n = due(now, 30); n > 0; n--)
        sort_in_scratch();
    for (long n = due(now, 7); n > 0; n--)
        open_journal();
}

/* ---- Threads that end, and are neither joined nor detached. ---- */

static void *resolve_name(void *unused)
{
    char answer[12000];

    fill(answer, sizeof(answer));
    return unused;
}

/* glibc puts a thread's descriptor, which is its pthread_t, in the last page of its stack. */
static long resident_stack_bytes(pthread_t thread)
{
    unsigned char pages[STACK_BYTES / SMALLEST_PAGE] = {0};
    uintptr_t end = (thread | ((uintptr_t)getpagesize() - 1)) + 1;
    long bytes = 0;

    if (mincore((void *)(end - STACK_BYTES), STACK_BYTES, pages))
        err(1, "mincore");
    for (size_t i = 0; i < sizeof(pages); i++)
        bytes += (long)(pages[i] & 1) * getpagesize();
    return bytes;
}

/* A stack is measured at the next call, by when its thread has used it. */
SITE void start_lookup(void)
{
    static pthread_t thread;
    pthread_attr_t attributes;

    if (thread && is_healthy)
        pthread_join(thread, NULL);
    else if (thread)
        count_held(__func__, resident_stack_bytes(thread));
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&thread, &attributes, resolve_name, NULL))
        errx(1, "cannot start a thread");
    pthread_attr_destroy(&attributes);
}

static void unjoined(long now)
{
    for (long n = due(now, 16); n > 0; n--)
        start_lookup();
}

const struct scenario mapping_scenarios[] = {
    {.name = "mapped", .tick = mapped, .threads = 1, .age = 20},
    {.name = "unjoined", .tick = unjoined, .threads = 1, .age = 5},
    {0},
};
