/* How much a window may slow a process, going by its earlier windows. */
#pragma once

#include "trace/processes/process_table.h"

/* What the probes may cost. A window is full when either is spent. */
struct allowance {
    uint64_t all_ns;
    uint64_t thread_ns; /* any one thread */
};

struct allowance window_length_usual(const struct traced_process *process);
/* For the window that is about to open. It is longer at times, if witnesses are sought. */
struct allowance window_length_choose(struct traced_process *process, bool seeks_witnesses);
/* Whether its windows have cut bursts of work short, and few long ones have followed so far. */
bool window_length_awaits_whole_bursts(const struct traced_process *process);
/* Takes the facts and the weight of a window that was not aimed. */
void window_length_learn(struct traced_process *process, const struct window_facts *facts,
                         double weight);
/* Takes what a full window has cost after its alarm, while its probes were being taken out. */
void window_length_note_overrun(struct traced_process *process, uint64_t cost_ns);
/* Learns what the last window has cost beside its stall, unless that is known. It should be called
 * as soon as the probes are out, since costs that go by the clock are no reason for longer windows.
 */
void window_length_learn_fixed_cost(struct traced_process *process);
