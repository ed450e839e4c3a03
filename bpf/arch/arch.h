/* What the programs know of the CPU that the Makefile's ARCH names. */
#pragma once

#include "bpf/helpers.h"
#include "shared.h"

/* The verifier takes these for constants. */
const volatile struct settings settings = {};

/* Of the running kernel. */
#define PAGE_SIZE (1ULL << settings.page_shift)
#define HUGE_PAGE_SIZE HUGE_PAGE_SIZE_FOR(PAGE_SIZE)

#ifdef __TARGET_ARCH_x86
#include "bpf/arch/x86_64/frames.h"
#include "bpf/arch/x86_64/registers.h"
#else
#include "bpf/arch/arm64/frames.h"
#include "bpf/arch/arm64/registers.h"
#endif

static __always_inline bool is_breakpoint_at(__u64 address)
{
    code_unit found = 0;

    bpf_probe_read_user(&found, sizeof(found), (void *)address);
    return found == BREAKPOINT;
}

/* Gives the walk the stack pointer and the frame pointer of its function's entry, at a site where
 * the function has a frame. A CPU whose calls push has no such sites. */
static __always_inline void walk_leave_frame(struct scratch *scratch, __u64 bytes,
                                             bool has_frame_pointer, bool is_entry)
{
    if (CALL_PUSH_BYTES)
        return;

    __u64 *registers = scratch->stack.walk.registers;
    registers[REGISTER_SP] += bytes;
    if (has_frame_pointer)
        registers[REGISTER_FP] = user_word(registers[REGISTER_FP]);
    scratch->new_frame_bytes = bytes * is_entry;
}

static __always_inline __u64 page_start(__u64 address)
{
    return address & ~(PAGE_SIZE - 1);
}

/* Rounds up. */
static __always_inline __u64 page_end(__u64 address)
{
    return page_start(address + PAGE_SIZE - 1);
}

static __always_inline __u64 min_page_start(__u64 address)
{
    return address & ~(MIN_PAGE_SIZE - 1ULL);
}
