/* Follows a set of blocks through the scans, and splits its growth among its kinds. */
#pragma once

#include "analysis/aggregator/scan_history.h"
#include "analysis/leaks/trend.h"

_Static_assert(MOST_SCAN_READINGS <= MOST_READINGS, "a series must hold every scan");

struct scan_list {
    const struct scan_reading *items[MOST_READINGS]; /* oldest first */
    size_t count;
    const struct scan_reading *base; /* which gains are counted from; the first, or an older one */
    bool memory_grows;               /* by the readings of RSS in their time */
};

enum kind_choice {
    SET_OF_ROOT,
    SET_OF_HELD,
    SET_OF_ALL
};

struct kind_set {
    const struct scan_list *scans;
    enum kind_choice choice;
    uint64_t root;
    /* A few large blocks grow as they are filled, and not when they are allocated. */
    bool large_by_resident;
};

struct kind_share {
    const struct scanned_kind *kind; /* in the last scan */
    uint64_t peers; /* equal for kinds with one label, and for all those of large blocks */
    struct trend trend;
    bool is_clear; /* otherwise it is small and uneven, and may be noise */
    double rate;
    double base; /* its share of what its peers held at the base */
    double gain; /* since then */
};

struct kind_shares {
    ARRAY(struct kind_share) list;
};

bool kind_is_large(const struct scanned_kind *kind);
struct kind_set kind_set_of(const struct scan_list *scans, enum kind_choice choice, uint64_t root);
struct trend kind_set_trend(const struct kind_set *set);
/* Of those of its kinds that are among these peers. */
struct trend kind_set_peers_trend(const struct kind_set *set, uint64_t peers);
/* The most that the set can gain, in the time of a trend, by the turnover of its blocks alone. */
double kind_set_chance(const struct kind_set *set, const struct trend *over);
/* The kinds that the set grows by. Without a `trend`, the set is too noisy to have one, and these
 * are the kinds that grow beyond doubt by themselves. The caller frees the list. */
struct kind_shares kind_set_split(const struct kind_set *set, const struct trend *trend);
