/* Takes the measurements, around and within a window, from which it gets its weight. */
#pragma once

#include "trace/processes/process_table.h"

/* Forgets the earlier windows. The next one stands for the time from now on. */
void window_scale_restart(struct traced_process *process);
/* These four come in this order, the middle two while the probes are in. */
void window_scale_before_attach(struct traced_process *process);
void window_scale_after_attach(struct traced_process *process);
void window_scale_before_detach(struct traced_process *process);
/* Completes the facts, of which the caller knows those up to `is_full`, and weighs the window. A
 * failed one leaves its time to the next. */
struct sample_weight window_scale_weigh(struct traced_process *process, struct window_facts *facts);
/* In place of all four, after an aimed window. The next one stands for its time too. */
void window_scale_pass_over(struct traced_process *process, uint64_t stall_ns);
/* At the end of the run, lets a recent window stand for the CPU time since the last one too. */
void window_scale_cover_rest(struct traced_process *process);
