/* Turns the words of a walk into Java frames, and remembers what it has read for that. */
#pragma once

#include "runtime/hotspot/hotspot.h"

struct java_frame {
    const char *function; /* NULL stands for frames that are missing */
    const char *file;     /* or NULL */
    uint32_t line;
};

#define UNKNOWN_JAVA_METHOD "[unknown Java method]"

/* Of one walk. */
struct java_frames {
    ARRAY(struct java_frame) list; /* of the latest word */
    uint64_t class;                /* the latest with TAG_JAVA_CLASS */
};

/* All zeroes is an empty one. */
struct java_names {
    struct table methods;  /* struct java_method * by a hash of its address and class */
    struct table compiled; /* by a compile id */
    struct table stubs;    /* char * by a word */
    size_t bytes;
};

static inline bool word_is_of_java(uint64_t word)
{
    return TAG_OF(word) >= TAG_JAVA_CLASS && TAG_OF(word) <= TAG_JAVA_CODE;
}

/* Takes the next such word of a walk, and replaces the list by its frames, the innermost first.
 * Their texts hold until the next call. */
void java_names_of(struct java_names *names, const struct hotspot *jvm,
                   const struct runtime_memory *memory, uint64_t word, struct java_frames *out);
void java_names_free(struct java_names *names);
