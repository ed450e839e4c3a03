#pragma once

#define FAKE_FRAME_COMPLETE 12
#define FAKE_CALL_END 22
#define FAKE_OWN_STUBS 48
#define FAKE_BYTECODE_SLOT 64 /* below an interpreted frame's frame pointer */

// clang-format off
static const uint8_t fake_code[] = {
    0x89, 0x84, 0x24, 0x00, 0xc0, 0xfe, 0xff, /*  0 mov %eax, -0x14000(%rsp) */
    0x55,                                     /*  7 push %rbp */
    0x48, 0x83, 0xec, 0x20,                   /*  8 sub $32, %rsp */
    0x57, 0x51, 0x59, 0x5f, 0x90,             /* 12 push %rdi; push %rcx; pop %rcx; pop %rdi; nop */
    0xe8, 0x6a, 0x02, 0x00, 0x00,             /* 17 call the stub */
    0x48, 0x83, 0xc4, 0x20,                   /* 22 add $32, %rsp */
    0x5d,                                     /* 26 pop %rbp */
    0x49, 0x3b, 0xa7, 0x40, 0x03, 0x00, 0x00, /* 27 cmp 0x340(%r15), %rsp */
    0x0f, 0x87, 0x01, 0x00, 0x00, 0x00,       /* 34 ja */
    0xc3,                                     /* 40 ret */
};
// clang-format on
