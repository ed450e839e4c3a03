/* Perf events that count nothing, and write their side records into one ring for each CPU. */
#include "process/maplog.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define RING_BYTES (128UL << 10)
/* A page of control fields comes before the ring. */
#define MAPPED_BYTES ((size_t)getpagesize() + RING_BYTES)

struct ring {
    int cpu;
    int fd;
    struct perf_event_mmap_page *header;
};

struct maplog {
    ARRAY(struct ring) rings;
    ARRAY(struct maplog_entry) entries;
    /* A record's size has 16 bits; the extra word ends any name. */
    uint64_t record[UINT16_MAX / 8 + 2];
};

struct mmap2_record {
    struct perf_event_header header;
    uint32_t pid, thread;
    uint64_t start, length, offset;
    uint32_t major, minor;
    uint64_t inode, inode_generation;
    uint32_t protection, flags;
    char path[];
};

static struct perf_event_attr quiet_event(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .exclude_kernel = 1,
        .watermark = 1,
        .wakeup_watermark = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

struct maplog *maplog_open(int epoll_fd)
{
    struct maplog *log = memory_new(1, sizeof(*log));
    struct perf_event_attr owner = quiet_event();

    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        int fd = (int)syscall(SYS_perf_event_open, &owner, 0, cpu, -1, PERF_FLAG_FD_CLOEXEC);
        if (fd < 0)
            continue;

        void *ring = mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (ring == MAP_FAILED) {
            close(fd);
            continue;
        }
        *array_add(&log->rings) = (struct ring){cpu, fd, ring};
        epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
    }
    return log;
}

void maplog_close(struct maplog *log)
{
    if (!log)
        return;
    array_each (ring, &log->rings) {
        munmap(ring->header, MAPPED_BYTES);
        close(ring->fd);
    }
    array_free(&log->rings);
    array_free(&log->entries);
    free(log);
}

int maplog_watch(struct maplog *log, pid_t thread, enum maplog_reach reach,
                 struct descriptors *descriptors)
{
    struct perf_event_attr event = quiet_event();

    event.mmap = event.mmap2 = event.comm = event.comm_exec = 1;
    event.inherit = reach != MAPLOG_THREAD;
    event.inherit_thread = reach == MAPLOG_NEW_THREADS;
    array_each (ring, &log->rings) {
        int fd =
            (int)syscall(SYS_perf_event_open, &event, thread, ring->cpu, -1, PERF_FLAG_FD_CLOEXEC);

        if (fd < 0)
            return -errno;
        *array_add(&descriptors->list) = fd;
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
            return -errno;
    }
    return 0;
}

static void decode(struct maplog *log)
{
    const struct mmap2_record *record = (const void *)log->record;
    bool exec =
        record->header.type == PERF_RECORD_COMM && record->header.misc & PERF_RECORD_MISC_COMM_EXEC;

    if (!exec && record->header.type != PERF_RECORD_MMAP2)
        return;

    struct maplog_entry *entry = array_add(&log->entries);
    entry->pid = (pid_t)record->pid;
    entry->time = log->record[record->header.size / 8 - 1];
    entry->exec = exec;
    if (!exec)
        entry->mapping = (struct maps_entry){
            .start = record->start,
            .end = record->start + record->length,
            .offset = record->inode ? record->offset : 0,
            .inode = record->inode,
            .path = text_copy(record->path),
        };
}

static void read_ring(struct maplog *log, struct perf_event_mmap_page *ring)
{
    const uint64_t *words = (const uint64_t *)((const char *)ring + ring->data_offset);
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = ring->data_tail;

    if (tail == head)
        return;
    while (tail < head) {
        struct perf_event_header header;

        memcpy(&header, &words[tail % RING_BYTES / 8], sizeof(header));
        if (header.size < 16)
            break;
        for (size_t i = 0; i < header.size / 8U; i++)
            log->record[i] = words[(tail / 8 + i) % (RING_BYTES / 8)];
        log->record[header.size / 8] = 0;
        decode(log);
        tail += header.size;
    }
    __atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
}

static int by_time(const void *left, const void *right)
{
    const struct maplog_entry *a = left, *b = right;

    return (a->time > b->time) - (a->time < b->time);
}

void maplog_read(struct maplog *log, void (*take)(const struct maplog_entry *, void *context),
                 void *context)
{
    array_each (ring, &log->rings)
        read_ring(log, ring->header);
    if (!log->entries.count)
        return;
    qsort(log->entries.items, log->entries.count, sizeof(log->entries.items[0]), by_time);
    array_each (entry, &log->entries) {
        take(entry, context);
        free((char *)entry->mapping.path);
    }
    log->entries.count = 0;
}
