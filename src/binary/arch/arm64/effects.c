/* The groups and their masks are those of the architecture's index by encoding. */
#include "binary/arch/arm64/effects.h"

#include "binary/arch/arm64/encoding.h"

#include <stdlib.h>

static bool is_wide(uint32_t word)
{
    return word >> 31;
}

static bool sets_flags(uint32_t word)
{
    return field(word, 29, 1);
}

/* A new stack pointer is unknown unless the caller goes on to describe it. */
static void writes(struct effect *effect, uint8_t number)
{
    if (number == NO_REGISTER)
        return;
    effect->clobbered |= REGISTER_BIT(number);
    if (number == DWARF_SP)
        effect->sp_register = NO_REGISTER;
    else if (effect->written == NO_REGISTER)
        effect->written = number;
}

static void copies(uint32_t word, uint8_t from, struct effect *effect)
{
    effect->copied = from;
    effect->only_low_half = !is_wide(word);
}

static bool is_sum_with_constant(uint32_t word)
{
    return matches(word, 0x1f800000, 0x11000000);
}

static int32_t constant_of_sum(uint32_t word)
{
    int32_t amount = (int32_t)field(word, 10, 12) << 12 * field(word, 22, 1);

    return field(word, 30, 1) ? -amount : amount;
}

static void describe_sum(uint32_t word, struct instruction *out)
{
    struct effect *effect = &out->effect;
    uint8_t to = first_register(word), from = base_register(word);
    int32_t addend = constant_of_sum(word);

    /* A comparison subtracts its constant. */
    out->immediate = (uint32_t)(sets_flags(word) && to == SP_OR_ZERO ? -addend : abs(addend));
    if (sets_flags(word))
        to = unless_zero(to);
    writes(effect, to);
    if (to == DWARF_SP && is_wide(word) && (from == DWARF_SP || from == DWARF_FP)) {
        effect->sp_register = from;
        effect->sp_addend = addend;
    } else if (to < DWARF_SP && from == DWARF_SP) {
        copies(word, DWARF_SP, effect);
        effect->copy_addend = addend;
    }
}

/* A run of ones, rotated within an element, which is repeated. Gives the low half. */
static uint32_t logical_constant(uint32_t word)
{
    uint32_t length_bits = field(word, 22, 1) << 6 | (~field(word, 10, 6) & 63);
    if (length_bits < 2)
        return 0;

    unsigned size = 1U << (31 - __builtin_clz(length_bits));
    unsigned last_one = field(word, 10, 6) % size, rotation = field(word, 16, 6) % size;
    uint32_t value = 0;
    for (unsigned bit = 0; bit < 32; bit++)
        value |= (uint32_t)((bit + rotation) % size <= last_one) << bit;
    return value;
}

static void describe_move_of_constant(uint32_t word, struct instruction *out)
{
    enum {
        INVERTED = 0,
        ZERO_FILLED = 2
    };
    uint64_t part = (uint64_t)field(word, 5, 16) << 16 * field(word, 21, 2);

    out->immediate = (uint32_t)(field(word, 29, 2) == INVERTED ? ~part : part);
    out->effect.gives_zero = field(word, 29, 2) == ZERO_FILLED && !part;
}

/* A shift has its amount as the constant. An extraction has those of the shift and the mask that it
 * stands for. */
static void describe_bit_field(uint32_t word, struct instruction *out)
{
    uint32_t rotation = field(word, 16, 6), last = field(word, 10, 6),
             top = is_wide(word) ? 63 : 31;

    if (last == top) {
        out->immediate = rotation;
    } else if (last + 1 == rotation) {
        out->immediate = top - last;
    } else if (last >= rotation) {
        out->immediate = (uint32_t)((2ULL << (last - rotation)) - 1);
        out->displacement = rotation;
    }
}

static void describe_with_constant(uint32_t word, struct instruction *out)
{
    uint8_t to = unless_zero(first_register(word));

    out->effect.is_known = true;
    if (is_sum_with_constant(word)) {
        describe_sum(word, out);
        return;
    }
    if (matches(word, 0x1f000000, 0x10000000)) { /* adr, adrp */
        out->probing = PROBING_EMULATED;
        out->takes_target = !is_adrp(word);
        out->target = out->takes_target ? formed_address(word, out->address) : 0;
    } else if (matches(word, 0x1f800000, 0x11800000)) { /* a sum with a tag */
        to = first_register(word);
    } else if (matches(word, 0x1f800000, 0x12000000)) { /* and, orr, eor, ands */
        out->immediate = logical_constant(word);
        to = field(word, 29, 2) == 3 ? to : first_register(word);
    } else if (matches(word, 0x1f800000, 0x12800000)) {
        describe_move_of_constant(word, out);
    } else if (matches(word, 0x3f800000, 0x13000000)) { /* a move of a bit field */
        describe_bit_field(word, out);
    }
    writes(&out->effect, to);
}

static void describe_with_registers(uint32_t word, struct instruction *out)
{
    struct effect *effect = &out->effect;
    bool only_sets_flags = matches(word, 0x1fe00000, 0x1a400000) || /* ccmp */
                           (matches(word, 0x1fe00000, 0x1a000000) && field(word, 10, 6));
    bool can_write_sp = matches(word, 0x3f200000, 0x0b200000) || /* a sum with an extension */
                        matches(word, 0xffe0fc00, 0x9ac01000);   /* irg */

    effect->is_known = true;
    /* paciasppc and its kin sign the link register with their own address, so none can be stepped.
     */
    if (matches(word, 0xffff801f, 0xdac1801e)) {
        out->probing = PROBING_REFUSED;
        return;
    }
    if (!only_sets_flags)
        writes(effect, can_write_sp ? first_register(word) : unless_zero(first_register(word)));
    if (matches(word, 0x7fe0ffe0, 0x2a0003e0)) { /* mov */
        copies(word, unless_zero(field(word, 16, 5)), effect);
        effect->gives_zero = effect->copied == NO_REGISTER;
    }
}

/* Only conversions, and moves out of a vector, can write a general register. */
static void describe_with_vectors(uint32_t word, struct instruction *out)
{
    bool converts = matches(word, 0x5f20fc00, 0x1e200000) || matches(word, 0x5f200000, 0x1e000000);
    unsigned operation = field(word, 16, 3);
    bool from_general = operation == 2 || operation == 3 || operation == 7;

    out->effect.is_known = true;
    if ((converts && !from_general) || matches(word, 0xbfe0ec00, 0x0e002c00))
        writes(&out->effect, unless_zero(first_register(word)));
}

/* A load or store of one register or two. */
struct access {
    bool loads;
    bool is_vector;
    bool is_pair;
    bool has_offset;      /* a constant one */
    bool moves_base;      /* by the offset, */
    bool moves_base_last; /* after the access */
    int32_t offset;
    uint8_t bytes; /* of each register; 0 for a prefetch */
};

static bool read_pair(uint32_t word, struct access *access)
{
    enum {
        MOVES_LAST = 1,
        MOVES_FIRST = 3
    };
    unsigned size = word >> 30, form = field(word, 23, 2);

    access->is_pair = access->has_offset = true;
    access->loads = field(word, 22, 1);
    access->bytes = access->is_vector ? 4 << size : 4 << (size / 2);
    access->offset = signed_field(word, 15, 7) * access->bytes;
    access->moves_base = form == MOVES_LAST || form == MOVES_FIRST;
    access->moves_base_last = form == MOVES_LAST;
    return size < 3 && (access->is_vector || size != 1 || access->loads);
}

static bool read_single(uint32_t word, struct access *access)
{
    enum {
        MOVES_LAST = 1,
        BY_REGISTER = 2,
        MOVES_FIRST = 3
    };
    unsigned size = word >> 30, operation = field(word, 22, 2), form = field(word, 10, 2);

    access->loads = access->is_vector ? operation & 1 : operation;
    access->bytes = access->is_vector && operation & 2 ? 16 : 1 << size;
    if (field(word, 24, 1)) {
        access->has_offset = true;
        access->offset = (int32_t)field(word, 10, 12) * access->bytes;
    } else if (!field(word, 21, 1)) {
        access->has_offset = true;
        access->offset = signed_field(word, 12, 9);
        access->moves_base = form == MOVES_LAST || form == MOVES_FIRST;
        access->moves_base_last = form == MOVES_LAST;
    } else if (form != BY_REGISTER) {
        return false;
    }
    if (!access->is_vector && size == 3 && operation == 2)
        access->bytes = 0;
    return true;
}

static bool read_access(uint32_t word, struct access *access)
{
    *access = (struct access){.is_vector = field(word, 26, 1)};
    if (matches(word, 0x3a000000, 0x28000000))
        return read_pair(word, access);
    return matches(word, 0x3a000000, 0x38000000) && read_single(word, access);
}

static void describe_stack_slot(const struct access *access, uint8_t first, uint8_t second,
                                struct effect *effect)
{
    if (access->moves_base)
        effect->sp_addend = access->offset;
    if (access->loads)
        effect->slot = access->moves_base_last ? 0 : access->offset;
    else
        effect->slot =
            access->moves_base_last ? -access->offset : access->offset - effect->sp_addend;
    if (access->is_vector || access->bytes != 8)
        return;
    *(access->loads ? &effect->popped : &effect->pushed) = first;
    effect->paired = second;
}

static void describe_access(uint32_t word, const struct access *access, struct instruction *out)
{
    struct effect *effect = &out->effect;
    uint8_t first = unless_zero(first_register(word)), base = base_register(word);
    uint8_t second = access->is_pair ? unless_zero(field(word, 10, 5)) : NO_REGISTER;

    effect->is_known = true;
    out->displacement = access->moves_base_last ? 0 : (uint32_t)access->offset;
    if (!access->loads) {
        effect->stored = access->bytes << access->is_pair;
        out->stores_unseen_offset = base != DWARF_SP && (effect->stored > 8 || !access->has_offset);
        effect->gives_zero = !access->is_vector && first == NO_REGISTER && second == NO_REGISTER;
    } else if (!access->is_vector && access->bytes) {
        writes(effect, first);
        writes(effect, second);
    }
    if (base != DWARF_SP && access->moves_base)
        effect->clobbered |= REGISTER_BIT(base);
    if (base == DWARF_SP && access->has_offset) {
        describe_stack_slot(access, first, second, effect);
        out->uses_stack_slot = true;
    }
}

/* An exclusive access fails if a trap comes before it, and the three instructions of a copy must
 * lie together. Older kernels emulate a load from the code, and crash in doing so. */
static bool can_be_stepped(uint32_t word)
{
    return !matches(word, 0x3f800000, 0x08000000) && !matches(word, 0x3b200c00, 0x19000400) &&
           !matches(word, 0x3b000000, 0x18000000);
}

static void describe_load_or_store(uint32_t word, struct instruction *out)
{
    struct access access;

    if (read_access(word, &access)) {
        describe_access(word, &access, out);
        return;
    }
    if (!can_be_stepped(word))
        out->probing = PROBING_REFUSED;
    /* Vector structures go to no general register, and those of the second form move the base. */
    if (!field(word, 26, 1))
        writes(&out->effect, unless_zero(first_register(word)));
    else if (matches(word, 0xbe800000, 0x0c800000))
        writes(&out->effect, base_register(word));
}

void describe_effect(uint32_t word, struct instruction *out)
{
    out->probing = PROBING_STEPPED;
    if (matches(word, 0x1c000000, 0x10000000)) {
        describe_with_constant(word, out);
    } else if (matches(word, 0x0e000000, 0x0a000000)) {
        describe_with_registers(word, out);
    } else if (matches(word, 0x0e000000, 0x0e000000)) {
        describe_with_vectors(word, out);
    } else if (matches(word, 0x0a000000, 0x08000000)) {
        describe_load_or_store(word, out);
    } else {
        /* A thread's first scalable vector instruction traps, also while it is stepped. */
        out->probing = PROBING_REFUSED;
        if (matches(word, 0xffa0f01f, 0x0420501f)) /* addvl sp */
            writes(&out->effect, DWARF_SP);
    }
    out->effect.is_known &= out->effect.sp_register != NO_REGISTER;
}

uint8_t address_base(uint32_t word, const struct instruction *instruction, int32_t *addend)
{
    struct access access;

    if (is_sum_with_constant(word) && is_wide(word) && !sets_flags(word)) {
        *addend = constant_of_sum(word);
        return base_register(word);
    }
    *addend = (int32_t)instruction->displacement;
    return read_access(word, &access) && access.has_offset ? base_register(word) : NO_REGISTER;
}

bool loads_general_register(uint32_t word)
{
    struct access access;

    return read_access(word, &access) && access.loads && !access.is_vector && access.bytes;
}
