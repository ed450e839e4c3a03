/* The instructions of one file that are to be probed together. */
#pragma once

#include "trace/plan/plan.h"

/* The file's bytes around a site: enough for the start of a function whose probe was moved, and for
 * the longest instruction. */
#define SITE_BYTES_BEFORE 32
#define SITE_BYTES_FROM 16

struct site_code {
    uint8_t bytes[SITE_BYTES_BEFORE + SITE_BYTES_FROM];
};

struct link_site {
    uint64_t offset;
    uint64_t semaphore;
    uint64_t cookie;
    struct site_code code;
};

/* Instructions of one file. They start to trap in this order. */
struct site_list {
    struct object *object;
    ARRAY(struct link_site) list;
    uint64_t hits; /* of them all so far, in the sample that BPF takes */
    size_t hot;    /* how many of the last ones are hit often, and so are to stop trapping first */
};

void site_list_add(struct site_list *sites, uint64_t offset, uint64_t semaphore, uint64_t cookie);
/* `site_hits` is that of struct control. */
struct site_list site_list_of_plan(const struct probe_plan *plan, const __u64 *site_hits);
/* A bit for each entry point that an aimed window does without. */
struct omitted_entries {
    uint32_t busy;
    uint32_t idle; /* only those of their sites that have never been hit */
};

/* For an aimed window: leaves out the frees, and those entry points. They are numbered in their
 * cookies, from `*entries` on, which advances. */
struct site_list site_list_of_aim(const struct probe_plan *plan, const __u64 *site_hits,
                                  struct omitted_entries omitted, unsigned *entries);

/* An untraced call takes about a hundredth of a trap, so a site with a smaller share of the hits
 * slows a process little. */
#define HOT_ONE_IN 100

/* Until some site has been hit, the plan's guess stands. */
static inline bool site_is_hot(uint64_t hits, uint64_t all_hits, bool guess)
{
    return all_hits ? hits * HOT_ONE_IN >= all_hits : guess;
}
