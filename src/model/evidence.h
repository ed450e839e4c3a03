/* Why blocks are taken to be still allocated, and so why a stack is a leak suspect. */
#pragma once

/* Recordings store these numbers. */
enum evidence {
    EVIDENCE_NONE = 0,
    /* A block that a window saw is a survivor by one of these four. */
    EVIDENCE_UNCHANGED = 1, /* its contents are as they were */
    EVIDENCE_LINKED = 2,    /* they are, but for a word or two that were written once */
    /* It is written to all the time, or its stack's blocks are reused with the same contents. */
    EVIDENCE_WEAK = 3,
    /* Found where the heap grew, by its allocation or by its first touch, and unchanged since. */
    EVIDENCE_LARGE = 4,
    /* These three come from the running sum. */
    EVIDENCE_COUNTED,
    EVIDENCE_REALLOC_GROWTH,
    EVIDENCE_SAMPLED,
    /* Scans measured the growth, and these say what links the stack to it. */
    EVIDENCE_SCANNED,
    EVIDENCE_REWRITTEN,
    EVIDENCE_TOUCHED,
    EVIDENCE_MAPPED,
    EVIDENCE_NO_STACK,
    EVIDENCE_COUNT
};

struct evidence_definition {
    const char *name; /* in JSON */
    const char *meaning;
};

extern const struct evidence_definition evidence_terms[EVIDENCE_COUNT];
