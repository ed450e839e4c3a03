/* On x86-64, a plain frame has its return address and saved registers at its top. */
#pragma once

/* From the lowest bit: the frame's words; whether they count from the frame pointer; and how many
 * words below the return address REGISTER_FP and REGISTER_EXTRA are saved, or 0 if they are not. */
#define PLAIN_FRAME_WORDS 512
#define PLAIN_FROM_FP_SHIFT 9
#define PLAIN_FP_SHIFT 10
#define PLAIN_EXTRA_SHIFT 13
#define PLAIN_SAVED_WORDS 8
#define PLAIN_SAVES_AT_TOP 1

/* At least PLAIN_SAVED_WORDS if the register is kept in some other way. */
SHARED_INLINE __u64 plain_slot_of(__u32 how, __s64 offset)
{
    __u64 below = (__u64)(-CALL_PUSH_BYTES - offset);

    if (how == SAVED_SAME)
        return 0;
    return how == SAVED_AT_CFA && below && below % 8 == 0 ? below / 8 : PLAIN_SAVED_WORDS;
}

SHARED_INLINE __u64 plain_rule_of(const struct unwind_row *row)
{
    __u64 bytes = (__u64)(__s64)row->cfa_offset, from_fp = row->cfa_register == REGISTER_FP;

    if (row->kind != ROW_OFFSET || (!from_fp && row->cfa_register != REGISTER_SP) || !bytes ||
        bytes % 8 || bytes / 8 >= PLAIN_FRAME_WORDS || row->return_saved != SAVED_AT_CFA ||
        row->return_offset != -CALL_PUSH_BYTES)
        return 0;

    __u64 fp = plain_slot_of(row->fp_saved, row->fp_offset);
    __u64 extra = plain_slot_of(row->extra_saved, row->extra_offset);
    if ((fp | extra) >= PLAIN_SAVED_WORDS)
        return 0;
    return bytes / 8 | from_fp << PLAIN_FROM_FP_SHIFT | fp << PLAIN_FP_SHIFT |
           extra << PLAIN_EXTRA_SHIFT;
}

SHARED_INLINE __u64 plain_rule_cfa(__u64 rule, const struct walk *walk)
{
    __u64 sp = walk->registers[REGISTER_SP], from_fp = rule >> PLAIN_FROM_FP_SHIFT & 1;

    return sp + ((walk->registers[REGISTER_FP] - sp) & -from_fp) + rule % PLAIN_FRAME_WORDS * 8;
}

SHARED_INLINE void plain_restore(__u64 *value, const __u64 *saved, __u64 slot)
{
    __u64 is_saved = (slot + PLAIN_SAVED_WORDS - 1) / PLAIN_SAVED_WORDS;

    *value ^= (*value ^ saved[PLAIN_SAVED_WORDS - 1 - slot]) & -is_saved;
}

SHARED_INLINE __u64 plain_rule_saves_end(__u64 rule, __u64 cfa)
{
    (void)rule;
    return cfa;
}

SHARED_INLINE __u64 plain_rule_apply(__u64 rule, struct walk *walk, __u64 cfa, const __u64 *saved)
{
    walk->registers[REGISTER_SP] = cfa;
    plain_restore(&walk->registers[REGISTER_FP], saved,
                  (rule >> PLAIN_FP_SHIFT) % PLAIN_SAVED_WORDS);
    plain_restore(&walk->registers[REGISTER_EXTRA], saved,
                  (rule >> PLAIN_EXTRA_SHIFT) % PLAIN_SAVED_WORDS);
    return saved[PLAIN_SAVED_WORDS - 1];
}
