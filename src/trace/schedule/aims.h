/* An aimed window looks for blocks of the sizes that grow without witnesses. It has fewer probes
 * than other windows, and so sees more calls for its cost. Its blocks count in no rate. */
#pragma once

#include "trace/estimate/survivors.h"
#include "trace/processes/process_table.h"

/* Takes AIMED_RANGES ranges, from the latest scan of its current program. */
void aims_set(struct traced_process *process, const struct size_range *sizes);
/* Decides what its next window is aimed at, before that opens. */
void aims_choose(struct traced_process *process);
/* What that window has cost, whether it was aimed or not. */
void aims_note_cost(struct traced_process *process, uint64_t stall_ns);
/* Once that window has closed, admits its blocks unless it has failed. `later` is as for
 * `survivors_admit_aimed`. */
void aims_finish(struct traced_process *process, double later);
/* Whether scans have found growth whose stack is not known. */
bool aims_lack_witnesses(const struct traced_process *process);
