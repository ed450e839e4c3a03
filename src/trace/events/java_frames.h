/* Turns the Java words of one walk into frames, by the JVM's memory. */
#pragma once

#include "runtime/hotspot/live_jvm.h"
#include "trace/events/places.h"

struct java_stack {
    struct live_jvm *jvm;
    const struct runtime_memory *memory;
    bool may_skip; /* its code is walked by a frame pointer that it does not keep */
    struct java_frames frames;
};

/* `jvm` may be NULL. */
struct java_stack java_stack_begin(struct live_jvm *jvm);
/* Appends the frames of the next word of Java's. */
void java_stack_add(struct java_stack *stack, uint64_t word, struct places *places,
                    struct frame_list *out);
void java_stack_end(struct java_stack *stack);
