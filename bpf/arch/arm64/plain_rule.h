/* On arm64, a plain frame has its return address anywhere, and the caller's frame pointer in the
 * word below that, if at all. */
#pragma once

/* From the lowest bit: the frame's size in pairs of words; whether that counts from the frame
 * pointer; whether the frame pointer is saved; and the words above the return address. */
#define PLAIN_FRAME_PAIRS 128
#define PLAIN_FROM_FP_SHIFT 7
#define PLAIN_FP_SHIFT 8
#define PLAIN_ABOVE_SHIFT 9
#define PLAIN_ABOVE_WORDS 128
#define PLAIN_SAVED_WORDS 2
#define PLAIN_SAVES_AT_TOP 0

SHARED_INLINE __u64 plain_rule_of(const struct unwind_row *row)
{
    __u64 bytes = (__u64)(__s64)row->cfa_offset, from_fp = row->cfa_register == DWARF_FP;
    __u64 above = (__u64)(-8LL - row->return_offset), saves_fp = row->fp_saved != SAVED_SAME;

    if (row->kind != ROW_OFFSET || (!from_fp && row->cfa_register != DWARF_SP) || !bytes ||
        bytes % 16 || bytes / 16 >= PLAIN_FRAME_PAIRS || row->return_saved != SAVED_AT_CFA ||
        above % 8 || above / 8 >= PLAIN_ABOVE_WORDS)
        return 0;
    if (saves_fp && (row->fp_saved != SAVED_AT_CFA || row->fp_offset != row->return_offset - 8))
        return 0;
    return bytes / 16 | from_fp << PLAIN_FROM_FP_SHIFT | saves_fp << PLAIN_FP_SHIFT |
           above / 8 << PLAIN_ABOVE_SHIFT;
}

SHARED_INLINE __u64 plain_rule_cfa(__u64 rule, const struct walk *walk)
{
    __u64 sp = walk->registers[DWARF_SP], from_fp = rule >> PLAIN_FROM_FP_SHIFT & 1;

    return sp + ((walk->registers[DWARF_FP] - sp) & -from_fp) + rule % PLAIN_FRAME_PAIRS * 16;
}

SHARED_INLINE __u64 plain_rule_saves_end(__u64 rule, __u64 cfa)
{
    return cfa - (rule >> PLAIN_ABOVE_SHIFT) * 8;
}

SHARED_INLINE __u64 plain_rule_apply(__u64 rule, struct walk *walk, __u64 cfa, const __u64 *saved)
{
    __u64 *fp = &walk->registers[DWARF_FP];

    walk->registers[DWARF_SP] = cfa;
    *fp ^= (*fp ^ saved[0]) & -(rule >> PLAIN_FP_SHIFT & 1);
    return RETURN_ADDRESS_BITS(saved[1]);
}
