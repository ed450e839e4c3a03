/* Maps, touches and gives back pages in known amounts, and then waits. No site makes so many calls
 * that they would be sampled. */
#include "target.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define PAGE ((size_t)getpagesize())
#define LARGEST_PAGE 65536
#define HUGE_PAGE (PAGE / 8 * PAGE)
#define SMALL_BLOCK 12288
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define INLINED static inline __attribute__((always_inline))

static char array[32 * LARGEST_PAGE] __attribute__((aligned(LARGEST_PAGE)));
static char *older_mapping, *older_block;
static void *volatile kept[64];
static size_t kept_count;

INLINED char *keep(void *memory)
{
    REQUIRE(memory && memory != MAP_FAILED);
    kept[kept_count++] = memory;
    return memory;
}

INLINED char *map_at(void *place, size_t pages, int flags)
{
    return keep(mmap(place, pages * PAGE, PROT_READ | PROT_WRITE, flags, -1, 0));
}

INLINED void touch(volatile char *memory, size_t pages, char byte)
{
    for (size_t i = 0; i < pages; i++)
        memory[i * PAGE] = byte;
}

/* The first page that begins inside a block. */
INLINED char *inner_page(char *block)
{
    return block + (PAGE - (uintptr_t)block % PAGE);
}

SITE void keep_three(void)
{
    for (int i = 0; i < 3; i++)
        touch(map_at(NULL, 16, ANONYMOUS), 8, 1);
}

SITE char *unmap_again(void)
{
    char *memory = map_at(NULL, 16, ANONYMOUS);

    touch(memory, 16, 1);
    REQUIRE(!munmap(memory, 16 * PAGE));
    return memory;
}

SITE void take_its_place(char *place)
{
    REQUIRE(map_at(place, 16, ANONYMOUS | MAP_POPULATE) == place);
}

SITE char *lose_the_middle(void)
{
    char *memory = map_at(NULL, 16, ANONYMOUS);

    touch(memory, 16, 1);
    return memory + 6 * PAGE;
}

SITE void replace_the_middle(char *place)
{
    touch(map_at(place, 4, ANONYMOUS | MAP_FIXED), 1, 1);
}

SITE void wish_for_a_taken_place(char *place)
{
    char *memory = map_at(place, 4, ANONYMOUS);

    REQUIRE(memory != place);
    touch(memory, 3, 1);
}

SITE void keep_shared(void)
{
    touch(map_at(NULL, 8, MAP_SHARED | MAP_ANONYMOUS), 5, 1);
}

/* The kernel may align this one to a huge page. */
SITE void keep_aligned(void)
{
    char *memory = map_at(NULL, 1024, ANONYMOUS);

    touch(memory, 1, 1);
    touch(memory + 1023 * PAGE, 1, 1);
}

SITE char *map_before_a_move(void)
{
    char *memory = map_at(NULL, 5, ANONYMOUS);

    touch(memory, 4, 1);
    REQUIRE(!mprotect(memory + 4 * PAGE, PAGE, PROT_NONE));
    return memory;
}

SITE void move_and_grow(char *memory)
{
    char *moved = keep(mremap(memory, 4 * PAGE, 64 * PAGE, MREMAP_MAYMOVE));

    REQUIRE(moved != memory);
    touch(moved, 6, 1);
}

static void allow_huge_pages(int allow)
{
    REQUIRE(!prctl(PR_SET_THP_DISABLE, !allow, 0, 0, 0));
}

SITE void use_huge_pages(void)
{
    char *memory = map_at(NULL, 3 * HUGE_PAGE / PAGE, ANONYMOUS);

    memory += HUGE_PAGE - (uintptr_t)memory % HUGE_PAGE;
    madvise(memory, 2 * HUGE_PAGE, MADV_HUGEPAGE);
    allow_huge_pages(1);
    touch(memory, 1, 1);
    touch(memory + HUGE_PAGE, 1, 1);
    allow_huge_pages(0);
}

static void *do_nothing(void *unused)
{
    return unused;
}

SITE pthread_t start_and_join(void)
{
    pthread_t thread;

    /* Older kernels would merge the stack with the mapping above it. */
    keep(mmap(NULL, 8 * HUGE_PAGE + PAGE, PROT_NONE, ANONYMOUS, -1, 0));
    REQUIRE(!pthread_create(&thread, NULL, do_nothing, NULL) && !pthread_join(thread, NULL));
    return thread;
}

SITE void start_on_the_same_stack(pthread_t earlier)
{
    pthread_t thread;

    REQUIRE(!pthread_create(&thread, NULL, do_nothing, NULL) && thread == earlier);
}

SITE void fill_array(void)
{
    touch(array + 8 * PAGE, 10, 1);
}

SITE void give_half_back(void)
{
    touch(older_mapping, 12, 1);
    REQUIRE(!madvise(older_mapping, 6 * PAGE, MADV_DONTNEED));
}

SITE void touch_again(void)
{
    touch(older_mapping, 4, 1);
}

SITE void read_into_new_pages(void)
{
    int zeroes = open("/dev/zero", O_RDONLY);

    REQUIRE(read(zeroes, older_mapping + 16 * PAGE, 7 * PAGE) == (ssize_t)(7 * PAGE) &&
            !close(zeroes));
}

SITE void fill_older_block(void)
{
    touch(inner_page(older_block), 20, 1);
}

SITE char *keep_large(void)
{
    return keep(malloc(100 * PAGE));
}

SITE void fill_large(char *block)
{
    touch(inner_page(block), 30, 1);
}

SITE char *keep_large_at_the_break(void)
{
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    return keep(malloc(120 * PAGE));
}

SITE uintptr_t fill_and_free(void)
{
    char *block = malloc(80 * PAGE);
    uintptr_t address = (uintptr_t)block;

    REQUIRE(block);
    touch(inner_page(block), 78, 1);
    free(block);
    return address;
}

SITE void keep_where_it_was(uintptr_t address)
{
    char *block = malloc(80 * PAGE);

    /* jemalloc starts a large block anywhere in its own page, which can be many of the kernel's. */
    for (int tries = 0; tries < 1000 && (uintptr_t)block / PAGE != address / PAGE; tries++) {
        free(block);
        block = malloc(80 * PAGE);
    }
    REQUIRE((uintptr_t)keep(block) / PAGE == address / PAGE);
    touch(inner_page(block), 78, 2);
}

SITE void keep_small_blocks(void)
{
    for (int i = 0; i < 24; i++)
        touch(keep(malloc(SMALL_BLOCK)), (SMALL_BLOCK + PAGE - 1) / PAGE, 1);
}

SITE void come_last(void)
{
    touch(map_at(NULL, 1, ANONYMOUS), 1, 1);
}

int main(int count, char **arguments)
{
    /* An allocator may have got a huge page before main. */
    allow_huge_pages(0);
    if (count == 1)
        execl(arguments[0], arguments[0], "again", NULL);
    older_mapping = map_at(NULL, 32, ANONYMOUS);
    older_block = keep(malloc(200 * PAGE));
    await_test();

    keep_three();
    take_its_place(unmap_again());
    replace_the_middle(lose_the_middle());
    wish_for_a_taken_place(older_mapping);
    keep_shared();
    keep_aligned();
    move_and_grow(map_before_a_move());
    use_huge_pages();
    start_on_the_same_stack(start_and_join());
    fill_array();
    give_half_back();
    touch_again();
    read_into_new_pages();
    fill_older_block();
    fill_large(keep_large());
    keep_large_at_the_break();
    keep_where_it_was(fill_and_free());
    keep_small_blocks();
    come_last();
    await_test();
    return 0;
}
