#include "groups.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define CLOSER_STACK_BYTES (256U << 10)

void groups_add(struct groups *groups, const struct request *request, struct descriptors *links)
{
    struct group *group = NULL;

    array_each (known, &groups->list)
        group = known->key.id == request->group.id ? known : group;
    if (!group) {
        group = array_add(&groups->list);
        group->key = request->group;
    }
    array_each (link, &links->list)
        *array_add(&group->links.list) = *link;
    array_free(&links->list);
    for (uint32_t i = 0; i < request->sites; i++)
        *array_add(&group->sites) =
            (struct file_place){request->file_size, groups->memory->offsets[i]};
}

/* If the pipe is full, memtrace finds the breakpoints missing at its next check. */
void groups_report(const struct groups *groups, struct guard_report report)
{
    (void)!write(groups->reports, &report, sizeof(report));
}

struct closer {
    int fd;
    uint32_t *closing;
};

static void *close_link(void *context)
{
    struct closer *closer = context;

    close(closer->fd);
    __atomic_sub_fetch(closer->closing, 1, __ATOMIC_SEQ_CST);
    free(closer);
    return NULL;
}

/* The last links are those of the hot sites, so they go first. */
void groups_close_links(struct groups *groups, struct descriptors *links)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, CLOSER_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    for (size_t i = links->list.count; i--;) {
        struct closer *closer = memory_new(1, sizeof(*closer));
        pthread_t thread;

        *closer = (struct closer){links->list.items[i], &groups->memory->closing};
        __atomic_add_fetch(closer->closing, 1, __ATOMIC_SEQ_CST);
        if (pthread_create(&thread, &attributes, close_link, closer))
            close_link(closer);
    }
    pthread_attr_destroy(&attributes);
    array_free(&links->list);
}

bool groups_close(struct groups *groups, enum obstacle obstacle,
                  bool (*matches)(const struct group *, const void *context), const void *context)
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
        if (obstacle)
            groups_report(groups, (struct guard_report){group->key.id, group->key.slot, obstacle});
        groups_close_links(groups, &group->links);
        array_free(&group->sites);
    }
    groups->list.count = kept;
    return kept < before;
}
