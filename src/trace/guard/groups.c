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
                struct descriptors *links, struct probe_uses *uses)
{
    struct held_group *group = group_of(groups, request->group);

    for (size_t i = 0; i < links->list.count; i++)
        *array_add(&group->links) =
            (struct held_link){.fd = links->list.items[i],
                               .is_multi = request->link.is_multi,
                               .place = groups->memory->offsets[i] % MIN_PAGE_SIZE};
    for (size_t i = 0; i < uses->list.count; i++)
        *array_add(&group->links) = (struct held_link){
            .use = uses->list.items[i], .place = groups->memory->offsets[i] % MIN_PAGE_SIZE};
    array_free(&links->list);
    array_free(&uses->list);
    for (uint32_t i = 0; i < request->sites; i++)
        *array_add(&group->sites) =
            (struct file_place){request->file_size, groups->memory->offsets[i]};
}

/* Probes that are in and not yet counting may be those of a window that is being opened. */
enum heap_probes groups_heap_probes(const struct held_groups *groups)
{
    enum heap_probes held = HEAP_PROBES_NONE;

    array_each (group, &groups->list) {
        if (!group->key.is_heap)
            continue;

        uint32_t state = groups->processes[group->key.slot].heap_after_exec;
        if (state != HEAP_STATE_COUNT && state != HEAP_STATE_SAMPLE)
            return HEAP_PROBES_WINDOW;
        held = HEAP_PROBES_STAYING;
    }
    return held;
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

static void run_in_background(void *(*run)(void *), void *context)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, CLOSER_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (pthread_create(&thread, &attributes, run, context))
        run(context);
    pthread_attr_destroy(&attributes);
}

static void start_closer(struct closer closer)
{
    run_in_background(close_link, memory_copy(&closer, sizeof(closer)));
}

/* Uses of kept probes close quickly, so one thread takes them all. */
struct use_closer {
    struct held_groups *groups;
    struct probe_uses uses;
};

static void *close_uses(void *context)
{
    struct use_closer *closer = context;

    kept_probes_close(&closer->uses);
    __atomic_sub_fetch(&closer->groups->kept->closing, 1, __ATOMIC_SEQ_CST);
    __atomic_sub_fetch(&closer->groups->memory->closing, 1, __ATOMIC_SEQ_CST);
    free(closer);
    return NULL;
}

static void start_use_closer(struct use_closer closer)
{
    struct held_groups *groups = closer.groups;

    tracefs_set_flag(&groups->kept->tracefs, TRACEFS_URGENT, true);
    __atomic_add_fetch(&groups->kept->closing, 1, __ATOMIC_SEQ_CST);
    __atomic_add_fetch(&groups->memory->closing, 1, __ATOMIC_SEQ_CST);
    run_in_background(close_uses, memory_copy(&closer, sizeof(closer)));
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
    struct probe_uses uses = {0};
    uint64_t total = 0;
    size_t started = 0, descriptors = 0;

    array_each (link, &group->links) {
        link->hits = groups->site_hits[link->place];
        total += link->hits;
        descriptors += !link->use.probe;
    }

    struct close_batch *batch = descriptors ? batch_new(groups, descriptors) : NULL;
    for (int rank = 2; rank >= 0; rank--) {
        size_t turn = started;

        for (size_t i = group->links.count; i--;) {
            const struct held_link *link = &group->links.items[i];

            if (closing_rank(link, total) != rank)
                continue;
            if (link->use.probe) {
                *array_add(&uses.list) = link->use;
                continue;
            }
            start_closer((struct closer){batch, link->fd, turn});
            /* Its traps end sooner if it need not wait until the others have been started. */
            if (!started++)
                sched_yield();
        }
    }
    if (uses.list.count)
        start_use_closer((struct use_closer){groups, uses});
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
