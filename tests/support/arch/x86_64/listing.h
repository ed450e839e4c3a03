#pragma once

static inline bool looks_conditional(const char *text)
{
    return strstr(text, "\tj") && !strstr(text, "\tjmp");
}

static inline bool looks_like_call(const char *text)
{
    return strstr(text, "\tcall");
}

static inline bool looks_emulated(const char *text)
{
    return strstr(text, "\tpush ") || strstr(text, "\tj") || strstr(text, "\tbnd ") ||
           strstr(text, "\tcall ") || strstr(text, "\tnop\n");
}

/* A byte that traps, for the room between functions. */
#define FILLER "0xcc"

/* By DWARF number, as readelf names them. */
#define REGISTER_NAMES                                                                       \
    "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", \
        "r13", "r14", "r15"
