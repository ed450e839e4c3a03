/* Follows every path from a starting point while tracking the frame. The result stands only if
 * nothing contradicts it: paths that meet agree, and each return finds the frame empty. A start
 * that is only a guess, such as a case of a jump table, must also be confirmed: by a return, by a
 * prologue, or by meeting code whose frame is established. */
#include "binary/unwind/derived_rows.h"

#include "binary/arch/derived_frame.h"

#include <stdlib.h>
#include <string.h>

#define MAX_PADDING_NOPS 16
#define MAX_TABLE_JUMP_LENGTH 4
#define MAX_CALL_DEPTH 64
#define MAX_SP_CHANGE (1 << 24)
#define VISITS_PER_INSTRUCTION 32 /* bounds the work that a crafted file can cause */

static const struct derived_frame empty_frame = {.fp = UNKNOWN};

struct node {
    struct derived_frame frame;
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

/* How far below the start of the frame an instruction pushes or pops a register, or 0. `first` is
 * the register that the effect names, and `sp` is what its slot counts from. */
static int32_t slot_of(uint8_t number, uint8_t first, const struct effect *effect, int32_t sp)
{
    int32_t slot = first == NO_REGISTER ? UNKNOWN : moved(sp, effect->slot);

    slot = number == first ? slot : number == effect->paired ? moved(slot, 8) : UNKNOWN;
    return slot == UNKNOWN ? 0 : slot;
}

static struct derived_frame after(struct derived_frame frame, const struct instruction *instruction)
{
    const struct effect *effect = &instruction->effect;
    uint32_t clobbered = registers_changed_by(instruction);
    int32_t top = effect->sp_register == REGISTER_SP   ? frame.sp
                  : effect->sp_register == REGISTER_FP ? frame.fp
                                                       : UNKNOWN;

    if (frame.is_root || starts_root_frame(&frame, instruction))
        return (struct derived_frame){.is_root = true};
    frame.sp = moved(top, effect->sp_addend);
    if (clobbered & 1U << REGISTER_FP)
        frame.fp = effect->copied == REGISTER_SP && !effect->only_low_half
                       ? moved(frame.sp, effect->copy_addend)
                       : UNKNOWN;

    for (unsigned i = 0; i < FOLLOWED_COUNT; i++) {
        uint8_t number = followed_registers[i];

        if (!frame.saved[i]) {
            frame.saved[i] = slot_of(number, effect->pushed, effect, frame.sp);
            if (clobbered & 1U << number)
                frame.saved[i] = UNKNOWN;
        } else if (frame.saved[i] == slot_of(number, effect->popped, effect, top)) {
            frame.saved[i] = 0;
        }
    }
    return frame;
}

static int32_t common(int32_t a, int32_t b)
{
    return a == b ? a : UNKNOWN;
}

static void reach(struct analysis *analysis, struct attempt *attempt, size_t index,
                  struct derived_frame frame)
{
    struct node *node = &analysis->nodes[index];
    const struct derived_frame *known = node->attempt ? &node->frame : &frame;
    struct derived_frame met = {common(known->sp, frame.sp),
                                common(known->fp, frame.fp),
                                {common(known->saved[FOLLOWED_FP], frame.saved[FOLLOWED_FP]),
                                 common(known->saved[FOLLOWED_OTHER], frame.saved[FOLLOWED_OTHER])},
                                frame.is_root};

    if (known->is_root != frame.is_root || (met.sp == UNKNOWN && met.fp == UNKNOWN)) {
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
    struct derived_frame frame = after(analysis->nodes[index].frame, here);
    bool is_call = here->flow == FLOW_CALL;
    size_t target =
        is_call || is_direct_jump(here) ? index_of(analysis, here->target) : analysis->count;

    if (frame.is_root && ends_root_frame(here))
        return;
    attempt->confirmed |= is_in_prologue(&analysis->nodes[index].frame, &frame);
    attempt->contradicted |= is_second_prologue(&analysis->nodes[index].frame, here);
    /* Exposes a path that has run from a call that never returns into an unknown function, and
     * a guess that began amid one. */
    if (is_call && !frame.is_root)
        attempt->contradicted |= !can_call(&frame, target < analysis->count && !attempt->is_guess);
    if (here->flow == FLOW_RETURN) {
        attempt->contradicted |= !can_return(&frame) || frame.is_root;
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

static bool try_frame(struct analysis *analysis, size_t index, struct derived_frame frame,
                      bool is_guess, unsigned depth)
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
    struct derived_frame at_jump = empty_frame;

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

/* Whether a jump through a table follows, whose entries count from the address that is taken. */
static bool takes_table_base(const struct analysis *analysis, size_t index)
{
    const struct instruction *here = &analysis->code->items[index];

    for (size_t i = 1; i < MAX_TABLE_JUMP_LENGTH && index + i < analysis->count; i++)
        if (here[i].flow != FLOW_NEXT)
            return here[i].flow == FLOW_INDIRECT &&
                   (here[i].indexes_table || here[i - 1].indexes_table);
    return false;
}

/* The kernel's return address for a handler is looked up less one, like any other, so the nop
 * before the signal trampoline belongs to it. */
static bool precedes_sigreturn(const struct analysis *analysis, size_t index)
{
    const struct instruction *here = &analysis->code->items[index];

    return index + 1 < analysis->count && here->is_nop && here[1].starts_sigreturn;
}

/* It sets the number of the system call, and makes it. */
static bool is_in_sigreturn(const struct analysis *analysis, size_t index)
{
    const struct instruction *here = &analysis->code->items[index];

    return here->starts_sigreturn || (index && here[-1].starts_sigreturn);
}

/* The targets of calls are functions, and so is code whose address is taken. */
static void analyse(struct analysis *analysis, uint64_t entry)
{
    struct node *nodes = analysis->nodes;

    nodes[index_of(analysis, entry)].is_start = true;
    for (size_t i = 0; i < analysis->count; i++) {
        const struct instruction *here = &analysis->code->items[i];
        size_t target = here->target ? index_of(analysis, here->target) : analysis->count;

        if (here->flow == FLOW_CALL ||
            (here->takes_target && target < analysis->count &&
             !follows_plain_code(analysis, target) && !takes_table_base(analysis, i)))
            nodes[target].is_start = true;
        nodes[target].is_label |= is_direct_jump(here);
        nodes[i].is_start |= precedes_sigreturn(analysis, i);
    }
    for (size_t i = 0; i < analysis->count; i++)
        if (nodes[i].is_start)
            try_start(analysis, i, 0);
    try_the_rest(analysis);
}

static struct unwind_row row_of(const struct analysis *analysis, size_t index)
{
    const struct node *node = &analysis->nodes[index];
    const struct derived_frame *frame = &node->frame;
    struct unwind_row row = {.kind = ROW_OFFSET};

    if (is_in_sigreturn(analysis, index) || precedes_sigreturn(analysis, index))
        return (struct unwind_row){.kind = ROW_SIGNAL};
    if (!node->attempt || frame->is_root)
        return (struct unwind_row){.kind = node->attempt ? ROW_ROOT : ROW_UNSUPPORTED};
    row.cfa_register = frame->sp == UNKNOWN ? REGISTER_FP : REGISTER_SP;
    row.cfa_offset = (frame->sp == UNKNOWN ? frame->fp : frame->sp) + CALL_PUSH_BYTES;
    describe_saved_registers(frame, &row);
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
            /* Without that nop, the last byte of the instruction before has to do. */
            uint64_t start = here->address - (adjoins && here->starts_sigreturn &&
                                              range->row.kind != ROW_SIGNAL && here[-1].size > 1);

            if (adjoins)
                range->end = start;
            range = array_add(&out->list);
            *range = (struct derived_row){.start = start, .function = function, .row = row};
        }
        range->end = here->address + here->size;
    }
    for (size_t i = out->list.count; i--;) {
        range = &out->list.items[i];
        bool continues = i + 1 < out->list.count && range[1].function == range->function;
        range->function_end = continues ? range[1].function_end : range->end;
    }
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
