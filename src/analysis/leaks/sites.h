/* The calls that suspects are named by. Most programs allocate through wrappers, which say nothing,
 * and a wrapper is known by the innocent allocations that go through it too. */
#pragma once

#include "analysis/aggregator/aggregator.h"
#include "analysis/sums/sums.h"

/* Some entries of a profile. */
struct entry_run {
    const struct profile_entry *items;
    size_t count;
};

/* Sets each suspect's `site`. Where many that scans gave have one site, they become a group, with a
 * number above `groups`. */
void sites_choose(const struct aggregator *aggregator, struct profile_sums *sums, uint32_t groups);
/* Equal for the suspects of a process that have one site and one cause. */
uint64_t site_key(const struct catalog *catalog, const struct profile_entry *entry);
/* The innermost function of `lead` that most of its process's growth by its cause lies under, and
 * most of its allocations do not. Returns false if there is none. */
bool sites_common_caller(const struct aggregator *aggregator, struct entry_run suspects,
                         const struct profile_entry *lead, struct call *out);
