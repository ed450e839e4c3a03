#include "trace/kernel/block_tables.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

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

void block_tables_grow(struct kernel *kernel)
{
    struct block_tables *tables = &kernel->blocks;
    struct control *control = kernel->control;

    if (tables->room == tables->most || control->blocks_alarm != UINT64_MAX)
        return;

    int result = add_map(kernel);
    if (result) {
        log_line("cannot make room for more live blocks: %s", strerror(-result));
        tables->most = tables->room;
    }
    if (tables->room < tables->most)
        control->blocks_alarm = tables->room - MAX(SPARE_BLOCKS, tables->room / 4);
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
