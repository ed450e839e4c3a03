@ A 32-bit program. It says "waiting" and sleeps.
        .globl  _start
_start: mov     r0, #1
        adr     r1, text
        mov     r2, #8
        mov     r7, #4          @ write
        svc     #0
sleep:  mov     r7, #29         @ pause
        svc     #0
        b       sleep
text:   .ascii  "waiting\n"
