/* Reports for people. Write errors stay in the stream, for the caller to find when it flushes. */
#ifndef MEMTRACE_VIEW_H
#define MEMTRACE_VIEW_H

#include "store.h"

/* What a recording has to say about a selection. */
struct answer {
    const struct ledger *ledger;
    const struct profile *profile;
    const struct selection *selection;
    struct recording_facts facts;
    unsigned top; /* stacks to show, 0 for all */
};

/* Of the interval that the ledger's latest epoch ended. */
void report_interval(FILE *out, const struct ledger *ledger, uint64_t start_unix_ns, unsigned top);
/* `recording` is its path, or NULL. */
void report_summary(FILE *out, const struct ledger *ledger, const char *recording, unsigned top);
void report_answer(FILE *out, const struct answer *answer);
/* On stderr, where no report would say it. */
void report_losses(const struct ledger *ledger);

#endif
