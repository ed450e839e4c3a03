/* What the last scans say, as every format gives it. */
#pragma once

#include "analysis/profile/profile.h"
#include "base/units.h"

/* Of one pid, or of all that were scanned. */
struct scan_findings {
    const struct aggregator *aggregator;
    struct profile_request request; /* its pid and suppressions, for the views of these scans */
    struct scan_total last;
    /* The rest is known only if each process has had a whole scan, which can be an earlier one. */
    bool knows_lost;
    struct scan_total whole;
    struct block_total lost; /* these two leave out what is suppressed */
    struct block_total certainly_lost;
    struct block_total suppressed;
};

/* `pid` is 0 for all, and `suppressions` may be NULL. Returns false if there was no scan. The
 * caller frees the findings whatever the result. */
bool scan_findings_take(const struct aggregator *aggregator, int32_t pid,
                        const struct suppressions *suppressions, struct scan_findings *out);
void scan_findings_free(struct scan_findings *findings);
/* The caller frees the profile. */
void scan_findings_profile(const struct scan_findings *findings, enum view view,
                           struct profile *out);
/* Whether a doubt applies to some of the lost blocks. */
bool scan_findings_doubt(const struct scan_findings *findings);

/* The answer for one pid, in whole sentences that are safe to print. The caller frees it. */
char *scan_findings_answer(const struct scan_findings *findings);
/* A clause such as "no block is lost". */
struct words scan_findings_lost_words(const struct scan_findings *findings);
/* Whether one of their notes tells a reader something beside the answer and the figures. */
bool scan_findings_needs_note(const struct scan_findings *findings, const struct scan_note *note);

struct scanned_pids {
    ARRAY(const struct kept_scan *) list; /* holds until the next epoch */
};

/* The last scan of each pid, that of the most memory first. The caller frees the list. */
struct scanned_pids scanned_pids_of(const struct aggregator *aggregator);
