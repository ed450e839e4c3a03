/* Calls malloc through code that it makes at run time. The test writes the perf map. */
#include "arch/code.h"
#include "target.h"

#include <sys/mman.h>

#define SLOT_BYTES 64

typedef void *stub(size_t size, void *(*allocate)(size_t));

static unsigned char *code;

static void fill_slot(size_t slot, const void *instructions, size_t size)
{
    char *start = memcpy(code + slot * SLOT_BYTES, instructions, size);

    __builtin___clear_cache(start, start + size);
}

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
    fill_slot(0, frameless_stub, sizeof(frameless_stub));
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
    fill_slot(0, framed_stub, sizeof(framed_stub));
    fill_slot(1, framed_stub, sizeof(framed_stub));
    say("code %ld", (long)code);
    return play(arguments, scenarios);
}
