#include "binary/code/code.h"

#include "binary/arch/calling_convention.h"
#include "binary/arch/elf_abi.h"
#include "binary/code/far_branches.h"
#include "binary/code/taken_addresses.h"
#include "binary/elf/loaded_data.h"
#include "binary/unwind/cfi.h"

#include <stdlib.h>

/* Far above what any allocator needs; they bound what a crafted file can cost. */
#define MAX_FUNCTION_BYTES (256U << 10)
#define MAX_DECODED_BYTES (2U << 20)
#define LARGE_FACTOR 4
#define MAX_EMULATED_IN_A_ROW 32
#define MAX_SEARCHED_ADDRESSES 32
#define MAX_SEARCHED_BYTES (256U << 20)
/* Telling a real branch from bytes that look like one takes another scan. */
#define MAX_RESCANNED_BYTES (16U << 20)

struct code {
    struct object *object;
    struct decoder *decoder;
    struct cfi *cfi;
    struct table functions; /* struct decoded_function *, by start */
    size_t decoded_bytes;
    unsigned factor; /* of the limits */
    struct table slots;
    struct table taken;      /* whether the file takes an address, by that address */
    struct loaded_data data; /* opened on first use */
    uint64_t start;
    uint64_t end;
    bool scanned;
    uint8_t *far_targets; /* a bit for each byte of code; NULL if the scan failed */
};

struct code *code_open(struct object *object, struct decoder *decoder)
{
    struct code *code = memory_new(1, sizeof(*code));
    code->object = object;
    code->decoder = decoder;
    code->factor = 1;
    code->cfi = cfi_open(object);
    code->functions = TABLE_OF(struct decoded_function *);
    code->taken = TABLE_OF(bool);
    code->slots = linkage_slots(object);
    object_code_range(object, &code->start, &code->end);
    return code;
}

void code_allow_large(struct code *code)
{
    code->factor = LARGE_FACTOR;
}

void code_close(struct code *code)
{
    if (!code)
        return;
    table_each (slot, &code->functions) {
        struct decoded_function *function =
            *(struct decoded_function **)table_value(&code->functions, slot);
        array_free(&function->instructions);
        free(function);
    }
    table_free(&code->functions);
    table_free(&code->slots);
    table_free(&code->taken);
    loaded_data_close(&code->data);
    cfi_close(code->cfi);
    free(code->far_targets);
    free(code);
}

bool code_decode(struct code *code, uint64_t address, struct instruction *out)
{
    uint8_t bytes[INSTRUCTION_MAX_SIZE];
    size_t size = object_read_code(code->object, address, bytes, sizeof(bytes));
    return size && decoder_decode(code->decoder, bytes, size, address, out);
}

bool code_decode_first(struct code *code, uint64_t address, struct instruction *out)
{
    return code_decode(code, address, out) &&
           (!out->landing_mark || code_decode(code, address + out->size, out));
}

const struct instruction *function_jump_target(const struct decoded_function *function,
                                               uint64_t address)
{
    const struct instruction *found = instruction_list_find(&function->instructions, address);

    if (found)
        return found;
    found = instruction_list_find(&function->instructions, address - 1);
    return found && found->is_locked ? found : NULL;
}

static bool sweep(struct code *code, struct decoded_function *function)
{
    uint64_t size = function->end - function->start;
    if (size > code->factor * MAX_FUNCTION_BYTES ||
        code->decoded_bytes + size > code->factor * MAX_DECODED_BYTES)
        return false;
    code->decoded_bytes += size;
    uint8_t *bytes = memory_new(size, 1);
    bool good =
        object_read_code(code->object, function->start, bytes, size) == size &&
        decoder_decode_all(code->decoder, bytes, size, function->start, &function->instructions);
    free(bytes);
    return good;
}

/* Marks their targets too. */
static bool branches_agree(struct decoded_function *function)
{
    array_each (instruction, &function->instructions) {
        if ((!is_direct_jump(instruction) && instruction->flow != FLOW_CALL) ||
            instruction->target < function->start || instruction->target >= function->end)
            continue;

        const struct instruction *target = function_jump_target(function, instruction->target);
        if (!target)
            return false;
        function->instructions.items[target - function->instructions.items].is_jump_target = true;
    }
    return true;
}

/* A case that is entered with a frame has to take that down before it returns. */
static bool has_unmarked_cases(struct code *code, const struct decoded_function *function)
{
    bool has_cases = false, has_marks = false;

    array_each (next, &function->instructions) {
        has_marks |= next->landing_mark && next->address != function->start && !next->signs_link;
        has_cases = has_cases || (next->may_jump_to_case && code_has_no_frame(code, next->address));
    }
    return has_cases && !has_marks;
}

const struct decoded_function *code_function_at(struct code *code, uint64_t address)
{
    struct code_range range = cfi_function_at(code->cfi, address);
    if (address < range.start || address >= range.end)
        return NULL;
    struct decoded_function **known = table_put(&code->functions, range.start);
    if (!*known) {
        struct decoded_function *function = memory_new(1, sizeof(*function));
        function->start = range.start;
        function->end = range.end;
        function->sound = sweep(code, function) && branches_agree(function);
        function->has_unmarked_cases = has_unmarked_cases(code, function);
        *known = function;
    }
    return address < (*known)->end ? *known : NULL;
}

bool code_has_no_frame(struct code *code, uint64_t address)
{
    struct unwind_row row;
    cfi_row_at(code->cfi, address, &row);
    return row_has_no_frame(&row);
}

static bool is_emulated_up_to(struct code *code, uint64_t entry, uint64_t address)
{
    uint64_t pending[2 * MAX_EMULATED_IN_A_ROW + 1] = {entry};
    size_t count = 1;

    for (unsigned steps = 0; count; steps++) {
        struct instruction next;

        if (steps == MAX_EMULATED_IN_A_ROW)
            return true;
        if (!code_decode(code, pending[--count], &next) || !next.keeps_branch_type)
            continue;
        if (next.address == address)
            return true;
        if (is_direct_jump(&next))
            pending[count++] = next.target;
        if (next.flow == FLOW_NEXT || next.flow == FLOW_BRANCH)
            pending[count++] = next.address + next.size;
    }
    return false;
}

static bool is_entered_by_pointer(struct code *code, uint64_t entry, uint64_t address)
{
    if (!is_emulated_up_to(code, entry, address))
        return false;

    const bool *known = table_find(&code->taken, entry);
    if (known || code->taken.count == MAX_SEARCHED_ADDRESSES ||
        code->taken.count * (code->end - code->start) > MAX_SEARCHED_BYTES)
        return !known || *known;
    return *(bool *)table_put(&code->taken, entry) =
               address_may_be_taken(code->object, code->decoder, entry);
}

bool code_return_skips_landing(struct code *code, uint64_t entry, const struct instruction *last)
{
    if (!last->keeps_branch_type)
        return false;

    const struct decoded_function *function = code_function_at(code, last->address);
    return is_entered_by_pointer(code, entry, last->address) ||
           (function && (function->has_unmarked_cases ||
                         (function->start == last->address &&
                          is_entered_by_pointer(code, function->start, last->address))));
}

const struct got_slot *code_slot_of(struct code *code, const struct instruction *jump)
{
    uint64_t slot = jump->flow == FLOW_SLOT ? jump->target : 0;

    if (is_direct_jump(jump)) {
        uint8_t stub[PLT_STUB_MAX_SIZE];
        size_t size = object_read_code(code->object, jump->target, stub, sizeof(stub));

        slot = plt_stub_slot(code->decoder, stub, size, jump->target);
    }
    return slot ? table_find(&code->slots, slot) : NULL;
}

uint64_t code_first_pointer_at(struct code *code, uint64_t address)
{
    uint64_t value;

    if (!code->data.object)
        code->data = loaded_data_open(code->object);
    return loaded_data_read_words(&code->data, address, &value, 1) ? value : 0;
}

static bool mark_target(struct far_branch branch, void *context)
{
    struct code *code = context;
    uint64_t at = branch.to - code->start;
    if (at < code->end - code->start)
        code->far_targets[at / 8] |= 1U << (at % 8);
    return true;
}

struct target_range {
    struct code *code;
    uint64_t first;
    uint64_t last;
};

/* Whether a branch misses the range, or is only a part of other instructions. */
static bool is_harmless(struct far_branch branch, void *context)
{
    const struct target_range *range = context;
    if (branch.to < range->first || branch.to > range->last)
        return true;
    const struct decoded_function *function = code_function_at(range->code, branch.from);
    if (!function || !function->sound)
        return false;
    array_each (instruction, &function->instructions)
        if (branch.from - instruction->address < instruction->size)
            return instruction->target != branch.to;
    return false;
}

bool code_has_far_branch_into(struct code *code, uint64_t first, uint64_t last)
{
    uint64_t size = code->end - code->start;
    if (!code->scanned && size <= MAX_SCANNED_BYTES) {
        code->far_targets = memory_new(size / 8 + 1, 1);
        if (!far_branches_each(code->object, mark_target, code)) {
            free(code->far_targets);
            code->far_targets = NULL;
        }
    }
    code->scanned = true;
    if (!code->far_targets || first < code->start || last >= code->end)
        return true;
    for (uint64_t at = first - code->start; at <= last - code->start; at++)
        if (code->far_targets[at / 8] & (1U << (at % 8)))
            return size > MAX_RESCANNED_BYTES ||
                   !far_branches_each(code->object, is_harmless,
                                      &(struct target_range){code, first, last});
    return false;
}
