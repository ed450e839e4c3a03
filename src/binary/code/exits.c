/* A breakpoint inside an instruction, or in data, corrupts the target. So the descent from the
 * entry steps only on instructions that a linear sweep of their FDE found as well, and gives a path
 * up where the two disagree. Known code without an FDE is decoded along its paths. */
#include "binary/code/exits.h"

#include "binary/arch/calling_convention.h"

#include <stdlib.h>

#define MAX_RETURNS 2048
#define MAX_LOOSE_INSTRUCTIONS (1U << 14)
/* The code of a shared library finds its exported variables through the GOT. */
#define MAX_POINTER_LOADS 2

/* What has been done with a function. */
enum function_mark {
    MARK_OPENED = 1,
    MARK_ENTERED = 2,
    MARK_VARIABLES_FOLLOWED = 4,
    MARK_TABLE_TARGET = 8,
};

struct descent {
    struct code *code;
    const struct takeovers *takeovers;
    uint64_t entry;
    size_t steps_left;
    ARRAY(uint64_t) pending;
    ARRAY(uint64_t) after_calls;
    struct table marks;     /* enum function_mark, by a function's start */
    struct table switching; /* the starts of the functions that have a jump table, as keys */
    ARRAY(const struct decoded_function *) to_open;
    bool past_calls; /* the pending instructions come after a call */
    bool guessing;   /* they were reached by no direct branch */
    struct exits exits;
};

static bool take_step(struct descent *descent)
{
    if (!descent->steps_left)
        return false;
    descent->steps_left--;
    return true;
}

/* Returns false if the function had the mark already. */
static bool mark(struct descent *descent, const struct decoded_function *function,
                 enum function_mark which)
{
    uint8_t *marks = table_put(&descent->marks, function->start);
    bool is_new = !(*marks & which);

    *marks |= which;
    return is_new;
}

static struct reached *reach(struct descent *descent, uint64_t address)
{
    if (!table_find(&descent->exits.reached, address))
        *array_add(&descent->pending) = address;
    return table_put(&descent->exits.reached, address);
}

static struct reached *reached_at(const struct descent *descent, uint64_t address)
{
    return table_find(&descent->exits.reached, address);
}

static void give_up(struct descent *descent, const char *reason)
{
    descent->exits.gap = reason;
    descent->exits.has_unread_code = true;
}

/* Jump tables, and the landing pads of exceptions, lead to anywhere in their function. */
static void open_function(struct descent *descent, const struct decoded_function *function)
{
    if (function && mark(descent, function, MARK_OPENED))
        *array_add(&descent->to_open) = function;
}

static void open_parts(struct descent *descent)
{
    const struct table *parts = descent->takeovers->parts;
    if (!parts)
        return;
    table_each (slot, parts)
        open_function(descent, code_function_at(descent->code, table_key(parts, slot)));
}

/* The instruction from which alone `last` is reached, if that can be probed in its place; or NULL.
 */
static const struct instruction *only_before(const struct descent *descent,
                                             const struct instruction *last)
{
    const struct decoded_function *function = code_function_at(descent->code, last->address);
    if (!function || last->address == function->start || last->is_jump_target)
        return NULL;

    const struct instruction *before = last - 1;
    return before->flow == FLOW_NEXT && before->probing != PROBING_REFUSED &&
                   before->effect.is_known && before->effect.sp_register == REGISTER_SP
               ? before
               : NULL;
}

/* The register that holds, before an instruction, what `result` holds after it; or NO_REGISTER. A
 * store may be that of a result too. */
static uint8_t result_before(const struct effect *effect, uint8_t result)
{
    if (effect->stored)
        return NO_REGISTER;
    if (!(effect->clobbered & REGISTER_BIT(result)))
        return result;
    return effect->written == result && !effect->only_low_half && effect->copied != REGISTER_SP
               ? effect->copied
               : NO_REGISTER;
}

static void add_return(struct descent *descent, const struct instruction *instruction,
                       uint8_t result)
{
    const struct instruction *site =
        instruction->probing == PROBING_REFUSED ? only_before(descent, instruction) : instruction;

    /* A return that only the sweep has found must agree with the unwind data. */
    if (descent->guessing && !code_has_no_frame(descent->code, instruction->address))
        give_up(descent, "its code and its unwind data disagree");
    else if (!site || (site->flow == FLOW_RETURN &&
                       code_return_skips_landing(descent->code, descent->entry, site)))
        give_up(descent, UNPROBED_RETURN);
    else if (descent->exits.returns.count == MAX_RETURNS)
        give_up(descent, "it has too many returns");
    else
        *array_add(&descent->exits.returns) =
            (struct exit_point){site->address, result_before(&site->effect, result),
                                site->probing != PROBING_EMULATED, site->effect.sp_addend};
}

static bool is_taken_over(const struct descent *descent, uint64_t target)
{
    return target != descent->entry && table_find(descent->takeovers->addresses, target);
}

/* A variable may keep the function that the file gives it, as the hooks of glibc before 2.34 do
 * until their first call. Sites in a function that no call jumps to do no harm. */
static void follow_variable(struct descent *descent, uint64_t address)
{
    for (int i = 0; address && descent->takeovers->is_known_code && i < MAX_POINTER_LOADS; i++) {
        address = code_first_pointer_at(descent->code, address);

        const struct decoded_function *function = code_function_at(descent->code, address);
        if (function && function->start == address && !is_taken_over(descent, address))
            reach(descent, address)->is_start = true;
    }
}

static void note_pointer_jump(struct descent *descent)
{
    descent->exits.gap = "it can jump through a function pointer";
    descent->exits.jumps_by_pointer = true;
}

static void follow_jump(struct descent *descent, const struct instruction *jump)
{
    const struct got_slot *slot = code_slot_of(descent->code, jump);
    uint64_t target = jump->flow == FLOW_SLOT ? 0 : jump->target;
    if (slot)
        target = slot->address;
    if (target == descent->entry && descent->exits.restarts.count < MAX_RETURNS)
        *array_add(&descent->exits.restarts) = jump;

    if ((slot && table_find(descent->takeovers->names, slot->name)) ||
        is_taken_over(descent, target)) {
        descent->exits.taken_over = true;
    } else if (slot && slot->returns_argument && jump->flow != FLOW_BRANCH) {
        /* calloc ends in memset, whose own returns the whole program would trap on. */
        add_return(descent, jump, argument_register(0));
    } else if (target) {
        reach(descent, target)->is_start |= slot != NULL;
        reached_at(descent, jump->address)->jumps = !slot;
    } else if (slot) {
        descent->exits.gap = "it can jump to another file";
        table_put(&descent->exits.foreign_names, slot->name);
    } else {
        note_pointer_jump(descent);
        follow_variable(descent, jump->target);
    }
}

static void follow_computed_jump(struct descent *descent, const struct decoded_function *function,
                                 const struct instruction *jump)
{
    if (!function) {
        note_pointer_jump(descent);
        give_up(descent, "it has a computed jump and no unwind data");
        return;
    }
    open_function(descent, function);
    open_parts(descent);
    bool by_table =
        jump->indexes_table || (jump != function->instructions.items && jump[-1].indexes_table);
    if (by_table || !code_has_no_frame(descent->code, jump->address)) {
        table_put(&descent->switching, function->start);
        return;
    }
    const struct table *handlers = descent->takeovers->handlers;
    table_each (slot, handlers)
        reach(descent, table_key(handlers, slot))->is_start = true;
    if (handlers->count)
        return;
    note_pointer_jump(descent);
    if (!mark(descent, function, MARK_VARIABLES_FOLLOWED))
        return;
    array_each (load, &function->instructions)
        if (load->loads_target)
            follow_variable(descent, load->target);
}

/* Zeroes are the padding at the end of a section, after a call that never returns. */
static const struct instruction *decode_loose(struct descent *descent, uint64_t address)
{
    struct instruction decoded;

    if (!descent->takeovers->is_known_code ||
        descent->exits.loose.count == MAX_LOOSE_INSTRUCTIONS ||
        !code_decode(descent->code, address, &decoded) || decoded.starts_with_zero) {
        give_up(descent, "some of its code has no unwind data");
        return NULL;
    }

    struct instruction *kept = memory_new(1, sizeof(*kept));
    *kept = decoded;
    return *array_add(&descent->exits.loose) = kept;
}

static const struct instruction *decode(struct descent *descent,
                                        const struct decoded_function *function, uint64_t address)
{
    if (!function)
        return decode_loose(descent, address);

    const struct instruction *instruction = function_jump_target(function, address);
    if (!function->sound || !instruction) {
        give_up(descent, "some of its code cannot be decoded with certainty");
        return NULL;
    }
    if (mark(descent, function, MARK_ENTERED))
        *array_add(&descent->exits.functions) = function;
    return instruction;
}

static void run_on(struct descent *descent, const struct decoded_function *function,
                   const struct instruction *instruction)
{
    uint64_t next = instruction->address + instruction->size;

    /* A function ends like this after a call that never returns. What follows is another's code. */
    if (function ? next >= function->end : code_function_at(descent->code, next) != NULL) {
        bool is_padding = !function && instruction->is_nop;

        if (instruction->flow != FLOW_CALL && !is_padding && !descent->guessing)
            give_up(descent, "its code runs past its unwind data");
        return;
    }
    reached_at(descent, instruction->address)->runs_on = true;
    if (instruction->flow == FLOW_CALL && !descent->past_calls)
        *array_add(&descent->after_calls) = next;
    else
        reach(descent, next);
}

static void visit(struct descent *descent, uint64_t address)
{
    const struct decoded_function *function = code_function_at(descent->code, address);
    const struct instruction *instruction = decode(descent, function, address);
    if (!instruction)
        return;
    if (instruction->address != address) {
        reach(descent, instruction->address)->is_start = true;
        return;
    }

    struct reached *reached = reached_at(descent, address);
    reached->instruction = instruction;
    reached->before_call = !descent->past_calls;
    switch (instruction->flow) {
    case FLOW_RETURN:
        add_return(descent, instruction, REGISTER_RESULT);
        return;
    case FLOW_JUMP:
    case FLOW_SLOT:
        follow_jump(descent, instruction);
        return;
    case FLOW_INDIRECT:
        follow_computed_jump(descent, function, instruction);
        return;
    case FLOW_STOP:
        return;
    case FLOW_BRANCH:
        follow_jump(descent, instruction);
        break;
    case FLOW_CALL:
        open_function(descent, function);
        break;
    case FLOW_NEXT:
        break;
    }
    run_on(descent, function, instruction);
}

static void visit_pending(struct descent *descent)
{
    while (descent->pending.count && take_step(descent))
        visit(descent, descent->pending.items[--descent->pending.count]);
}

/* Paths that lead into each other's instructions show that some of them are not code. */
static void check_loose_code(struct descent *descent)
{
    array_each (loose, &descent->exits.loose) {
        for (unsigned i = 1 + (*loose)->is_locked; i < (*loose)->size; i++) {
            if (!reached_at(descent, (*loose)->address + i))
                continue;
            give_up(descent, "some of its code cannot be decoded with certainty");
            descent->exits.returns.count = descent->exits.restarts.count = 0;
        }
    }
}

static void mark_all_as_starts(struct descent *descent, const struct decoded_function *function)
{
    array_each (instruction, &function->instructions) {
        struct reached *reached = reached_at(descent, instruction->address);

        if (!take_step(descent))
            return;
        if (reached)
            reached->is_start = true;
    }
}

/* A table in a function's cold part can lead to anywhere in its main part. */
static void mark_table_targets(struct descent *descent)
{
    table_each (slot, &descent->switching) {
        const struct decoded_function *function =
            code_function_at(descent->code, table_key(&descent->switching, slot));

        mark_all_as_starts(descent, function);
        mark(descent, function, MARK_TABLE_TARGET);
        array_each (jump, &function->instructions) {
            const struct decoded_function *other =
                is_direct_jump(jump) ? code_function_at(descent->code, jump->target) : NULL;

            if (other && other->start != jump->target && mark(descent, other, MARK_TABLE_TARGET))
                mark_all_as_starts(descent, other);
        }
    }
}

struct exits exits_find_within(struct code *code, uint64_t entry, const struct takeovers *takeovers,
                               size_t *steps_left)
{
    struct descent descent = {
        .code = code,
        .takeovers = takeovers,
        .entry = entry,
        .steps_left = *steps_left,
        .marks = TABLE_OF(uint8_t),
        .switching = TABLE_OF(bool),
        .exits.foreign_names = TABLE_OF(bool),
        .exits.reached = TABLE_OF(struct reached),
    };
    reach(&descent, entry)->is_start = true;
    visit_pending(&descent);
    descent.past_calls = true;
    array_each (next, &descent.after_calls)
        reach(&descent, *next);
    visit_pending(&descent);
    descent.guessing = true;
    while (descent.to_open.count && descent.steps_left) {
        const struct decoded_function *function = descent.to_open.items[--descent.to_open.count];
        array_each (instruction, &function->instructions)
            reach(&descent, instruction->address);
        visit_pending(&descent);
    }
    check_loose_code(&descent);
    mark_table_targets(&descent);
    array_free(&descent.pending);
    array_free(&descent.after_calls);
    array_free(&descent.to_open);
    table_free(&descent.marks);
    table_free(&descent.switching);
    *steps_left = descent.steps_left;
    return descent.exits;
}

struct exits exits_find(struct code *code, uint64_t entry, const struct takeovers *takeovers)
{
    return exits_find_within(code, entry, takeovers, &(size_t){SIZE_MAX});
}

void exits_free(struct exits *exits)
{
    array_each (loose, &exits->loose)
        free(*loose);
    array_free(&exits->loose);
    array_free(&exits->returns);
    array_free(&exits->functions);
    array_free(&exits->restarts);
    table_free(&exits->foreign_names);
    table_free(&exits->reached);
}
