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
/* Gives the calls of the window that has closed their weight. */
void sampled_calls_weigh(struct traced_program *program, struct sample_weight weight);
/* In place of that, for a window that has failed. */
void sampled_calls_discard(struct traced_program *program);
/* Before they are weighed, keeps a copy of them. */
void sampled_calls_keep_window(struct traced_program *program);
/* Counts that copy once more, in the open epoch. No call may await its weight. */
void sampled_calls_repeat_window(struct traced_program *program, struct sample_weight weight);
/* Adds what the program's estimates say of `epoch`, which has just been closed. */
void sampled_calls_drain(struct traced_program *program, uint32_t epoch,
                         struct process_epoch *part);
void sampled_calls_free(struct traced_program *program);
