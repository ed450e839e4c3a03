#include "trace/guard/groups.h"

#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define CLOSER_STACK_BYTES (256U << 10)

static struct held_group *group_of(struct held_groups *groups, struct link_group key)
{
    array_each (known, &groups->list)
        if (known->key.id == key.id)
            return known;

    struct held_group *group = array_add(&groups->list);
    group->key = key;
    return group;
}

void groups_add_watchpoint(struct held_groups *groups, struct link_group key, int event)
{
    *array_add(&group_of(groups, key)->watchpoints.list) = event;
}

void groups_add(struct held_groups *groups, const struct guard_request *request,
                struct descriptors *links)
{
    struct held_group *group = group_of(groups, request->group);

    for (size_t i = 0; i < links->list.count; i++)
        *array_add(&group->links) =
            (struct held_link){.fd = links->list.items[i],
                               .is_multi = request->link.is_multi,
                               .place = groups->memory->offsets[i] % MIN_PAGE_SIZE};
    array_free(&links->list);
    for (uint32_t i = 0; i < request->sites; i++)
        *array_add(&group->sites) =
            (struct file_place){request->file_size, groups->memory->offsets[i]};
}

/* If the pipe is full, memtrace finds the breakpoints missing at its next check. */
void groups_report(const struct held_groups *groups, struct guard_report report)
{
    (void)!write(groups->reports, &report, sizeof(report));
}

/* Links that are closed together, each by a thread of its own. The last thread frees it. */
struct close_batch {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint32_t *closing;
    size_t count;
    size_t closed;
};

struct closer {
    struct close_batch *batch;
    int fd;
    size_t turn; /* how many must be closed first */
};

static void *close_link(void *context)
{
    struct closer *closer = context;
    struct close_batch *batch = closer->batch;

    pthread_mutex_lock(&batch->lock);
    while (batch->closed < closer->turn)
        pthread_cond_wait(&batch->changed, &batch->lock);
    pthread_mutex_unlock(&batch->lock);
    close(closer->fd);
    free(closer);
    __atomic_sub_fetch(batch->closing, 1, __ATOMIC_SEQ_CST);

    pthread_mutex_lock(&batch->lock);
    bool is_last = ++batch->closed == batch->count;
    pthread_cond_broadcast(&batch->changed);
    pthread_mutex_unlock(&batch->lock);
    if (is_last)
        free(batch);
    return NULL;
}

static struct close_batch *batch_new(const struct held_groups *groups, size_t count)
{
    struct close_batch *batch = memory_new(1, sizeof(*batch));

    *batch = (struct close_batch){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                  &groups->memory->closing, count, 0};
    __atomic_add_fetch(batch->closing, count, __ATOMIC_SEQ_CST);
    return batch;
}

static void start_closer(struct closer wanted)
{
    struct closer *closer = memory_new(1, sizeof(*closer));
    pthread_attr_t attributes;
    pthread_t thread;

    *closer = wanted;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, CLOSER_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (pthread_create(&thread, &attributes, close_link, closer))
        close_link(closer);
    pthread_attr_destroy(&attributes);
}

void groups_close_links(struct held_groups *groups, struct descriptors *links)
{
    array_each (link, &links->list)
        start_closer((struct closer){batch_new(groups, 1), *link, 0});
    array_free(&links->list);
}

/* The kernel closes one perf event at a time, in no fixed order, and each traps until then. So the
 * others wait for those that are hit often, and those that never were come last. Multi links are
 * closed side by side, from the last, which has the hot sites. */
static int closing_rank(const struct held_link *link, uint64_t all_hits)
{
    return link->is_multi ? 2 : link->hits ? 1 + site_is_hot(link->hits, all_hits, false) : 0;
}

static void close_group(struct held_groups *groups, struct held_group *group)
{
    struct close_batch *batch = group->links.count ? batch_new(groups, group->links.count) : NULL;
    uint64_t total = 0;
    size_t started = 0;

    array_each (link, &group->links) {
        link->hits = groups->site_hits[link->place];
        total += link->hits;
    }
    for (int rank = 2; rank >= 0; rank--) {
        size_t turn = started;

        for (size_t i = group->links.count; i--;) {
            const struct held_link *link = &group->links.items[i];

            if (closing_rank(link, total) != rank)
                continue;
            start_closer((struct closer){batch, link->fd, turn});
            /* Its traps end sooner if it need not wait until the others have been started. */
            if (!started++)
                sched_yield();
        }
    }
    array_free(&group->links);
    array_free(&group->sites);
    array_each (event, &group->watchpoints.list)
        ioctl(*event, PERF_EVENT_IOC_DISABLE, 0);
    descriptors_close(&group->watchpoints);
}

bool groups_close(struct held_groups *groups, enum obstacle obstacle,
                  bool (*matches)(const struct held_group *, const void *context),
                  const void *context)
{
    size_t kept = 0, before = groups->list.count;

    array_each (group, &groups->list) {
        if (!matches(group, context)) {
            groups->list.items[kept++] = *group;
            continue;
        }
        /* With only some of its probes left, blocks would be seen to come and not to go. */
        if (obstacle && group->key.is_heap) {
            struct process_state *state = &groups->processes[group->key.slot];

            state->heap = state->heap_after_exec = HEAP_STATE_OFF;
            state->heap_probed_ns = 0;
        }
        if (obstacle && group->watchpoints.list.count)
            groups->processes[group->key.slot].has_lost_watchpoints = true;
        if (obstacle)
            groups_report(groups, (struct guard_report){group->key.id, group->key.slot, obstacle});
        close_group(groups, group);
    }
    groups->list.count = kept;
    return kept < before;
}
