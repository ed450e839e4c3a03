#include "binary/arch/coroutine_root.h"

#include <string.h>

size_t coroutine_root_find(const uint8_t *code, size_t size)
{
    /* mov %rbx,%rsp; mov (%rsp),%rdi; test %rdi,%rdi */
    static const uint8_t root[] = {0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, 0x48, 0x85, 0xff};
    const uint8_t *found = memmem(code + 1, size - 1, root, sizeof(root));

    return found ? (size_t)(found - code) : 0;
}
