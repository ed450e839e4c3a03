/* Chooses the instruction at which a function's calls are seen to begin. */
#pragma once

#include "binary/code/code.h"

struct entry_site {
    uint64_t address;
    /* For each register, the one that has its value of the entry here, or NO_REGISTER. */
    uint8_t holders[DWARF_REGISTERS];
    uint16_t frame_bytes;   /* that the function has taken of the stack by then */
    bool has_frame_pointer; /* that register already points at its caller's value */
    bool stepped;
};

/* Chooses the cheapest instruction that is as good as the one at `entry`, and at which the values
 * of the `needed` registers, a bit for each, are still to be had. `entries` has the addresses of
 * all entry points in the file as its keys. Without `cheapest`, it moves only as far as it must.
 * Returns false if nothing can be probed. */
bool entry_find(struct code *code, const struct table *entries, bool cheapest, uint64_t entry,
                uint32_t needed, struct entry_site *site);
/* The same for a cookie's arguments. Updates the address and the cookie. */
bool entry_choose(struct code *code, const struct table *entries, bool cheapest, uint64_t *address,
                  struct probe_cookie *cookie);

/* Whether the function jumps back to its own first instruction. */
bool entry_is_loop_head(struct code *code, uint64_t entry);
/* A Go function starts again after its stack has grown. Gives the first instruction that runs only
 * once for each call. */
uint64_t entry_after_go_stack_check(struct code *code, uint64_t entry);
