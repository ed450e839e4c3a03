/* Reads a little of many blocks. A read would bring a page in, so residency is asked first. */
#include "estimate.h"
#include "target.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAGE 4096ULL
#define PAGEMAP_PRESENT (1ULL << 63)
#define PAGEMAP_SWAPPED (1ULL << 62)

/* A block takes up to three reads: its header, its first words and the next chunk's header. */
struct reads {
    struct iovec *local;
    struct iovec *remote;
    struct block_view **views;
    size_t count;
};

static void add_read(struct reads *reads, struct block_view *view, void *to, uint64_t from,
                     size_t size)
{
    size_t last = reads->count - 1;

    if (reads->count && (char *)reads->local[last].iov_base + reads->local[last].iov_len == to &&
        (uintptr_t)reads->remote[last].iov_base + reads->remote[last].iov_len == from) {
        reads->remote[last].iov_len = reads->local[last].iov_len += size;
        return;
    }
    reads->local[reads->count] = (struct iovec){to, size};
    reads->remote[reads->count] = (struct iovec){(void *)(uintptr_t)from, size};
    reads->views[reads->count++] = view;
}

static bool is_resident(int pagemap, uint64_t address)
{
    uint64_t page = 0;

    return pread(pagemap, &page, sizeof(page), (off_t)(address / PAGE * 8)) > 0 &&
           page & PAGEMAP_PRESENT;
}

static void plan_reads(int pagemap, const struct block_place *place, struct block_view *view,
                       struct reads *reads)
{
    bool glibc = place->rule == SIZE_GLIBC;
    uint64_t first = place->address - (glibc ? 8 : 0);
    uint64_t size =
        place->actual < sizeof(view->words) ? place->actual & ~7ULL : sizeof(view->words);
    uint64_t pages[2] = {0};

    /* A process that has gone has no page map; its blocks stay as they were last seen. */
    *view = (struct block_view){.page = PAGE_UNKNOWN};
    if (pread(pagemap, pages, sizeof(pages), (off_t)(first / PAGE * 8)) != sizeof(pages))
        return;
    if (!(pages[0] & PAGEMAP_PRESENT)) {
        view->page = pages[0] & PAGEMAP_SWAPPED ? PAGE_UNKNOWN : PAGE_ABSENT;
        return;
    }

    uint64_t end = (first / PAGE + (pages[1] & PAGEMAP_PRESENT ? 2 : 1)) * PAGE;
    if (place->address + size > end && pages[1] & PAGEMAP_SWAPPED)
        return;
    view->page = PAGE_RESIDENT;
    if (glibc)
        add_read(reads, view, &view->header, first, 8);
    if (place->address < end)
        add_read(reads, view, view->words, place->address,
                 place->address + size > end ? end - place->address : size);
    uint64_t next = place->address + place->actual;
    if (glibc && (next + 8 <= end || is_resident(pagemap, next)))
        add_read(reads, view, &view->next_header, next, 8);
}

/* The kernel stops at the first read that fails. */
static void run_reads(pid_t thread, const struct reads *reads)
{
    for (size_t done = 0; done < reads->count;) {
        size_t count = reads->count - done < IOV_MAX ? reads->count - done : IOV_MAX;
        ssize_t size =
            process_vm_readv(thread, reads->local + done, count, reads->remote + done, count, 0);
        size_t end = done + count;

        for (; done < end && size >= (ssize_t)reads->local[done].iov_len; done++)
            size -= (ssize_t)reads->local[done].iov_len;
        if (done < end)
            reads->views[done++]->page = PAGE_UNKNOWN;
    }
}

void proc_peek_blocks(pid_t thread, const struct block_place *places, struct block_view *views,
                      size_t count)
{
    struct reads reads = {
        .local = memory_new(3 * count, sizeof(struct iovec)),
        .remote = memory_new(3 * count, sizeof(struct iovec)),
        .views = memory_new(3 * count, sizeof(struct block_view *)),
    };
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/pagemap", thread);
    int pagemap = open(path, O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; i < count; i++)
        plan_reads(pagemap, &places[i], &views[i], &reads);
    run_reads(thread, &reads);
    if (pagemap >= 0)
        close(pagemap);
    free(reads.local);
    free(reads.remote);
    free(reads.views);
}
