/* The rules for probing follow arch/arm64/kernel/probes/decode-insn.c. */
#include "binary/arch/decoder.h"

#include "binary/arch/arm64/effects.h"
#include "binary/arch/arm64/encoding.h"

#include <stdlib.h>
#include <sys/auxv.h>

/* The architecture promises progress only to an exclusive sequence within 128 bytes. */
#define LONGEST_EXCLUSIVE_SEQUENCE 32
#define SCRATCH_REGISTERS ((REGISTER_BIT(DWARF_X19) - 1) | REGISTER_BIT(DWARF_LR))

struct decoder {
    bool checks_branch_targets; /* the CPU has BTI */
};

struct decoder *decoder_open(void)
{
    struct decoder *decoder = memory_new(1, sizeof(*decoder));

    decoder->checks_branch_targets = getauxval(AT_HWCAP2) & HWCAP2_BTI;
    return decoder;
}

void decoder_close(struct decoder *decoder)
{
    free(decoder);
}

/* They share nothing. */
void decoders_shrink(void)
{
}

static bool is_direct_call(uint32_t word)
{
    return matches(word, 0xfc000000, 0x94000000);
}

static bool describe_direct_branch(uint32_t word, struct instruction *out)
{
    enum {
        ALWAYS = 14
    };

    out->flow = FLOW_BRANCH;
    out->probing = PROBING_EMULATED;
    if (matches(word, 0x7c000000, 0x14000000)) {
        out->flow = is_direct_call(word) ? FLOW_CALL : FLOW_JUMP;
        out->target = branch_target(word, 0, 26, out->address);
    } else if (matches(word, 0xff000000, 0x54000000)) {
        out->target = branch_target(word, 5, 19, out->address);
        out->condition = field(word, 0, 4);
        out->has_condition = !field(word, 4, 1) && out->condition < ALWAYS;
        if (field(word, 4, 1)) /* bc.cond */
            out->probing = PROBING_REFUSED;
    } else if (matches(word, 0x7e000000, 0x34000000)) { /* cbz, cbnz */
        out->target = branch_target(word, 5, 19, out->address);
    } else if (matches(word, 0x7e000000, 0x36000000)) { /* tbz, tbnz */
        out->target = branch_target(word, 5, 14, out->address);
        out->immediate = field(word, 31, 1) ? 0 : 1U << field(word, 19, 5);
    } else {
        return false;
    }
    return true;
}

/* The kernel emulates none that also checks a signature, such as retaa. */
static void describe_register_branch(uint32_t word, struct instruction *out)
{
    enum {
        JUMP,
        CALL,
        RETURN
    };
    unsigned operation = field(word, 21, 3);
    bool checks_signature = field(word, 11, 1);

    if (operation == CALL)
        out->flow = FLOW_CALL;
    else if (operation == RETURN && (checks_signature || base_register(word) == DWARF_LR))
        out->flow = FLOW_RETURN;
    else
        out->flow = operation == JUMP || operation == RETURN ? FLOW_INDIRECT : FLOW_STOP;
    if (matches(word, 0xff9ffc1f, 0xd61f0000) && out->flow != FLOW_STOP)
        out->probing = PROBING_EMULATED;
}

/* Signing the link register, and checking it, leave the address in it as it is. */
static void describe_hint(uint32_t word, struct instruction *out)
{
    enum {
        PACIAZ = 24,
        PACIASP,
        PACIBZ,
        PACIBSP,
        AUTIBSP = 31,
        BTI,
        BTI_JC = 38
    };
    unsigned number = field(word, 5, 7);
    bool is_bti = number >= BTI && number <= BTI_JC && number % 2 == 0;

    out->is_nop = word == NOP;
    out->signs_link = number == PACIASP || number == PACIBSP;
    out->landing_mark = is_bti || out->signs_link;
    out->effect.is_known = out->is_nop || is_bti || (number >= PACIAZ && number <= AUTIBSP);
    /* Linux emulates a nop only from version 6.13. */
    if (out->is_nop || is_bti || (number >= PACIAZ && number <= PACIBSP))
        out->probing = PROBING_STEPPED;
}

static void describe_system(uint32_t word, struct instruction *out)
{
    uint8_t to = unless_zero(first_register(word));

    if (matches(word, 0xfffff01f, NOP)) {
        describe_hint(word, out);
    } else if (matches(word, 0xfff00000, 0xd5300000)) { /* mrs */
        out->effect.written = to;
        out->effect.clobbered = to == NO_REGISTER ? 0 : REGISTER_BIT(to);
        out->effect.is_known = true;
        /* A read of another one than the thread pointer may trap. */
        if (matches(word, 0xffffffe0, 0xd53bd040))
            out->probing = PROBING_STEPPED;
    } else if (matches(word, 0xfffff01f, 0xd503301f)) { /* a barrier */
        out->probing = PROBING_STEPPED;
    } else if (matches(word, 0xffe0001f, 0xd4000001)) { /* svc */
        out->effect.clobbered = REGISTER_BIT(DWARF_X0);
    } else if (!matches(word, 0xffc00000, 0xd5000000)) {
        out->flow = FLOW_STOP;
    }
}

static void describe_branch_or_system(uint32_t word, struct instruction *out)
{
    if (describe_direct_branch(word, out))
        return;
    out->flow = FLOW_NEXT;
    out->probing = PROBING_REFUSED;
    if (matches(word, 0xfe000000, 0xd6000000))
        describe_register_branch(word, out);
    else
        describe_system(word, out);
}

/* A walk follows only the frame pointer, so the other preserved registers may change too. */
static void describe_prologue(struct instruction *out)
{
    const struct effect *effect = &out->effect;
    bool keeps_link = effect->is_known && !(effect->clobbered & REGISTER_BIT(DWARF_LR));
    bool keeps_fp = !(effect->clobbered & REGISTER_BIT(DWARF_FP));
    bool keeps_sp = effect->sp_register == DWARF_SP && !effect->sp_addend;

    out->plain = keeps_link && keeps_fp && keeps_sp && !effect->stored;
    out->builds_frame = keeps_link && !out->plain && effect->sp_register == DWARF_SP &&
                        effect->sp_addend <= 0 && (keeps_fp || effect->copied == DWARF_SP) &&
                        (!effect->stored || out->uses_stack_slot);
}

bool decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
                    struct instruction *out)
{
    /* mov x8, #SYS_rt_sigreturn; svc #0 */
    static const uint32_t sigreturn[] = {0xd2801168, 0xd4000001};

    if (size < WORD_BYTES || address % WORD_BYTES)
        return false;

    uint32_t word = word_at(bytes);
    *out = (struct instruction){
        .address = address,
        .size = WORD_BYTES,
        .effect = NO_EFFECT,
        .starts_sigreturn =
            size >= sizeof(sigreturn) && !memcmp(bytes, sigreturn, sizeof(sigreturn)),
        .starts_with_zero = !word,
    };
    if (matches(word, 0x9e000000, 0))
        out->flow = FLOW_STOP;
    else if (matches(word, 0x1c000000, 0x14000000))
        describe_branch_or_system(word, out);
    else
        describe_effect(word, out);
    if (out->flow == FLOW_NEXT)
        describe_prologue(out);
    out->keeps_branch_type = decoder->checks_branch_targets && out->probing == PROBING_EMULATED;
    return true;
}

/* What earlier instructions have left for later ones. */
struct sequence {
    uint64_t addresses[DWARF_REGISTERS];
    uint32_t with_address;    /* a bit for each register that holds its entry there */
    uint32_t frame_size_move; /* the move that put a constant into x12 or x13, or 0 */
    uint32_t with_sum;        /* a bit for each register that holds the sum of two */
    uint32_t with_element;    /* likewise, for what was loaded by an index */
    unsigned exclusive_left;  /* instructions until an exclusive store must have come */
};

/* An address takes two instructions: adrp gives its page, and a sum or an access the rest. The code
 * is read in its order, so a register that an epilogue restores keeps its address for the code
 * that follows the return. */
static void complete_address(struct sequence *sequence, uint32_t word, struct instruction *next)
{
    const struct effect *effect = &next->effect;
    int32_t addend;
    uint8_t base = next->flow == FLOW_NEXT ? address_base(word, next, &addend) : NO_REGISTER;

    if (base != NO_REGISTER && sequence->with_address & REGISTER_BIT(base)) {
        next->target = sequence->addresses[base] + (uint64_t)(int64_t)addend;
        next->loads_target = loads_general_register(word);
        next->takes_target = matches(word, 0x1c000000, 0x10000000);
    }

    bool copies = effect->copied < DWARF_SP && !effect->only_low_half &&
                  sequence->with_address & REGISTER_BIT(effect->copied);
    uint32_t lost =
        next->uses_stack_slot ? effect->clobbered & SCRATCH_REGISTERS : effect->clobbered;
    sequence->with_address &= ~(next->flow == FLOW_CALL ? SCRATCH_REGISTERS : lost);
    if (effect->written == NO_REGISTER || !(is_adrp(word) || next->takes_target || copies))
        return;
    sequence->with_address |= REGISTER_BIT(effect->written);
    sequence->addresses[effect->written] = is_adrp(word) ? formed_address(word, next->address)
                                           : copies      ? sequence->addresses[effect->copied]
                                                         : next->target;
}

/* gcc passes the size of a frame through x12 or x13 if it is too large for a sum's constant. */
static void complete_frame_size(struct sequence *sequence, uint32_t word, struct instruction *next)
{
    uint32_t move = sequence->frame_size_move, holder = first_register(move);

    if (move && matches(word, 0xbfffffff, 0x8b2063ff | holder << 16)) {
        int32_t size = (int32_t)field(move, 5, 16);

        next->effect.sp_register = DWARF_SP;
        next->effect.sp_addend = field(word, 30, 1) ? -size : size;
    }
    if (matches(word, 0xffe0001e, 0xd280000c))
        sequence->frame_size_move = word;
    else if (next->flow != FLOW_NEXT || next->effect.clobbered & REGISTER_BIT(holder))
        sequence->frame_size_move = 0;
}

/* A jump table has distances, which are added to a base. That of a computed goto has addresses. */
static void complete_jump(struct sequence *sequence, uint32_t word, struct instruction *next)
{
    const struct effect *effect = &next->effect;
    uint32_t written = effect->written == NO_REGISTER ? 0 : REGISTER_BIT(effect->written);
    uint32_t source = effect->copied == NO_REGISTER ? 0 : REGISTER_BIT(effect->copied);
    bool is_sum = matches(word, 0xff000000, 0x8b000000) || sequence->with_sum & source;
    bool is_element = matches(word, 0xffe00c00, 0xf8600800) || sequence->with_element & source;

    if (next->flow == FLOW_INDIRECT) {
        next->indexes_table = sequence->with_sum >> base_register(word) & 1;
        next->may_jump_to_case =
            (sequence->with_sum | sequence->with_element) >> base_register(word) & 1;
    }

    uint32_t lost = effect->clobbered;
    if (next->flow != FLOW_NEXT && next->flow != FLOW_BRANCH)
        lost = SCRATCH_REGISTERS;
    sequence->with_sum = (sequence->with_sum & ~lost) | (is_sum ? written : 0);
    sequence->with_element = (sequence->with_element & ~lost) | (is_element ? written : 0);
}

/* A trap between an exclusive load and its store fails the store, and the loop would never end. */
static void protect_exclusive(struct sequence *sequence, uint32_t word, struct instruction *next)
{
    bool is_pair_swap = matches(word, 0x80200000, 0x00200000);

    if (sequence->exclusive_left) {
        sequence->exclusive_left--;
        next->probing = PROBING_REFUSED;
    }
    if (matches(word, 0x3f800000, 0x08000000) && !is_pair_swap)
        sequence->exclusive_left = field(word, 22, 1) ? LONGEST_EXCLUSIVE_SEQUENCE : 0;
}

bool decoder_decode_all(struct decoder *decoder, const uint8_t *bytes, size_t size,
                        uint64_t address, instruction_list *out)
{
    struct sequence sequence = {0};
    struct instruction next;

    for (size_t at = 0; at < size; at += WORD_BYTES) {
        if (!decoder_decode(decoder, bytes + at, size - at, address + at, &next))
            return false;
        complete_address(&sequence, word_at(bytes + at), &next);
        complete_frame_size(&sequence, word_at(bytes + at), &next);
        complete_jump(&sequence, word_at(bytes + at), &next);
        protect_exclusive(&sequence, word_at(bytes + at), &next);
        *array_add(out) = next;
    }
    return true;
}

bool instruction_is_call(const uint8_t *bytes, size_t size)
{
    return size >= WORD_BYTES &&
           (is_direct_call(word_at(bytes)) || matches(word_at(bytes), 0xfee00000, 0xd6200000));
}

uint64_t direct_call_target(const uint8_t bytes[DIRECT_CALL_BYTES], uint64_t return_address)
{
    uint32_t word = word_at(bytes + DIRECT_CALL_BYTES - WORD_BYTES);

    return is_direct_call(word) ? branch_target(word, 0, 26, return_address - WORD_BYTES)
                                : UINT64_MAX;
}

bool far_branch_find(const uint8_t *bytes, size_t size, uint64_t address, struct far_branch *out)
{
    for (size_t at = -address % WORD_BYTES; at + WORD_BYTES <= size; at += WORD_BYTES) {
        uint32_t word = word_at(bytes + at);
        if (!matches(word, 0x1c000000, 0x14000000))
            continue;

        struct instruction branch = {.address = address + at};
        if (describe_direct_branch(word, &branch)) {
            *out = (struct far_branch){branch.address, branch.target};
            return true;
        }
    }
    return false;
}
