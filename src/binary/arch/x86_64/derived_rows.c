/* Follows every path from a starting point while tracking the frame. The result stands only if
 * nothing contradicts it: paths that meet agree, and each return finds the frame empty. A start
 * that is only a guess, such as a case of a jump table, must also be confirmed: by a return, or by
 * meeting code whose frame is established. */
#include "binary/arch/derived_rows.h"

#include <stdlib.h>
#include <string.h>

#define UNKNOWN INT32_MIN
#define MAX_PADDING_NOPS 16
#define MAX_CALL_DEPTH 64
#define MAX_SP_CHANGE (1 << 24)
#define MAX_XOR_BYTES 3
#define VISITS_PER_INSTRUCTION 32 /* bounds the work that a crafted file can cause */

/* The callee-saved registers that the unwinder follows. */
enum followed {
    FOLLOWED_BP,
    FOLLOWED_BX,
    FOLLOWED_COUNT
};

static const uint8_t followed_registers[FOLLOWED_COUNT] = {DWARF_BP, DWARF_BX};

/* Distances in bytes below the return address. */
struct frame {
    int32_t sp;
    int32_t bp;                    /* where it is a frame pointer */
    int32_t saved[FOLLOWED_COUNT]; /* 0 while the register holds the caller's value */
    int32_t is_root;
};

static const struct frame empty_frame = {.bp = UNKNOWN};

struct node {
    struct frame frame;
    uint32_t attempt; /* that set the frame, or 0 */
    bool is_start;
    bool is_label;
    bool tried;
    bool never_returns;
};

struct analysis {
    const instruction_list *code;
    struct node *nodes;
    size_t count;
    uint32_t attempts;
    size_t visits_left;
};

struct attempt {
    uint32_t id;
    ARRAY(size_t) pending;
    ARRAY(size_t) claimed;
    bool is_guess;
    bool contradicted;
    bool confirmed;
    bool returns;
};

/* The index of the instruction at `address`, or `count`. */
static size_t index_of(const struct analysis *analysis, uint64_t address)
{
    const struct instruction *found = instruction_list_find(analysis->code, address);

    return found ? (size_t)(found - analysis->code->items) : analysis->count;
}

static bool is_computed_jump(const struct instruction *instruction)
{
    return instruction->flow == FLOW_SLOT || instruction->flow == FLOW_INDIRECT;
}

/* Whether it does some work and then goes on to the next. */
static bool is_straight(const struct instruction *instruction)
{
    return instruction->flow == FLOW_NEXT && !instruction->is_nop && !instruction->starts_sigreturn;
}

/* Where the stack pointer is once `addend` has been added to a register at `distance`. */
static int32_t moved(int32_t distance, int32_t addend)
{
    int64_t sum = (int64_t)distance - addend;
    bool is_plausible = llabs(addend) < MAX_SP_CHANGE && sum >= 0 && sum <= INT32_MAX / 2;

    return distance != UNKNOWN && is_plausible ? (int32_t)sum : UNKNOWN;
}

static struct frame after(struct frame frame, const struct instruction *instruction)
{
    const struct effect *effect = &instruction->effect;
    int32_t top = effect->sp_register == DWARF_SP   ? frame.sp
                  : effect->sp_register == DWARF_BP ? frame.bp
                                                    : UNKNOWN;
    /* Start-up code does it by an xor. The longer move of a zero is a compiler's. */
    bool clears_bp =
        effect->written == DWARF_BP && effect->gives_zero && instruction->size <= MAX_XOR_BYTES;

    /* The ABI marks the outermost frame by a zero in bp, which a callee would have saved first. */
    if (frame.is_root || (clears_bp && !frame.saved[FOLLOWED_BP]))
        return (struct frame){.is_root = true};
    frame.sp = moved(top, effect->sp_addend);
    if (effect->clobbered & 1U << DWARF_BP)
        frame.bp = effect->copied == DWARF_SP && !effect->only_low_half ? frame.sp : UNKNOWN;

    for (unsigned i = 0; i < FOLLOWED_COUNT; i++) {
        uint8_t number = followed_registers[i];

        if (effect->pushed == number && !frame.saved[i])
            frame.saved[i] = frame.sp;
        else if (effect->popped == number && top > 0 && frame.saved[i] == top)
            frame.saved[i] = 0;
        else if (effect->clobbered & 1U << number && !frame.saved[i])
            frame.saved[i] = UNKNOWN;
    }
    return frame;
}

static int32_t common(int32_t a, int32_t b)
{
    return a == b ? a : UNKNOWN;
}

static void reach(struct analysis *analysis, struct attempt *attempt, size_t index,
                  struct frame frame)
{
    struct node *node = &analysis->nodes[index];
    const struct frame *known = node->attempt ? &node->frame : &frame;
    struct frame met = {common(known->sp, frame.sp),
                        common(known->bp, frame.bp),
                        {common(known->saved[FOLLOWED_BP], frame.saved[FOLLOWED_BP]),
                         common(known->saved[FOLLOWED_BX], frame.saved[FOLLOWED_BX])},
                        frame.is_root};

    if (known->is_root != frame.is_root || (met.sp == UNKNOWN && met.bp == UNKNOWN)) {
        attempt->contradicted = true;
    } else if (node->attempt && node->attempt != attempt->id) {
        attempt->confirmed = true;
        attempt->returns |= !node->never_returns;
    } else if (!node->attempt || memcmp(&met, known, sizeof(met)) != 0) {
        if (!node->attempt)
            *array_add(&attempt->claimed) = index;
        node->attempt = attempt->id;
        node->frame = met;
        *array_add(&attempt->pending) = index;
    }
}

static void try_start(struct analysis *analysis, size_t index, unsigned depth);

// NOLINTBEGIN(misc-no-recursion): MAX_CALL_DEPTH bounds it.
static bool may_return(struct analysis *analysis, size_t index, unsigned depth)
{
    if (index == analysis->count)
        return true;
    if (depth < MAX_CALL_DEPTH)
        try_start(analysis, index, depth + 1);
    return !analysis->nodes[index].never_returns;
}

static void visit(struct analysis *analysis, struct attempt *attempt, size_t index, unsigned depth)
{
    const struct instruction *here = &analysis->code->items[index];
    struct frame frame = after(analysis->nodes[index].frame, here);
    bool is_call = here->flow == FLOW_CALL;
    size_t target =
        is_call || is_direct_jump(here) ? index_of(analysis, here->target) : analysis->count;

    /* Exposes a path that has run from a call that never returns into an unknown function, and
     * a guess that began amid one. A compiler may skip the alignment only for a callee that it
     * knows. */
    if (is_call && (target == analysis->count || attempt->is_guess) && !frame.is_root &&
        frame.sp != UNKNOWN)
        attempt->contradicted |= frame.sp % 16 != 8;
    if (here->flow == FLOW_RETURN) {
        attempt->contradicted |= frame.sp != 0 || frame.is_root;
        attempt->confirmed = attempt->returns = true;
    } else if (is_direct_jump(here) || is_computed_jump(here)) {
        if (target == analysis->count) {
            attempt->returns = true;
        } else if (analysis->nodes[target].is_start && !frame.sp) {
            attempt->confirmed = true;
            attempt->returns |= may_return(analysis, target, depth);
        } else {
            reach(analysis, attempt, target, frame);
        }
    }
    if (is_call ? !may_return(analysis, target, depth)
                : here->starts_sigreturn || (here->flow != FLOW_NEXT && here->flow != FLOW_BRANCH))
        return;
    /* A callee outside this code may not return, and the label after it be another function's. */
    if (is_call && here->target && target == analysis->count && analysis->nodes[index + 1].is_label)
        return;
    /* Code runs into the next function only after a call or system call that does not return. */
    if (index + 1 < analysis->count && here[1].address == here->address + here->size &&
        !analysis->nodes[index + 1].is_start)
        reach(analysis, attempt, index + 1, frame);
}

static bool try_frame(struct analysis *analysis, size_t index, struct frame frame, bool is_guess,
                      unsigned depth)
{
    struct attempt attempt = {.id = ++analysis->attempts, .is_guess = is_guess};

    reach(analysis, &attempt, index, frame);
    while (attempt.pending.count && !attempt.contradicted) {
        if (!analysis->visits_left) {
            attempt.contradicted = true;
            break;
        }
        analysis->visits_left--;
        visit(analysis, &attempt, attempt.pending.items[--attempt.pending.count], depth);
    }

    bool stands = !attempt.contradicted && (!is_guess || attempt.confirmed);
    array_each (claimed, &attempt.claimed) {
        if (stands)
            analysis->nodes[*claimed].never_returns = !attempt.returns;
        else
            analysis->nodes[*claimed].attempt = 0;
    }
    array_free(&attempt.pending);
    array_free(&attempt.claimed);
    return stands;
}

static void try_start(struct analysis *analysis, size_t index, unsigned depth)
{
    if (analysis->nodes[index].tried)
        return;
    analysis->nodes[index].tried = true;
    try_frame(analysis, index, empty_frame, false, depth);
}
// NOLINTEND(misc-no-recursion)

/* What no direct path reaches is a case of the last jump through a table, or a function. */
static void try_the_rest(struct analysis *analysis)
{
    struct frame at_jump = empty_frame;

    for (size_t i = 0; i < analysis->count; i++) {
        const struct instruction *here = &analysis->code->items[i];
        struct node *node = &analysis->nodes[i];

        if (node->is_start)
            at_jump = empty_frame;
        if (!node->attempt && !here->is_nop &&
            !(at_jump.sp && try_frame(analysis, i, at_jump, true, 0)))
            node->is_start |=
                try_frame(analysis, i, empty_frame, true, 0) && (!i || !is_straight(here - 1));
        if (node->attempt && is_computed_jump(here) && node->frame.sp)
            at_jump = node->frame;
    }
}

/* Whether the code before an instruction runs into it, which makes it a label. */
static bool follows_plain_code(const struct analysis *analysis, size_t index)
{
    for (int i = 0; i < MAX_PADDING_NOPS && index && analysis->code->items[index - 1].is_nop; i++)
        index--;
    return index && (is_straight(&analysis->code->items[index - 1]) ||
                     analysis->code->items[index - 1].flow == FLOW_BRANCH);
}

/* The kernel's return address for a handler is looked up less one, like any other, so the nop
 * before the signal trampoline belongs to it. */
static bool precedes_sigreturn(const struct analysis *analysis, size_t index)
{
    const struct instruction *here = &analysis->code->items[index];

    return index + 1 < analysis->count && here->is_nop && here[1].starts_sigreturn;
}

/* The targets of calls are functions, and so is code whose address is taken. */
static void analyse(struct analysis *analysis, uint64_t entry)
{
    struct node *nodes = analysis->nodes;

    nodes[index_of(analysis, entry)].is_start = true;
    for (size_t i = 0; i < analysis->count; i++) {
        const struct instruction *here = &analysis->code->items[i];
        size_t target = here->target ? index_of(analysis, here->target) : analysis->count;

        if (here->flow == FLOW_CALL || (here->takes_target && target < analysis->count &&
                                        !follows_plain_code(analysis, target)))
            nodes[target].is_start = true;
        nodes[target].is_label |= is_direct_jump(here);
        nodes[i].is_start |= precedes_sigreturn(analysis, i);
    }
    for (size_t i = 0; i < analysis->count; i++)
        if (nodes[i].is_start)
            try_start(analysis, i, 0);
    try_the_rest(analysis);
}

static enum saved_kind place_of(int32_t saved, __s16 *offset)
{
    if (!saved)
        return SAVED_SAME;
    if (saved == UNKNOWN || saved >= INT16_MAX - 8)
        return SAVED_LOST;
    *offset = (__s16)(-8 - saved);
    return SAVED_AT_CFA;
}

static struct unwind_row row_of(const struct analysis *analysis, size_t index)
{
    const struct node *node = &analysis->nodes[index];
    const struct frame *frame = &node->frame;
    struct unwind_row row = {.kind = ROW_OFFSET, .return_saved = SAVED_AT_CFA, .return_offset = -8};

    if (analysis->code->items[index].starts_sigreturn || precedes_sigreturn(analysis, index))
        return (struct unwind_row){.kind = ROW_SIGNAL};
    if (!node->attempt || frame->is_root)
        return (struct unwind_row){.kind = node->attempt ? ROW_ROOT : ROW_UNSUPPORTED};
    row.cfa_register = frame->sp == UNKNOWN ? DWARF_BP : DWARF_SP;
    row.cfa_offset = (frame->sp == UNKNOWN ? frame->bp : frame->sp) + 8;
    row.fp_saved = place_of(frame->saved[FOLLOWED_BP], &row.fp_offset);
    row.extra_saved = place_of(frame->saved[FOLLOWED_BX], &row.extra_offset);
    return row;
}

static void write_rows(const struct analysis *analysis, struct derived_rows *out)
{
    struct derived_row *range = NULL;
    uint64_t function = 0;

    for (size_t i = 0; i < analysis->count; i++) {
        const struct instruction *here = &analysis->code->items[i];
        struct unwind_row row = row_of(analysis, i);
        bool adjoins = range && range->end == here->address;

        if (analysis->nodes[i].is_start)
            function = here->address;
        else if (!adjoins)
            function = 0;
        if (!adjoins || range->function != function ||
            memcmp(&row, &range->row, sizeof(row)) != 0) {
            range = array_add(&out->list);
            *range = (struct derived_row){.start = here->address, .function = function, .row = row};
        }
        range->end = here->address + here->size;
    }
    for (size_t i = out->list.count; i--;) {
        range = &out->list.items[i];
        bool continues = i + 1 < out->list.count && range[1].function == range->function;
        range->function_end = continues ? range[1].function_end : range->end;
    }
}

/* Its loader and its programs all begin by clearing bp, passing sp and _DYNAMIC on, and aligning
 * the stack. That survives stripping. */
bool is_musl_entry(const uint8_t bytes[MUSL_ENTRY_BYTES])
{
    static const uint8_t clear_and_pass[] = {0x31, 0xed, 0x48, 0x89, 0xe7, 0x48, 0x8d, 0x35};
    static const uint8_t align_and_call[] = {0x48, 0x83, 0xe4, 0xf0, 0xe8};
    const uint8_t *at = bytes + (bytes[0] == 0x48); /* rbp or ebp, by version */

    return memcmp(at, clear_and_pass, sizeof(clear_and_pass)) == 0 &&
           memcmp(at + sizeof(clear_and_pass) + 4, align_and_call, sizeof(align_and_call)) == 0;
}

void derive_rows(const instruction_list *code, uint64_t entry, struct derived_rows *out)
{
    struct analysis analysis = {
        .code = code,
        /* The extra one stands for every address outside this code. */
        .nodes = memory_new(code->count + 1, sizeof(struct node)),
        .count = code->count,
        .visits_left = code->count * VISITS_PER_INSTRUCTION,
    };

    analyse(&analysis, entry);
    write_rows(&analysis, out);
    free(analysis.nodes);
}
