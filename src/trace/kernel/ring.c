#include "trace/kernel/ring.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define VIEW_BYTES (128U << 10)

/* The pages of a ring's file. The data follows a second time, so no record wraps. */
enum ring_page {
    RING_CONSUMER,
    RING_PRODUCER,
    RING_DATA,
};

static size_t page_bytes(void)
{
    return (size_t)getpagesize();
}

static void *map_part(const struct ring *ring, size_t offset, size_t size)
{
    int access = offset ? PROT_READ : PROT_READ | PROT_WRITE;
    void *memory = mmap(NULL, size, access, MAP_SHARED, ring->fd, (off_t)offset);

    return memory == MAP_FAILED ? NULL : memory;
}

static void unmap_part(void *memory, size_t size)
{
    if (memory)
        munmap(memory, size);
}

int ring_open(struct ring *ring, int fd, int (*take)(void *context, void *record, size_t size),
              void *context)
{
    struct bpf_map_info info = {0};
    uint32_t length = sizeof(info);

    *ring = (struct ring){.fd = fd, .take = take, .context = context};
    if (bpf_obj_get_info_by_fd(fd, &info, &length))
        return -errno;
    ring->size = info.max_entries;
    ring->consumed = map_part(ring, RING_CONSUMER * page_bytes(), page_bytes());
    ring->produced = map_part(ring, RING_PRODUCER * page_bytes(), page_bytes());
    return ring->consumed && ring->produced ? 0 : -errno;
}

void ring_close(struct ring *ring)
{
    unmap_part(ring->consumed, page_bytes());
    unmap_part(ring->produced, page_bytes());
    unmap_part(ring->view, ring->view_size);
    *ring = (struct ring){0};
}

/* Moves the view on if it lacks those bytes. Returns NULL if they cannot be mapped. */
static void *bytes_at(struct ring *ring, uint64_t position, size_t size)
{
    if (!ring->view || position + size > ring->view_start + ring->view_size) {
        size_t before = position % page_bytes();

        unmap_part(ring->view, ring->view_size);
        ring->view_start = position - before;
        ring->view_size = MAX(MIN(VIEW_BYTES, ring->size), roundup(before + size, page_bytes()));
        ring->view = map_part(ring, RING_DATA * page_bytes() + ring->view_start % ring->size,
                              ring->view_size);
    }
    return ring->view ? ring->view + (position - ring->view_start) : NULL;
}

void ring_read(struct ring *ring)
{
    uint64_t position = *ring->consumed;

    for (int stops = 0; !stops && position < __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE);) {
        const uint32_t *header = bytes_at(ring, position, BPF_RINGBUF_HDR_SZ);
        uint32_t word = header ? __atomic_load_n(header, __ATOMIC_ACQUIRE) : BPF_RINGBUF_BUSY_BIT;
        if (word & BPF_RINGBUF_BUSY_BIT)
            return;

        size_t size = word & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT;
        char *record = bytes_at(ring, position, BPF_RINGBUF_HDR_SZ + size);
        if (!record)
            return;
        if (!(word & BPF_RINGBUF_DISCARD_BIT))
            stops = ring->take(ring->context, record + BPF_RINGBUF_HDR_SZ, size);
        position += roundup(BPF_RINGBUF_HDR_SZ + size, sizeof(uint64_t));
        __atomic_store_n(ring->consumed, position, __ATOMIC_RELEASE);
    }
}
