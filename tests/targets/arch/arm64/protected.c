/* Built for Armv8.3, so that its functions return with retaa, and without landing marks, so that
 * its own pages are not guarded. */
#include "../../target.h"

#include <stdint.h>
#include <sys/mman.h>

#define CALLS 20

static char pool[CALLS][64];
static size_t taken;

SITE void *next_block(void)
{
    return pool[taken++];
}

SITE void *take(size_t size)
{
    REQUIRE(size <= sizeof(pool[0]));
    return next_block();
}

SITE void handle(int number)
{
    REQUIRE(take(number));
}

SITE void requests(void)
{
    for (int i = 1; i <= CALLS; i++)
        handle(i);
}

SITE void only_called(void)
{
    __asm__ volatile("");
}

SITE void called_by_pointer(void)
{
    __asm__ volatile("");
}

/* Returns at once if its argument is 0. */
__asm__(".globl returns_early; .type returns_early, %function\n"
        "returns_early: .cfi_startproc; cbz x0, 1f; mov x0, 0; ret; 1: ret; .cfi_endproc\n"
        ".size returns_early, . - returns_early");
void returns_early(long);

/* Calls a function from a guarded page, as a library of Debian 13 does. */
static void call_from_guarded_page(void (*function)(void))
{
    /* bti c; stp x29, x30, [sp, #-16]!; blr x1; ldp x29, x30, [sp], #16; ret */
    static const uint32_t code[] = {0xd503245f, 0xa9bf7bfd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0};
    char *page =
        mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(page != MAP_FAILED);
    memcpy(page, code, sizeof(code));
    __builtin___clear_cache(page, page + sizeof(code));
    REQUIRE(!mprotect(page, sizeof(code), PROT_READ | PROT_EXEC | PROT_BTI));
    ((void (*)(long, void (*)(void)))page)(0, function);
}

SITE void callbacks(void)
{
    only_called();
    call_from_guarded_page(called_by_pointer);
    call_from_guarded_page((void (*)(void))returns_early);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {SCENARIO(requests), SCENARIO(callbacks),
                                                END_OF_SCENARIOS};

    (void)count;
    return play(arguments, scenarios);
}
