/* Turns the Python words of a walk into frames, by the code objects that the kernel has sent. */
#pragma once

#include "trace/events/places.h"
#include "trace/processes/process_table.h"

struct python_frames {
    struct trace_context *context;
    struct table codes; /* by the kernel's id */
};

struct python_frames python_frames_new(struct trace_context *context);
void python_frames_free(struct python_frames *frames);
/* For EVENT_MEMORY and EVENT_CODE. */
void python_frames_take(struct python_frames *frames, const struct traced_program *program,
                        const struct code_event *event);
/* Does the kernel's part for a thread that has slept all along. `program` may be NULL. */
void python_frames_of_sleeper(struct python_frames *frames, const struct traced_program *program,
                              struct stack_event *stack);
/* Gives a finished stack with its words in their true order, and without the entries. That is
 * `stack` itself if it has no Python words, and otherwise `out`. */
const struct stack_event *python_frames_arrange(const struct stack_event *stack,
                                                struct stack_event *out);
/* Appends the frame of a word with TAG_PYTHON, unless a traceback would not have it. */
void python_frames_add(struct python_frames *frames, uint64_t word, struct places *places,
                       struct frame_list *out);
/* Ends a drain. */
void python_frames_forget_idle(struct python_frames *frames);
