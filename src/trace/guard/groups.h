/* The links that the guard holds. Callers keep to one thread at a time. */
#pragma once

#include "base/descriptors.h"
#include "trace/guard/expiry.h"
#include "trace/guard/protocol.h"

struct file_place {
    uint64_t file_size;
    uint64_t offset;
};

struct held_link {
    int fd;
    bool is_multi;
    struct probe_use use; /* takes the place of `fd` if it has a probe */
    uint32_t place;       /* of a perf event's site, in `site_hits` */
    uint64_t hits;        /* as it is being closed */
};

struct held_group {
    struct link_group key;
    ARRAY(struct held_link) links;
    ARRAY(struct file_place) sites;
    struct descriptors watchpoints;
};

struct held_groups {
    ARRAY(struct held_group) list;
    struct guard_memory *memory;
    struct kept_probes *kept;
    struct process_state *processes;
    const __u64 *site_hits;
    int reports;
};

/* Takes over the links or the uses, which are those of the sites in the shared memory. */
void groups_add(struct held_groups *groups, const struct guard_request *request,
                struct descriptors *links, struct probe_uses *uses);
/* Takes over the descriptor. */
void groups_add_watchpoint(struct held_groups *groups, struct link_group key, int event);
/* Closes the groups that `matches` picks in the background. Unless `obstacle` is OBSTACLE_NONE,
 * reports each first. Returns whether there were any. */
bool groups_close(struct held_groups *groups, enum obstacle obstacle,
                  bool (*matches)(const struct held_group *, const void *context),
                  const void *context);
/* Likewise for links of no group. Leaves an empty list. */
void groups_close_links(struct held_groups *groups, struct descriptors *links);
enum heap_probes groups_heap_probes(const struct held_groups *groups);
void groups_report(const struct held_groups *groups, struct guard_report report);

static inline bool piece_holds(const struct file_piece *piece, struct file_place place)
{
    return place.file_size == piece->file_size &&
           place.offset - piece->offset < piece->end - piece->start;
}
