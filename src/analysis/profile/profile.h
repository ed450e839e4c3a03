/* Profiles: stacks with values, out of an aggregator. */
#pragma once

#include "analysis/leaks/leaks.h"
#include "analysis/profile/coverage.h"

/* Stacks that read the same are merged. The heaviest, or the firmest and fastest leak, is first. */
struct profile {
    const struct catalog *catalog;
    struct profile_request request; /* that it was built for */
    enum weight weight;             /* see `view_weight` */
    enum metric metric;
    bool split_threads; /* otherwise the thread of an entry's stack means nothing */
    struct quantity total;
    bool estimate;             /* some figure is one */
    bool incomplete;           /* see `aggregator_is_incomplete` */
    bool lacks_scan;           /* that is deep enough for its view, so its figures are not known */
    struct leak_search search; /* with VIEW_LEAKS, as the next */
    struct diagnosis diagnosis;
    bool has_freed_later; /* it is of VIEW_LIVE with a scope */
    struct quantity freed_later;
    struct scanned_blocks scanned; /* of `total`, with a view of a scan */
    struct quantity suppressed;    /* left out of `total` and `entries`; only the heap ever is */
    size_t suppressed_stacks;
    ARRAY(struct profile_entry) entries;
    struct stack *parts; /* what the entries of VIEW_CHURN point to */
};

int64_t quantity_weigh(struct quantity amount, enum weight weight);

void profile_build(const struct aggregator *aggregator, const struct profile_request *request,
                   struct profile *out);
/* The suspects and the diagnosis of a pid, or with 0 of all. It is empty if the heap was off. */
void profile_build_leaks(const struct aggregator *aggregator, int32_t pid,
                         const struct suppressions *suppressions, struct profile *out);
void profile_free(struct profile *profile);
double profile_share(const struct profile *profile, const struct profile_entry *entry);
/* Whether windows left its sizes unknown, and scans measured no notable stack of it either. */
bool profile_has_only_shares(const struct profile *profile);
/* Whether it is of VIEW_LEAKS, and some process was traced too briefly to have suspects. */
bool profile_lacks_verdict(const struct profile *profile);
/* Why a profile that is `incomplete` may lack something, as a clause. */
const char *profile_unseen(const struct profile *profile);
/* How many entries a limit of `top` leaves; 0 is no limit. */
size_t profile_top(const struct profile *profile, unsigned top);
/* Sums the suspect at `first` with the rest of its group, which follow it. The sum has its stack.
 * Returns how many went into it. */
size_t profile_join_suspects(const struct profile *profile, size_t first,
                             struct profile_entry *out);

/* Replaces `out` with the outermost calls that all the stacks of these profiles share, leaf first.
 * Each stack is left at least one call of its own. */
void profiles_shared_calls(const struct profile *profiles, size_t count, struct calls *out);
