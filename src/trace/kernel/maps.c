#include "trace/kernel/maps.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BATCH 1024

void kernel_wait_for_writers(const struct kernel *kernel)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    for (uint32_t i = 0; i < kernel->scratch_count; i++) {
        const struct scratch *scratch = &kernel->scratch_areas[i];
        uint64_t runs = __atomic_load_n(&scratch->runs, __ATOMIC_ACQUIRE);

        /* Sleeping lets a writer run that we have preempted. */
        while (__atomic_load_n(&scratch->claimed, __ATOMIC_ACQUIRE) &&
               __atomic_load_n(&scratch->runs, __ATOMIC_ACQUIRE) == runs)
            usleep(20);
    }
}

void kernel_losses(const struct kernel *kernel, uint64_t losses[LOSS_COUNT])
{
    for (size_t loss = 0; loss < LOSS_COUNT; loss++) {
        losses[loss] = kernel->control->losses[loss];
        for (uint32_t i = 0; i < kernel->scratch_count; i++)
            losses[loss] += kernel->scratch_areas[i].losses[loss];
    }
}

int map_scan_run(int map, const struct map_scan *scan)
{
    char *keys = memory_new(BATCH, scan->key_size);
    char *values = memory_new(BATCH, scan->value_size);
    uint64_t position = 0;
    int result = 0;

    for (bool first = true; !result; first = false) {
        uint32_t count = BATCH, to_delete = 0;

        result = bpf_map_lookup_batch(map, first ? NULL : &position, &position, keys, values,
                                      &count, NULL);
        if (result && result != -ENOENT)
            break;
        for (size_t i = 0; i < count; i++) {
            const char *key = keys + i * scan->key_size;

            if (scan->visit(key, values + i * scan->value_size, scan->context))
                memmove(keys + to_delete++ * scan->key_size, key, scan->key_size);
        }
        /* A batch stops at a key that is already gone. */
        for (uint32_t done = 0; done < to_delete; done += count + 1) {
            count = to_delete - done;
            bpf_map_delete_batch(map, keys + done * scan->key_size, &count, NULL);
        }
        if (scan->between && !scan->between(scan->context))
            break;
    }
    free(keys);
    free(values);
    return result == -ENOENT ? 0 : result;
}

void kernel_withdraw_sent(const struct kernel *kernel, uint64_t id)
{
    struct sent_set *set = &kernel->sent_stacks[id % kernel->sent_sets];

    for (size_t way = 0; way < SENT_WAYS; way++) {
        if (set->stacks[way] == id)
            set->stacks[way] = 0;
    }
}
