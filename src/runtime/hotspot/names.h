/* Turns the words of a walk into Java frames, and remembers what it has read for that. */
#pragma once

#include "runtime/hotspot/hotspot.h"

struct java_frame {
    const char *function; /* NULL stands for frames that are missing */
    const char *file;     /* or NULL */
    uint32_t line;
};

#define UNKNOWN_JAVA_METHOD "[unknown Java method]"

struct java_frames {
    ARRAY(struct java_frame) list;
};

/* All zeroes is an empty one. */
struct java_names {
    struct table methods;     /* struct java_method * by identity */
    struct table interpreted; /* by a word */
    struct table compiled;    /* by a compile id */
    struct table stubs;       /* char * by a word */
    size_t bytes;
};

/* Replaces `out` by the frames of a word with TAG_JAVA_METHOD or TAG_JAVA_CODE, the innermost
 * first. Their texts hold until the next call. */
void java_names_of(struct java_names *names, const struct hotspot *jvm,
                   const struct runtime_memory *memory, uint64_t word, struct java_frames *out);
void java_names_free(struct java_names *names);
