#include "binary/code/code.h"

#include "binary/elf/loaded_data.h"
#include "binary/elf/symbol_walk.h"
#include "binary/unwind/cfi.h"

#include <stdlib.h>
#include <unistd.h>

/* Far above what any allocator needs; they bound what a crafted file can cost. */
#define MAX_FUNCTION_BYTES (256U << 10)
#define MAX_DECODED_BYTES (2U << 20)
#define LARGE_FACTOR 4
/* Telling a real branch from bytes that look like one takes another scan. */
#define MAX_RESCANNED_BYTES (16U << 20)

struct code {
    struct object *object;
    struct decoder *decoder;
    struct cfi *cfi;
    struct table functions; /* struct function *, by start */
    size_t decoded_bytes;
    unsigned factor; /* of the limits */
    struct table slots;
    struct image image; /* opened on first use */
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
    code->functions = TABLE_OF(struct function *);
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
        struct function *function = *(struct function **)table_value(&code->functions, slot);
        array_free(&function->instructions);
        free(function);
    }
    table_free(&code->functions);
    table_free(&code->slots);
    image_close(&code->image);
    cfi_close(code->cfi);
    free(code->far_targets);
    free(code);
}

static size_t read_code(const struct code *code, uint64_t address, uint8_t *bytes, size_t size)
{
    uint64_t offset;
    if (!object_offset_of(code->object, address, &offset))
        return 0;
    ssize_t got = pread(object_fd(code->object), bytes, size, (off_t)offset);
    return got < 0 ? 0 : (size_t)got;
}

bool code_decode(struct code *code, uint64_t address, struct instruction *out)
{
    uint8_t bytes[INSTRUCTION_MAX_SIZE];
    size_t size = read_code(code, address, bytes, sizeof(bytes));
    return size && decoder_decode(code->decoder, bytes, size, address, out);
}

bool code_decode_first(struct code *code, uint64_t address, struct instruction *out)
{
    return code_decode(code, address, out) &&
           (!out->landing_mark || code_decode(code, address + out->size, out));
}

static int compare_address(const void *key, const void *item)
{
    uint64_t wanted = *(const uint64_t *)key;
    uint64_t address = ((const struct instruction *)item)->address;
    return (wanted > address) - (wanted < address);
}

const struct instruction *function_instruction_at(const struct function *function, uint64_t address)
{
    if (!function->instructions.count)
        return NULL;
    return bsearch(&address, function->instructions.items, function->instructions.count,
                   sizeof(struct instruction), compare_address);
}

const struct instruction *function_jump_target(const struct function *function, uint64_t address)
{
    const struct instruction *found = function_instruction_at(function, address);

    if (found)
        return found;
    found = function_instruction_at(function, address - 1);
    return found && found->is_locked ? found : NULL;
}

static bool sweep(struct code *code, struct function *function)
{
    uint64_t size = function->end - function->start;
    if (size > code->factor * MAX_FUNCTION_BYTES ||
        code->decoded_bytes + size > code->factor * MAX_DECODED_BYTES)
        return false;
    code->decoded_bytes += size;
    uint8_t *bytes = memory_new(size, 1);
    bool good = read_code(code, function->start, bytes, size) == size;
    for (size_t at = 0; good && at < size;) {
        struct instruction next;
        good = decoder_decode(code->decoder, bytes + at, size - at, function->start + at, &next);
        if (good) {
            *array_add(&function->instructions) = next;
            at += next.size;
        }
    }
    free(bytes);
    return good;
}

static bool branches_agree(const struct function *function)
{
    array_each (instruction, &function->instructions) {
        enum flow flow = instruction->flow;
        if ((flow == FLOW_JUMP || flow == FLOW_BRANCH || flow == FLOW_CALL) &&
            instruction->target >= function->start && instruction->target < function->end &&
            !function_jump_target(function, instruction->target))
            return false;
    }
    return true;
}

const struct function *code_function_at(struct code *code, uint64_t address)
{
    uint64_t start;
    uint64_t end;
    if (!cfi_function_at(code->cfi, address, &start, &end) || address < start || address >= end)
        return NULL;
    struct function **known = table_put(&code->functions, start);
    if (!*known) {
        struct function *function = memory_new(1, sizeof(*function));
        function->start = start;
        function->end = end;
        function->sound = sweep(code, function) && branches_agree(function);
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

const struct slot *code_slot_of(struct code *code, const struct instruction *jump)
{
    struct instruction stub;
    if ((jump->flow == FLOW_JUMP || jump->flow == FLOW_BRANCH) &&
        code_decode_first(code, jump->target, &stub))
        jump = &stub;
    return jump->flow == FLOW_SLOT ? table_find(&code->slots, jump->target) : NULL;
}

uint64_t code_first_pointer_at(struct code *code, uint64_t address)
{
    uint64_t value;

    if (!code->image.object)
        code->image = image_open(code->object);
    return image_read_words(&code->image, address, &value, 1) ? value : 0;
}

static bool mark_target(struct branch branch, void *context)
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
static bool is_harmless(struct branch branch, void *context)
{
    const struct target_range *range = context;
    if (branch.to < range->first || branch.to > range->last)
        return true;
    const struct function *function = code_function_at(range->code, branch.from);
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
        if (!scan_far_branches(code->object, mark_target, code)) {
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
                   !scan_far_branches(code->object, is_harmless,
                                      &(struct target_range){code, first, last});
    return false;
}
