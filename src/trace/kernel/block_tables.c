#include "trace/kernel/block_tables.h"

#include "base/threads.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define ALARM_IS_ANSWERED (UINT64_MAX - 1)

/* Each map doubles the room, and the last takes all that is left. */
static int add_map(struct kernel *kernel)
{
    struct block_tables *tables = &kernel->blocks;
    uint32_t index = tables->added_count, left = tables->most - tables->room;
    uint32_t entries = index + 1 < ADDED_BLOCK_MAPS ? MIN(tables->room, left) : left;
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_NO_PREALLOC);
    int fd = bpf_map_create(BPF_MAP_TYPE_HASH, "added_blocks", sizeof(struct block_key),
                            (uint32_t)kernel->block_bytes, entries, &options);

    if (fd < 0)
        return -errno;
    /* A scan must know of the map before a block can be in it. */
    tables->added[index] = fd;
    tables->added_count++;
    tables->room += entries;
    return bpf_map_update_elem(kernel->maps[MAP_ADDED_BLOCKS], &index, &fd, BPF_ANY) ? -errno : 0;
}

static void *grow(void *context)
{
    struct kernel *kernel = context;
    struct block_tables *tables = &kernel->blocks;
    int result = add_map(kernel);

    if (result)
        log_line("cannot make room for more live blocks: %s", strerror(-result));
    else if (tables->room < tables->most)
        kernel->control->blocks_alarm = tables->room - MAX(SPARE_BLOCKS, tables->room / 4);
    return NULL;
}

void block_tables_grow(struct kernel *kernel)
{
    struct block_tables *tables = &kernel->blocks;
    struct error error;

    if (kernel->control->blocks_alarm != UINT64_MAX)
        return;
    kernel_await_growth(kernel);
    kernel->control->blocks_alarm = ALARM_IS_ANSWERED;
    tables->has_thread = !thread_start(&tables->thread, grow, kernel, &error);
    if (!tables->has_thread)
        grow(kernel);
}

struct counted_scan {
    const struct map_scan *scan;
    struct control *control;
    bool is_stopped;
};

static bool visit(const void *key, const void *value, void *context)
{
    const struct counted_scan *counted = context;
    bool deletes = counted->scan->visit(key, value, counted->scan->context);

    if (deletes)
        __atomic_sub_fetch(&counted->control->blocks, 1, __ATOMIC_RELAXED);
    return deletes;
}

static bool between(void *context)
{
    struct counted_scan *counted = context;

    counted->is_stopped = !counted->scan->between(counted->scan->context);
    return !counted->is_stopped;
}

int block_tables_scan(const struct kernel *kernel, const struct map_scan *scan)
{
    struct counted_scan counted = {scan, kernel->control, false};
    struct map_scan each = {scan->key_size, scan->value_size, visit, between, &counted};
    int result = map_scan_run(kernel->maps[MAP_BLOCKS], &each);

    for (uint32_t i = 0; !result && !counted.is_stopped && i < kernel->blocks.added_count; i++)
        result = map_scan_run(kernel->blocks.added[i], &each);
    return result;
}
