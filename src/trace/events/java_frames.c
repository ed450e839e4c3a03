#include "trace/events/java_frames.h"

struct java_stack java_stack_begin(struct live_jvm *jvm)
{
    if (!jvm)
        return (struct java_stack){0};
    return (struct java_stack){.jvm = jvm,
                               .memory = live_jvm_memory(jvm),
                               .may_skip = jvm->hotspot.stage != HOTSPOT_RUNNING &&
                                           !jvm->hotspot.keeps_frame_pointer};
}

void java_stack_add(struct java_stack *stack, uint64_t word, struct places *places,
                    struct frame_list *out)
{
    struct live_jvm *jvm = stack->jvm;

    if (!jvm || jvm->hotspot.stage != HOTSPOT_RUNNING) {
        places_add_gap(places, out);
        return;
    }
    java_names_of(&jvm->names, &jvm->hotspot, stack->memory, word, &stack->frames);
    array_each (frame, &stack->frames.list) {
        if (frame->function)
            places_add(places, FRAME_JAVA, frame->function, frame->file, frame->line, out);
        else
            places_add_gap(places, out);
    }
}

void java_stack_end(struct java_stack *stack)
{
    array_free(&stack->frames.list);
}
