/* Python makes a small object without any call that could be probed. So the CPU's watchpoints are
 * put on words in free blocks, and BPF notes the stack that makes an object there. */
#pragma once

#include "arch/arch.h"

#include <linux/types.h>

/* Every CPU has this many. */
#define WATCHED_WORDS 4
#define WATCHED_PROCESSES 64
#define WATCHED_POOL_BYTES (16U << 10)

/* The word is an object's reference count, or the first of a block that holds no object. */
struct watched_word {
    __u64 address; /* 0 while it is not watched */
    __u64 value;   /* as the latest write left it */
    __u64 type;    /* the word after it, likewise */
    __u64 stack;   /* that made what is there now; or 0 */
    __u64 born_ns;
    __u64 longest_life_ns; /* of those that have come and gone there */
    __u64 longest_lived;   /* its stack */
    __u64 cost_ns;
    __u64 alarm_ns; /* when that reaches this, user space is woken */
    __u16 is_count;
    __u16 is_primed; /* `value` is known */
    __u32 writes;
};

struct object_watch {
    struct watched_word words[WATCHED_WORDS];
    __u64 trap_ns;
    __u64 cost_ns;  /* of all its words so far, and of slow copies */
    __u64 alarm_ns; /* as for a word */
    __u32 is_armed;
    __u32 is_taken; /* by a process */
};

enum word_change {
    WORD_SAME,
    WORD_BORN,
    WORD_DIED,
};

/* A free block starts with a link within its pool, or with 0. A free object has no references. */
SHARED_INLINE int word_is_dead(__u64 address, __u64 value)
{
    return !value || (value ^ address) < WATCHED_POOL_BYTES;
}

/* Python keeps freed objects of some types for reuse, and then only their count starts again at 1.
 * A count otherwise gets to 1 only from 2. */
SHARED_INLINE enum word_change word_change_of(const struct watched_word *word, __u64 value,
                                              __u64 type)
{
    if (word_is_dead(word->address, value))
        return WORD_DIED;
    if (value == 1 && (word->value != 2 || type != word->type))
        return WORD_BORN;
    return !word->is_count && word_is_dead(word->address, word->value) ? WORD_BORN : WORD_SAME;
}
