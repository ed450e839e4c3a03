/* Holds the suspects of the traced calls against the scans, and adds those that the scans give. */
#pragma once

#include "analysis/leaks/scanned/attribution.h"
#include "analysis/leaks/verdict.h"
#include "analysis/sums/sums.h"

struct entry_indexes {
    ARRAY(size_t) list;
};

/* `traced` has the process's entries that are suspects so far. Fills in what the verdict has from
 * scans, and the rates of its causes. */
void scanned_suspects_merge(const struct aggregator *aggregator, const struct process_heap *heap,
                            const struct entry_indexes *traced, struct profile_sums *sums,
                            struct verdict *verdict);
