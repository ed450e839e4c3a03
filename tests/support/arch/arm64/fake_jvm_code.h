#pragma once

#define FAKE_FRAME_COMPLETE 16
#define FAKE_CALL_END 28
#define FAKE_OWN_STUBS 56
#define FAKE_BYTECODE_SLOT 72 /* below an interpreted frame's frame pointer */

// clang-format off
static const uint32_t fake_code[] = {
    0xd14053e9, /*  0 sub x9, sp, #0x14000 */
    0xf900013f, /*  4 str xzr, [x9] */
    0xd100c3ff, /*  8 sub sp, sp, #48 */
    0xa9027bfd, /* 12 stp x29, x30, [sp, #32] */
    0xa9bf0be1, /* 16 stp x1, x2, [sp, #-16]! */
    0xa8c10be1, /* 20 ldp x1, x2, [sp], #16 */
    0x9400009a, /* 24 bl the stub */
    0xa9427bfd, /* 28 ldp x29, x30, [sp, #32] */
    0x9100c3ff, /* 32 add sp, sp, #48 */
    0xf941a388, /* 36 ldr x8, [x28, #832] */
    0xeb2863ff, /* 40 cmp sp, x8 */
    0x54000048, /* 44 b.hi 52 */
    0xd65f03c0, /* 48 ret */
    0x14000093, /* 52 b into the stub */
    0x58000048, /* 56 ldr x8, 64 */
    0xd61f0100, /* 60 br x8 */
};
// clang-format on
