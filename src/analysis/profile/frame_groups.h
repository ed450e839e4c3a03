/* A profile's entries, grouped by the frame at one end of their stacks. */
#pragma once

#include "analysis/profile/profile.h"

enum stack_end {
    AT_LEAF, /* in a view of a scan, the blocks' type or size */
    AT_ROOT, /* in the view `holders`, the global, thread or mapping that holds them */
};

struct frame_group {
    const char *name; /* the catalog's */
    uint32_t process;
    struct quantity amount;
    struct scanned_blocks scanned;
    ARRAY(const struct profile_entry *) entries; /* the heaviest first */
};

struct frame_groups {
    ARRAY(struct frame_group) list; /* by actual bytes, the most first */
};

/* Each process has groups of its own. They hold as long as the profile. */
struct frame_groups frame_groups_of(const struct profile *profile, enum stack_end end);
void frame_groups_free(struct frame_groups *groups);
