/* Defines the frames that are no machine code, in the open epoch. */
#pragma once

#include "trace/context.h"

/* Of one stack, leaf first. */
struct frame_list {
    ARRAY(struct frame) list;
    bool has_gap;
};

struct places {
    struct trace_context *context;
    struct table defined; /* the keys that the open epoch has */
};

struct places places_new(struct trace_context *context);
void places_free(struct places *places);
/* Appends a frame. `file` may be NULL. */
void places_add(struct places *places, enum frame_kind kind, const char *function, const char *file,
                uint32_t line, struct frame_list *out);
/* Appends the frame that says that others are missing, unless that is the last one. */
void places_add_gap(struct places *places, struct frame_list *out);
