/* The single calls that windows and samples send, on their way to becoming counts. */
#pragma once

#include "trace/estimate/survivors.h"
#include "trace/events/stacks.h"

/* Returns whether the call now waits for a drain. `program` may be NULL, here and in the next. */
bool sampled_calls_take(struct stacks *stacks, struct traced_program *program,
                        const struct block_event *event);
void sampled_calls_take_growth(struct stacks *stacks, struct traced_program *program,
                               const struct growth_event *event);
/* The program's survivors, which are made on first use. */
struct survivors *sampled_calls_survivors(struct traced_program *program);
/* Gives the calls of the window that has closed their weight, and counts them in `facts`. */
void sampled_calls_weigh(struct traced_program *program, struct window_facts *facts);
/* In place of that, for a window that has failed. */
void sampled_calls_discard(struct traced_program *program);
/* Adds what the program's estimates say of `epoch`, which has just been closed. */
void sampled_calls_drain(struct traced_program *program, uint32_t epoch,
                         struct process_epoch *part);
void sampled_calls_free(struct traced_program *program);
