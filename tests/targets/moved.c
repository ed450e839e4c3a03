/* Replaces its code with an anonymous copy, as programs do to get it onto huge pages. */
#include "target.h"

#include <stdint.h>
#include <sys/mman.h>

#define PAGE ((uintptr_t)getpagesize())

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {END_OF_SCENARIOS};
    void *page = (void *)((uintptr_t)play / PAGE * PAGE);
    void *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    (void)count;
    REQUIRE(copy != MAP_FAILED);
    memcpy(copy, page, PAGE);
    REQUIRE(!mprotect(copy, PAGE, PROT_READ | PROT_EXEC));
    REQUIRE(mremap(copy, PAGE, PAGE, MREMAP_FIXED | MREMAP_MAYMOVE, page) == page);
    return play(arguments, scenarios);
}
