/* How BPF finds the frames of a language runtime, and the words that stand for them in a walk. */
#pragma once

#include "hotspot.h"
#include "python.h"

/* The top bits of a word in a walk's frames. */
enum frame_tag {
    TAG_NATIVE,
    TAG_SKIPPED, /* frames are missing here */
    TAG_PYTHON,
    /* Ends the Python frames of one evaluation, and has the address of that on the native stack. */
    TAG_ENTRY,
    TAG_PLACED,     /* takes its place, with the index of the native frame that the address is in */
    TAG_JAVA_CLASS, /* no frame, but the identity of the class of the methods that follow */
    TAG_JAVA_METHOD, /* an interpreted frame */
    TAG_JAVA_CODE,   /* a compiled one, or a stub's */
    TAG_KERNEL = 15,
};

#define TAG_SHIFT 60
#define TAGGED(tag, value) ((__u64)(tag) << TAG_SHIFT | (value))
#define TAG_OF(word) ((word) >> TAG_SHIFT)

/* Above its address, a TAG_ENTRY has the index of the next one, or 0. */
#define ENTRY_NEXT_SHIFT 48
#define ENTRY_ADDRESS(word) ((word) & ((1ULL << ENTRY_NEXT_SHIFT) - 1))
#define ENTRY_NEXT(word) ((word) << (64 - TAG_SHIFT) >> (64 - TAG_SHIFT + ENTRY_NEXT_SHIFT))

/* The runtimes of one program. A part is all zeroes if the program does not have that one. */
struct runtime_layout {
    struct python_layout python;
    struct hotspot_layout hotspot;
};
