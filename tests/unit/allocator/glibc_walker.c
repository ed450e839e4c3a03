/* glibc's walker on heaps that are built by hand, and that change at chosen moments. */
#include "allocator/glibc/layout.h"
#include "allocator/glibc/walker.h"
#include "binary/arch/thread_block.h"
#include "tests/support/checked_walk.h"
#include "tests/support/fake_image.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define DATA 0x7f0000000000ULL
#define ARENA (DATA + 0xc60)
#define PARAMETERS (DATA + 0x3a0) /* mp_.mmapped_mem */
#define THREAD_RECORD 0x7f0000100800ULL
#define ARENA_VARIABLE (tls_follows_thread_record ? THREAD_RECORD + 0x788 : THREAD_RECORD - 56)
#define HEAP 0x555500000000ULL
#define KEY 0x9a3c5e7f12345678ULL
#define TOP_SIZE 8192

/* What differs between versions. */
struct version {
    uint64_t head_size;
    uint64_t cache_size;
    uint64_t counts_size;
    bool protects_links;
    uint64_t key;
};

static const struct version glibc_2_27 = {96, 0x250, 64, false, 0};
static const struct version glibc_2_31 = {96, 0x290, 128, false, HEAP + 16};
static const struct version glibc_2_36 = {96, 0x290, 128, true, KEY};
static const struct version glibc_2_42 = {96, 0x300, 152, true, KEY};
static const struct version glibc_2_43 = {8, 0x300, 152, true, KEY};

struct heap {
    struct fake_image fake;
    struct version version;
    uint64_t top;
    uint64_t last_free; /* the size of the chunk before the top, if that is free */
    struct checked_walk checked;
    uint64_t changing; /* a chunk that a test changes in mid-walk */
    size_t reads;
};

#define WORD(heap, address) (*fake_image_word(&(heap)->fake, address))

static uint64_t add_chunk(struct heap *heap, uint64_t size, bool is_free)
{
    uint64_t chunk = heap->top;

    WORD(heap, chunk) = heap->last_free;
    WORD(heap, chunk + 8) = size | (heap->last_free ? 0 : PREVIOUS_IN_USE);
    heap->last_free = is_free ? size : 0;
    heap->top += size;
    return chunk;
}

static void add_chunks(struct heap *heap, size_t count, uint64_t size)
{
    while (count--)
        add_chunk(heap, size, false);
}

static void push(struct heap *heap, uint64_t head, uint64_t chunk, uint64_t target)
{
    uint64_t next = WORD(heap, head);

    WORD(heap, chunk + 16) = heap->version.protects_links ? link_protect(chunk + 16, next) : next;
    WORD(heap, head) = target;
}

static uint64_t bin_of(struct heap *heap, uint64_t chunk)
{
    return chunk_size(WORD(heap, chunk + 8)) / 16 - 2;
}

static void put_in_fast_bin(struct heap *heap, uint64_t chunk)
{
    push(heap, ARENA + 16 + 8 * bin_of(heap, chunk), chunk, chunk);
}

static void put_in_cache(struct heap *heap, uint64_t chunk)
{
    push(heap, HEAP + 16 + heap->version.counts_size + 8 * bin_of(heap, chunk), chunk, chunk + 16);
    WORD(heap, chunk + 24) = heap->version.key;
}

static void heap_start(struct heap *heap, struct version version)
{
    uint64_t bins = ARENA + version.head_size + 16;

    *heap = (struct heap){.version = version, .top = HEAP};
    fake_image_init(&heap->fake);
    heap->fake.context = heap;
    fake_image_map(&heap->fake, DATA, DATA + 0x2000, "/lib/libc.so.6");
    for (uint64_t i = 0; i < 2 * 127UL; i++)
        WORD(heap, bins + 8 * i) = bins + i / 2 * 16 - 16;
    WORD(heap, bins + 127 * 16UL + 16) = ARENA;
    fake_image_write(&heap->fake, PARAMETERS, (const uint64_t[]){0, 0, HEAP, 64, 1032, 7}, 48);
    array_add(&heap->fake.image.threads)->record = THREAD_RECORD;
    WORD(heap, ARENA_VARIABLE - 16) = add_chunk(heap, version.cache_size, false) + 16;
    WORD(heap, ARENA_VARIABLE) = ARENA;
}

/* Writes the top, and gives the heap's end. */
static uint64_t heap_close(struct heap *heap)
{
    uint64_t end = roundup(heap->top + TOP_SIZE, heap->fake.image.page_size);
    uint64_t top_field = ARENA + heap->version.head_size, counts = top_field + 16 + 127 * 16UL + 40;

    WORD(heap, heap->top + 8) = (end - heap->top) | PREVIOUS_IN_USE;
    WORD(heap, top_field) = heap->top;
    WORD(heap, counts) = WORD(heap, counts + 8) = end - HEAP;
    if (!image_mapping_at(&heap->fake.image, HEAP))
        fake_image_map(&heap->fake, HEAP, end, "[heap]");
    return end;
}

static void heap_walk(struct heap *heap)
{
    checked_walk_run(&heap->checked, &glibc_walker, &heap->fake.image);
    assert_null(heap->checked.fault);
}

static void heap_free(struct heap *heap)
{
    checked_walk_free(&heap->checked, &glibc_walker);
    fake_image_free(&heap->fake);
}

static bool is_in_use(const struct heap *heap, uint64_t chunk)
{
    return checked_block_at(&heap->checked, chunk + 16).address == chunk + 16;
}

static bool is_unread(const struct heap *heap, uint64_t address)
{
    return checked_range_holds(&heap->checked, HEAP_RANGE_UNREAD, address);
}

static void check_random_heap(struct version version, uint64_t seed)
{
    ARRAY(uint64_t) held = {0};
    uint64_t bytes = 0;
    struct heap heap;

    heap_start(&heap, version);
    heap.fake.image.page_size = FAKE_PAGE << seed % 3 * 2;
    for (int i = 0; i < 1000; i++) {
        uint64_t limit = i % 100 ? i % 2 ? 7 : 64 : 9000,
                 size = 32 + random_next(&seed) % limit * 16;
        uint64_t fate = i == 999 ? 9 : random_next(&seed) % 10;
        bool is_free = fate == 0 && !heap.last_free;
        uint64_t chunk = add_chunk(&heap, size, is_free);

        if (fate == 1 && size <= 1040) {
            put_in_cache(&heap, chunk);
        } else if (fate == 2 && size <= 128 && version.head_size > 8) {
            put_in_fast_bin(&heap, chunk);
        } else if (!is_free) {
            /* malloc leaves the link of a block that it takes from a list. */
            WORD(&heap, chunk + 16) = fate % 2 ? link_protect(chunk + 16, 0) : random_next(&seed);
            *array_add(&held) = chunk;
            bytes += size - 8;
        }
    }
    heap_close(&heap);
    heap_walk(&heap);
    assert_string_equal(heap.checked.walk.gap, "");
    assert_string_equal(heap.checked.walk.doubt, "");
    assert_int_equal(heap.checked.blocks, held.count);
    assert_int_equal(heap.checked.bytes, bytes);
    array_each (chunk, &held)
        assert_true(is_in_use(&heap, *chunk));
    assert_true(checked_range_holds(&heap.checked, HEAP_RANGE_METADATA, ARENA + version.head_size));
    assert_true(checked_range_holds(&heap.checked, HEAP_RANGE_METADATA, HEAP + 16));
    array_free(&held);
    heap_free(&heap);
}

static void random_heaps_of_each_version_give_the_blocks_in_use(void **state)
{
    const struct version versions[] = {glibc_2_27, glibc_2_31, glibc_2_36, glibc_2_42, glibc_2_43};

    (void)state;
    for (uint64_t seed = 0; seed < 4 * COUNT_OF(versions); seed++)
        check_random_heap(versions[seed % COUNT_OF(versions)], seed);
}

static void an_unknown_arena_gives_a_reason_and_no_blocks(void **state)
{
    struct heap heap;

    (void)state;
    heap_start(&heap, (struct version){88, 0x250, 64, false, 0});
    heap_close(&heap);
    heap_walk(&heap);
    assert_false(heap.checked.walk.is_found);
    assert_non_null(strstr(heap.checked.walk.gap, "before 2.27"));
    heap_free(&heap);
}

static void a_key_that_an_exiting_thread_left_does_not_hide_a_block(void **state)
{
    struct heap heap;

    (void)state;
    heap_start(&heap, glibc_2_36);
    put_in_cache(&heap, add_chunk(&heap, 48, false));

    uint64_t reused = add_chunk(&heap, 48, false);
    WORD(&heap, reused + 16) = link_protect(reused + 16, 0);
    WORD(&heap, reused + 24) = KEY;
    heap_close(&heap);
    heap_walk(&heap);
    assert_int_equal(heap.checked.blocks, 1);
    assert_true(is_in_use(&heap, reused));
    heap_free(&heap);
}

static void count_read(struct fake_image *fake, uint64_t address, size_t size)
{
    (void)address, (void)size;
    ((struct heap *)fake->context)->reads++;
}

static void a_long_fast_bin_in_no_order_takes_few_reads(void **state)
{
    const uint64_t count = 20011, step = 7919; /* both are prime, so each chunk comes once */
    struct heap heap;

    (void)state;
    heap_start(&heap, glibc_2_36);

    uint64_t first = heap.top;
    add_chunks(&heap, count + 1, 48);
    for (uint64_t i = 0; i < count; i++)
        put_in_fast_bin(&heap, first + i * step % count * 48);
    heap_close(&heap);
    heap.fake.before_read = count_read;
    heap_walk(&heap);
    assert_int_equal(heap.checked.blocks, 1);
    assert_in_range(heap.reads, 1, count / 10);
    assert_non_null(strstr(heap.checked.walk.free_meaning, "fast bins"));
    heap_free(&heap);
}

static void a_loop_in_a_fast_bin_gives_a_doubt(void **state)
{
    struct heap heap;

    (void)state;
    heap_start(&heap, glibc_2_36);

    uint64_t first = heap.top;
    add_chunks(&heap, 100, 48);
    for (uint64_t i = 0; i <= 40; i++)
        put_in_fast_bin(&heap, first + i % 40 * 48);
    heap_close(&heap);
    heap_walk(&heap);
    assert_int_equal(heap.checked.blocks, 60);
    assert_non_null(strstr(heap.checked.walk.doubt, "fast bin"));
    heap_free(&heap);
}

static void a_swapped_page_is_unread_and_the_walk_goes_on(void **state)
{
    const uint64_t page = HEAP + 5UL * FAKE_PAGE;
    struct heap heap;

    (void)state;
    heap_start(&heap, glibc_2_36);
    add_chunks(&heap, 1000, 64);
    heap_close(&heap);
    fake_image_set_use(&heap.fake, page, page + FAKE_PAGE, PAGE_IN_SWAP);
    heap_walk(&heap);
    /* The chunks on either side of the page have nothing to bear them out. */
    assert_int_equal(heap.checked.blocks, 1000 - FAKE_PAGE / 64 - 2);
    assert_true(is_unread(&heap, page) && is_unread(&heap, page + FAKE_PAGE - 1));
    assert_non_null(strstr(heap.checked.walk.gap, "swapped"));
    heap_free(&heap);
}

/* Once the walk has read the header of the free chunk, a block is cut from its start. */
static void split_when_passed(struct fake_image *fake, uint64_t address, size_t size)
{
    struct heap *heap = fake->context;
    uint64_t chunk = heap->changing, whole = chunk_size(WORD(heap, chunk + 8));

    (void)size;
    if (address != chunk + whole)
        return;
    WORD(heap, chunk + 8) = 64 | PREVIOUS_IN_USE;
    WORD(heap, chunk + 64 + 8) = (whole - 64) | PREVIOUS_IN_USE;
    WORD(heap, chunk + whole) = whole - 64;
    fake->before_read = NULL;
}

static void a_chunk_that_is_split_between_two_reads_is_read_again(void **state)
{
    struct heap heap;

    (void)state;
    heap_start(&heap, glibc_2_36);
    heap.changing = add_chunk(&heap, 1 << 20, true);
    add_chunks(&heap, 20, 64);
    heap_close(&heap);
    heap.fake.before_read = split_when_passed;
    heap_walk(&heap);
    assert_true(is_in_use(&heap, heap.changing));
    assert_int_equal(heap.checked.blocks, 21);
    assert_string_equal(heap.checked.walk.gap, "");
    heap_free(&heap);
}

static void grow_when_reached(struct fake_image *fake, uint64_t address, size_t size)
{
    struct heap *heap = fake->context;

    if (heap->changing - address >= size)
        return;
    fake->before_read = NULL;
    add_chunks(heap, 5000, 256);
    heap_close(heap);
}

static void a_heap_that_grows_during_the_walk_is_followed(void **state)
{
    struct heap heap;

    (void)state;
    heap_start(&heap, glibc_2_36);
    add_chunks(&heap, 1000, 64);
    heap.changing = heap.top - 32000;
    heap_close(&heap);
    heap.fake.before_read = grow_when_reached;
    heap_walk(&heap);
    assert_int_equal(heap.checked.blocks, 6000);
    assert_string_equal(heap.checked.walk.gap, "");
    heap_free(&heap);
}

static void large_chunks_are_not_read(void **state)
{
    struct heap heap;

    (void)state;
    heap_start(&heap, glibc_2_36);
    add_chunks(&heap, 100, 100000);
    for (uint64_t page = HEAP; page < heap.top; page += FAKE_PAGE)
        fake_image_page(&heap.fake, page);
    heap_close(&heap);
    heap_walk(&heap);
    assert_int_equal(heap.checked.blocks, 100);
    assert_in_range(heap.fake.image.bytes_read, 1, 100 * 100000 / 50);
    heap_free(&heap);
}

static void mapped_chunks_that_malloc_counts_and_nobody_finds_leave_a_gap(void **state)
{
    struct heap heap;

    (void)state;
    heap_start(&heap, glibc_2_36);
    heap_close(&heap);
    WORD(&heap, PARAMETERS) = WORD(&heap, PARAMETERS + 8) = 3 << 20;
    heap_walk(&heap);
    assert_non_null(strstr(heap.checked.walk.gap, "3.00 MiB"));
    heap_free(&heap);
}

/* `lead` bytes come before the chunk, as after memalign. Gives the block. */
static uint64_t add_mapped_chunk(struct heap *heap, uint64_t start, uint64_t size, uint64_t lead)
{
    fake_image_map(&heap->fake, start, start + size, "");
    WORD(heap, start + 8) = size | GLIBC_OWN_MAPPING;
    WORD(heap, start + lead) = lead;
    WORD(heap, start + lead + 8) = (size - lead) | GLIBC_OWN_MAPPING;
    WORD(heap, PARAMETERS) = WORD(heap, PARAMETERS + 8) += size;
    return start + lead + 16;
}

static void mapped_chunks_are_found_with_pages_of_each_size(void **state)
{
    (void)state;
    for (uint64_t page = 4 << 10; page <= 64 << 10; page *= 4) {
        /* In the last, realloc has moved an aligned block to where it no longer is. */
        const uint64_t leads[] = {0, 256 - 16, page - 16, 7 * page - 16, 6 * page - 16};
        uint64_t blocks[COUNT_OF(leads)], bytes = 0, size = 20 * page;
        struct heap heap;

        heap_start(&heap, glibc_2_36);
        heap.fake.image.page_size = page;
        heap_close(&heap);
        for (size_t i = 0; i < COUNT_OF(leads); i++) {
            blocks[i] = add_mapped_chunk(&heap, DATA - (i + 1) * 32 * page + page, size, leads[i]);
            bytes += size - leads[i] - 16;
        }
        heap_walk(&heap);
        assert_string_equal(heap.checked.walk.gap, "");
        for (size_t i = 0; i < COUNT_OF(leads); i++)
            assert_int_equal(checked_block_at(&heap.checked, blocks[i]).address, blocks[i]);
        assert_int_equal(heap.checked.bytes, bytes);
        heap_free(&heap);
    }
}

static void a_moved_aligned_block_is_found_in_a_huge_page(void **state)
{
    uint64_t start = DATA - (32 << 20) + FAKE_PAGE;
    struct heap heap;

    (void)state;
    heap_start(&heap, glibc_2_36);
    heap_close(&heap);
    fake_image_set_use(&heap.fake, start, start + (1 << 20), PAGE_ANONYMOUS);

    uint64_t block = add_mapped_chunk(&heap, start, 9 << 20, 100 * FAKE_PAGE - 16);
    WORD(&heap, start + 8) = 2 << 20 | GLIBC_OWN_MAPPING;
    heap_walk(&heap);
    assert_string_equal(heap.checked.walk.gap, "");
    assert_int_equal(checked_block_at(&heap.checked, block).address, block);
    heap_free(&heap);
}

static void free_memory_is_explained_by_its_largest_resident_part(void **state)
{
    struct heap heap;

    (void)state;
    heap_start(&heap, glibc_2_36);

    uint64_t hole = add_chunk(&heap, 1 << 20, true);
    for (int i = 0; i < 401; i++)
        add_chunk(&heap, 512, i % 2);
    heap_close(&heap);
    heap_walk(&heap);
    assert_non_null(strstr(heap.checked.walk.free_meaning, "holes that share their pages"));
    for (uint64_t page = hole; page < hole + (1 << 20); page += FAKE_PAGE)
        fake_image_page(&heap.fake, page);
    heap_walk(&heap);
    assert_non_null(strstr(heap.checked.walk.free_meaning, "whole pages"));
    heap_free(&heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_heaps_of_each_version_give_the_blocks_in_use),
        cmocka_unit_test(an_unknown_arena_gives_a_reason_and_no_blocks),
        cmocka_unit_test(a_key_that_an_exiting_thread_left_does_not_hide_a_block),
        cmocka_unit_test(a_long_fast_bin_in_no_order_takes_few_reads),
        cmocka_unit_test(a_loop_in_a_fast_bin_gives_a_doubt),
        cmocka_unit_test(a_swapped_page_is_unread_and_the_walk_goes_on),
        cmocka_unit_test(a_chunk_that_is_split_between_two_reads_is_read_again),
        cmocka_unit_test(a_heap_that_grows_during_the_walk_is_followed),
        cmocka_unit_test(large_chunks_are_not_read),
        cmocka_unit_test(mapped_chunks_that_malloc_counts_and_nobody_finds_leave_a_gap),
        cmocka_unit_test(mapped_chunks_are_found_with_pages_of_each_size),
        cmocka_unit_test(a_moved_aligned_block_is_found_in_a_huge_page),
        cmocka_unit_test(free_memory_is_explained_by_its_largest_resident_part),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
