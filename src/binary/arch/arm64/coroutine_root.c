#include "binary/arch/coroutine_root.h"

#include "binary/arch/arm64/encoding.h"

#define BTI_C 0xd503245fU

/* mov x0, x19; cbnz x0, setcontext; b exit */
static bool is_root(const uint8_t *code)
{
    return word_at(code) == 0xaa1303e0 &&
           matches(word_at(code + WORD_BYTES), 0xffff001f, 0xb5ff0000) &&
           matches(word_at(code + 2UL * WORD_BYTES), 0xfc000000, 0x14000000);
}

/* The root starts with a landing mark, or with a nop in its place. Padding comes before that. */
size_t coroutine_root_find(const uint8_t *code, size_t size)
{
    for (size_t at = WORD_BYTES; at + 4UL * WORD_BYTES <= size; at += WORD_BYTES) {
        uint32_t first = word_at(code + at);

        if ((first == NOP || first == BTI_C) && is_root(code + at + WORD_BYTES))
            return at;
    }
    return 0;
}
