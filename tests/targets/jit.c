/* Calls malloc through code that it makes at run time. The test writes the perf map. */
#include "target.h"

#include <sys/mman.h>

#define SLOT_BYTES 64

typedef void *stub(size_t size, void *(*allocate)(size_t));

/* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
static const unsigned char instructions[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
/* push %rax; call *%rsi; pop %rcx; ret */
static const unsigned char without_frame[] = {0x50, 0xff, 0xd6, 0x59, 0xc3};
static unsigned char *code;

SITE void call_slot(size_t slot, size_t size)
{
    REQUIRE(((stub *)(code + slot * SLOT_BYTES))(size, malloc));
}

SITE void first(void)
{
    call_slot(0, 301);
}

SITE void second(void)
{
    await_test();
    call_slot(0, 302);
    call_slot(1, 303);
}

/* It keeps a frame pointer, and the code that it calls does not. */
SITE void framed(void)
{
    memcpy(code, without_frame, sizeof(without_frame));
    REQUIRE(((stub *)code)(304, malloc) != __builtin_frame_address(0));
}

SITE void skipping(void)
{
    framed();
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {SCENARIO(first), SCENARIO(second),
                                                SCENARIO(skipping), END_OF_SCENARIOS};

    (void)count;
    code = mmap(NULL, (size_t)2 * SLOT_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(code != MAP_FAILED);
    memcpy(code, instructions, sizeof(instructions));
    memcpy(code + SLOT_BYTES, instructions, sizeof(instructions));
    say("code %ld", (long)code);
    return play(arguments, scenarios);
}
