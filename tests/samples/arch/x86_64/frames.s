# One function for each form of unwind rule that compilers rarely or never write.
        .macro function name
        .type \name, @function
\name:  .cfi_startproc
        .endm
        .macro end name
        ret
        .cfi_endproc
        .size \name, . - \name
        .endm

        .text
        function realigned
        .cfi_escape 0x0f, 3, 0x76, 0x78, 0x06           # CFA = *(rbp - 8)
        .cfi_escape 0x10, 6, 2, 0x76, 0                 # rbp at rbp
        .cfi_escape 0x10, 3, 2, 0x76, 0x70              # rbx at rbp - 16
        end realigned

        function stashed
        .cfi_escape 0x0f, 5, 0x77, 40, 0x06, 0x23, 8    # CFA = *(rsp + 40) + 8
        end stashed

        function popped
        .cfi_def_cfa_offset 0
        .cfi_register 16, 5
        end popped

        function stub
        .cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22
        end stub

        function outermost
        .cfi_undefined 16
        end outermost

        function switching
        .cfi_register 7, 8
        end switching

        function greedy
        .cfi_offset 100000000, -16
        end greedy

gap:    .fill 100, 1, 0x90

        function sizeless
        nop
        ret
        .cfi_endproc
        .section .note.GNU-stack, "", @progbits
