/* An instruction that the kernel emulates costs a quarter of one that it single-steps, so a probe
 * moves forward to the first such. It moves only along straight code that stores nothing outside
 * its own frame, so a freed block cannot yet have reached another thread. */
#include "binary/code/entry.h"

#include "binary/arch/calling_convention.h"

#define MAX_MOVED_INSTRUCTIONS 32
/* In instructions: Go's stack check, and the code that saves and restores its arguments. */
#define MAX_GO_CHECK 8
#define MAX_GO_SPILLS 64

/* For each register, the one whose value at the entry it holds now, or NO_REGISTER. */
struct origins {
    uint8_t of[DWARF_REGISTERS];
};

static uint8_t holder_of(const struct origins *origins, unsigned original)
{
    if (origins->of[original] == original)
        return original;
    for (unsigned holder = 0; holder < DWARF_REGISTERS; holder++)
        if (origins->of[holder] == original && register_can_hold_argument(holder))
            return holder;
    return NO_REGISTER;
}

static bool jumps_into(const struct decoded_function *function, uint64_t first, uint64_t last)
{
    array_each (instruction, &function->instructions)
        if (is_direct_jump(instruction) && instruction->target >= first &&
            instruction->target <= last)
            return true;
    return false;
}

/* One that is made from within a frame cannot lead to code that has none. */
static bool has_computed_jump(struct code *code, const struct decoded_function *function,
                              bool site_has_frame)
{
    array_each (instruction, &function->instructions)
        if (instruction->flow == FLOW_INDIRECT &&
            (site_has_frame || code_has_no_frame(code, instruction->address)))
            return true;
    return false;
}

static bool neighbour_jumps_into(struct code *code, uint64_t first, uint64_t last)
{
    uint64_t at = first > NEAR_BRANCH_REACH ? first - NEAR_BRANCH_REACH : 0;
    while (at < last + NEAR_BRANCH_REACH) {
        const struct decoded_function *neighbour = code_function_at(code, at);
        if (neighbour && (!neighbour->sound || jumps_into(neighbour, first, last)))
            return true;
        at = neighbour ? neighbour->end : at + 1;
    }
    return false;
}

/* Whether `site` runs once for each call of `entry` and never otherwise. */
static bool only_reached_from(struct code *code, const struct table *entries, uint64_t entry,
                              uint64_t site, bool has_frame)
{
    const struct decoded_function *function = code_function_at(code, entry);
    if (!function || !function->sound || function->start != entry || site >= function->end)
        return false;
    for (uint64_t at = entry + 1; at <= site; at++)
        if (table_find(entries, at))
            return false;
    return !has_computed_jump(code, function, has_frame) && !jumps_into(function, entry, site) &&
           !neighbour_jumps_into(code, entry + 1, site) &&
           !code_has_far_branch_into(code, entry + 1, site);
}

/* What a function has built of its frame. Places are in bytes below the entry's stack pointer. */
struct prologue {
    int64_t bytes;
    int64_t saved_fp; /* or 0 */
    bool has_frame_pointer;
};

/* Returns false if a site could not describe the frame after the instruction. */
static bool build_frame(struct prologue *frame, const struct effect *effect)
{
    frame->bytes -= effect->sp_addend;

    int64_t place = frame->bytes - effect->slot;
    if (effect->stored && place < effect->stored)
        return false;
    if (effect->pushed == REGISTER_FP && !frame->has_frame_pointer)
        frame->saved_fp = place;
    if (effect->written == REGISTER_FP) {
        frame->has_frame_pointer = true;
        return frame->saved_fp && frame->bytes - effect->copy_addend == frame->saved_fp;
    }
    return frame->bytes % STACK_ALIGNMENT == 0 && frame->bytes / STACK_ALIGNMENT <= MAX_ENTRY_FRAME;
}

static void follow_copy(struct origins *origins, const struct effect *effect)
{
    bool copies = effect->copied != NO_REGISTER && !effect->only_low_half;
    uint8_t origin = copies ? origins->of[effect->copied] : NO_REGISTER;

    for (unsigned i = 0; i < DWARF_REGISTERS; i++)
        if (effect->clobbered & REGISTER_BIT(i))
            origins->of[i] = i == effect->written ? origin : NO_REGISTER;
}

/* Finds the first instruction that is probed at least as well as `wanted`. */
static bool move_to(struct code *code, const struct table *entries, enum probing wanted,
                    uint64_t entry, uint32_t needed, struct entry_site *site)
{
    struct origins origins;
    for (unsigned i = 0; i < DWARF_REGISTERS; i++)
        origins.of[i] = i;

    struct prologue frame = {0};
    struct instruction next;
    uint64_t at = entry;
    for (unsigned passed = 0;; passed++, at += next.size) {
        if (passed > MAX_MOVED_INSTRUCTIONS || !code_decode(code, at, &next))
            return false;
        if (next.probing >= wanted)
            break;
        if (!next.plain && !(next.builds_frame && build_frame(&frame, &next.effect)))
            return false;
        follow_copy(&origins, &next.effect);
    }
    /* A return is kept for the call's end, if the entry can do without it. */
    if (next.flow == FLOW_RETURN && at != entry && wanted == PROBING_EMULATED)
        return false;
    /* A probe on a call can kill a process that has a shadow stack. */
    if ((next.flow == FLOW_CALL && at != entry) ||
        (next.flow == FLOW_RETURN && code_return_skips_landing(code, entry, &next)))
        return false;

    *site = (struct entry_site){.address = at,
                                .frame_bytes = (uint16_t)frame.bytes,
                                .has_frame_pointer = frame.has_frame_pointer,
                                .stepped = next.probing != PROBING_EMULATED};
    for (unsigned i = 0; i < DWARF_REGISTERS; i++) {
        site->holders[i] = holder_of(&origins, i);
        if ((needed >> i & 1) && site->holders[i] == NO_REGISTER)
            return false;
    }
    return at == entry || only_reached_from(code, entries, entry, at, frame.bytes);
}

bool entry_find(struct code *code, const struct table *entries, bool cheapest, uint64_t entry,
                uint32_t needed, struct entry_site *site)
{
    return (cheapest && move_to(code, entries, PROBING_EMULATED, entry, needed, site)) ||
           move_to(code, entries, PROBING_STEPPED, entry, needed, site);
}

bool entry_choose(struct code *code, const struct table *entries, bool cheapest, uint64_t *address,
                  struct probe_cookie *cookie)
{
    __u8 *const arguments[] = {&cookie->size, &cookie->count, &cookie->align, &cookie->pointer};
    struct entry_site site;
    uint32_t needed = 0;

    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        if (*arguments[i] != NO_ARGUMENT)
            needed |= 1U << *arguments[i];
    if (!entry_find(code, entries, cheapest, *address, needed, &site))
        return false;
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        if (*arguments[i] != NO_ARGUMENT)
            *arguments[i] = site.holders[*arguments[i]];
    if (site.stepped)
        cookie->flags |= PROBE_SINGLE_STEPPED;
    if (site.has_frame_pointer)
        cookie->flags |= PROBE_HAS_FRAME_POINTER;
    cookie->frame = site.frame_bytes / STACK_ALIGNMENT;
    *address = site.address;
    return true;
}

bool entry_is_loop_head(struct code *code, uint64_t entry)
{
    const struct decoded_function *function = code_function_at(code, entry);
    return function && jumps_into(function, entry, entry);
}

/* Whether the code at `at` runs straight to a call, and on to a jump to `entry`. */
static bool calls_and_restarts(struct code *code, uint64_t at, uint64_t entry)
{
    struct instruction next;
    bool called = false;

    for (unsigned i = 0; i < MAX_GO_SPILLS && code_decode(code, at, &next); i++, at += next.size) {
        if (next.flow != FLOW_NEXT && next.flow != FLOW_CALL)
            return called && next.flow == FLOW_JUMP && next.target == entry;
        called |= next.flow == FLOW_CALL;
    }
    return false;
}

/* The check of a large frame has two branches. */
uint64_t entry_after_go_stack_check(struct code *code, uint64_t entry)
{
    struct instruction next;
    uint64_t at = entry, after = entry;

    for (unsigned i = 0; i < MAX_GO_CHECK && code_decode(code, at, &next); i++) {
        at += next.size;
        if (next.flow == FLOW_BRANCH && calls_and_restarts(code, next.target, entry))
            after = at;
        else if (next.flow != FLOW_NEXT)
            break;
    }
    return after;
}
