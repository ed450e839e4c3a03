/* libbpf's helpers, and a few more for the verifier and for the target's memory.
 * libbpf's `barrier_var` keeps a check with the value that the verifier must see checked. */
#pragma once

#include <linux/bpf.h>
#include <linux/errno.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define UNUSED __attribute__((unused))
#define RELOCATED __attribute__((preserve_access_index))

#define READ_ONCE(variable) (*(volatile __typeof__(variable) *)&(variable))
#define WRITE_ONCE(variable, value) (READ_ONCE(variable) = (value))

/* The result of a bpf_loop callback, wherever that is not a constant. The verifier must see that it
 * is 0 or 1. From version 18, clang turns `f() ? 0 : 1` into `f() ^ 1` if it knows the range of f,
 * which the verifier does not know of a global function. */
static __always_inline long loop_continues_if(long condition)
{
    long stops = !condition;

    barrier_var(stops);
    return stops & 1;
}

static __always_inline __u64 user_word(__u64 address)
{
    __u64 word = 0;

    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

static __always_inline __u8 user_byte(__u64 address)
{
    __u8 byte = 0;

    bpf_probe_read_user(&byte, sizeof(byte), (void *)address);
    return byte;
}
