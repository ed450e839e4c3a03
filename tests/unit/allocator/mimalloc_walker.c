/* Heaps of mimalloc 3 that are made here, since each Debian has only one version of mimalloc. */
#include "allocator/mimalloc/walker.h"
#include "tests/support/checked_walk.h"
#include "tests/support/fake_image.h"

// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <cmocka.h>
// clang-format on

#define SLICE 65536ULL
#define DATA 0x400000ULL
#define ROOT 0x7f0000000000ULL
#define ROOT_BYTES (2ULL << 20)
#define SUBMAP (ROOT + 2 * ROOT_BYTES)
#define ARENA 0x20000000000ULL
#define ARENA_SLICES 512
#define OWN_SLICES 3
#define PAGES 8
#define MOST_BLOCKS 600

enum layout {
    IN_PAGE,  /* 3.0 to 3.2 */
    IN_ARENA, /* 3.4 */
    SECURE,
};

struct made_page {
    uint64_t descriptor;
    uint64_t first_block;
    uint64_t size;
    uint64_t reserved;
    bool is_in_use[MOST_BLOCKS];
};

struct heap {
    struct fake_image fake;
    struct loaded_module module;
    struct made_page pages[PAGES];
    struct checked_walk checked;
    uint64_t random;
};

static uint64_t *word(struct heap *heap, uint64_t address)
{
    return fake_image_word(&heap->fake, address);
}

static void put_words(struct heap *heap, uint64_t address, const uint64_t *words, size_t count)
{
    fake_image_write(&heap->fake, address, words, count * sizeof(*words));
}

/* Leaves each block in use, or puts it on one of the three free lists. */
static void fill_page(struct heap *heap, struct made_page *page)
{
    static const uint64_t lists[] = {8, 24, 32};
    uint64_t capacity = 1 + random_next(&heap->random) % MIN(page->reserved, MOST_BLOCKS), used = 0;

    for (uint64_t i = 0; i < capacity; i++) {
        uint64_t choice = i ? random_next(&heap->random) % 6 : 5;
        uint64_t block = page->first_block + i * page->size;

        page->is_in_use[i] = choice >= COUNT_OF(lists);
        used += choice >= 2;
        *word(heap, block) = page->first_block; /* as if it were a link */
        if (choice < COUNT_OF(lists)) {
            *word(heap, block) = *word(heap, page->descriptor + lists[choice]);
            *word(heap, page->descriptor + lists[choice]) = block;
        }
    }
    *word(heap, page->descriptor + 16) = used | capacity << 16 | page->reserved << 32;
    *word(heap, page->descriptor + 32) |= 1; /* a thread owns the page */
}

static void add_page(struct heap *heap, struct made_page *page, uint64_t slice, enum layout layout)
{
    uint64_t start = ARENA + slice * SLICE;
    const uint64_t origin[] = {ARENA, slice | 1ULL << 32, 7};

    page->descriptor = layout == IN_ARENA ? ARENA + SLICE + slice * 112 : start;
    page->first_block = layout == IN_ARENA ? start : start + 160;
    page->size = 8 * (1 + random_next(&heap->random) % 700);
    page->reserved = (start + SLICE - page->first_block) / page->size;
    *word(heap, page->descriptor + 40) = page->size;
    *word(heap, page->descriptor + 48) =
        layout == IN_ARENA ? (page->first_block - page->descriptor) / 8 : page->first_block;
    put_words(heap,
              page->descriptor + (layout == IN_ARENA  ? 88
                                  : layout == IN_PAGE ? 96
                                                      : 112),
              origin, COUNT_OF(origin));
    *word(heap, SUBMAP + 8 * slice) = page->descriptor;
    fill_page(heap, page);
}

static struct heap *make_heap(enum layout layout, uint64_t seed)
{
    const uint64_t data[] = {ROOT, ROOT_BYTES + SLICE, 4, ARENA, 0, 0};
    const uint64_t arena[] = {ARENA, ARENA_SLICES * SLICE, 4, DATA, 0, ARENA_SLICES, OWN_SLICES};
    struct heap *heap = memory_new(1, sizeof(*heap));

    heap->random = seed;
    fake_image_init(&heap->fake);
    assert_int_equal(object_open_vdso(&heap->module.object), 0);
    *array_add(&heap->fake.image.files) = (struct image_file){&heap->module, 0, DATA, DATA + 4096};
    fake_image_map(&heap->fake, DATA, DATA + 4096, "/program");
    fake_image_map(&heap->fake, ARENA, ARENA + ARENA_SLICES * SLICE, "");
    put_words(heap, DATA, data, COUNT_OF(data));
    put_words(heap, ARENA, arena, COUNT_OF(arena));
    if (layout != IN_ARENA)
        put_words(heap, ARENA + 32, &arena[5], 2);
    *word(heap, ROOT) = ROOT + ROOT_BYTES;
    *word(heap, ROOT + 8 * (ARENA >> 29)) = SUBMAP;
    for (uint64_t i = 0; i < PAGES; i++)
        add_page(heap, &heap->pages[i], OWN_SLICES + 2 * i, layout);
    return heap;
}

static void walk(struct heap *heap)
{
    checked_walk_run(&heap->checked, &mimalloc_walker, &heap->fake.image);
    assert_null(heap->checked.fault);
}

static void free_heap(struct heap *heap)
{
    checked_walk_free(&heap->checked, &mimalloc_walker);
    object_release(heap->module.object);
    fake_image_free(&heap->fake);
    free(heap);
}

static void assert_page_is_exact(const struct heap *heap, const struct made_page *page)
{
    for (uint64_t i = 0; i < MIN(page->reserved, MOST_BLOCKS); i++)
        assert_int_equal(checked_block_at(&heap->checked, page->first_block + i * page->size).size,
                         page->is_in_use[i] ? page->size : 0);
}

static void random_heaps_give_exactly_their_blocks_in_use(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct heap *heap = make_heap(seed % 2 ? IN_PAGE : IN_ARENA, seed);

        walk(heap);
        assert_string_equal(heap->checked.walk.gap, "");
        assert_int_equal(heap->checked.range_bytes[HEAP_RANGE_BLOCKS],
                         (ARENA_SLICES - OWN_SLICES) * SLICE);
        assert_true(checked_range_holds(&heap->checked, HEAP_RANGE_METADATA, SUBMAP));
        for (const struct made_page *page = heap->pages; page < heap->pages + PAGES; page++) {
            assert_page_is_exact(heap, page);
            assert_true(checked_range_holds(&heap->checked, HEAP_RANGE_METADATA, page->descriptor));
        }
        free_heap(heap);
    }
}

static void a_corrupt_descriptor_leaves_only_its_page_unread(void **state)
{
    struct heap *heap = make_heap(IN_PAGE, 1);

    (void)state;
    *word(heap, heap->pages[2].descriptor + 40) = UINT64_MAX - 7;
    walk(heap);
    assert_non_null(strstr(heap->checked.walk.gap, "corrupt"));
    for (size_t i = 0; i < PAGES; i++) {
        assert_int_equal(
            checked_range_holds(&heap->checked, HEAP_RANGE_UNREAD, heap->pages[i].first_block),
            i == 2);
        if (i != 2)
            assert_page_is_exact(heap, &heap->pages[i]);
    }
    free_heap(heap);
}

static void a_list_that_leads_to_a_block_in_use_frees_nothing(void **state)
{
    struct heap *heap = make_heap(IN_ARENA, 2);
    const struct made_page *page = &heap->pages[0];

    (void)state;
    *word(heap, page->descriptor + 8) = page->first_block;
    walk(heap);
    assert_true(checked_block_at(&heap->checked, page->first_block).count);
    assert_non_null(strstr(heap->checked.walk.gap, "1 free list"));
    assert_string_not_equal(heap->checked.walk.doubt, "");
    free_heap(heap);
}

static void a_swapped_map_leaves_the_arena_unread(void **state)
{
    struct heap *heap = make_heap(IN_ARENA, 3);

    (void)state;
    fake_image_set_use(&heap->fake, SUBMAP, SUBMAP + FAKE_PAGE, PAGE_IN_SWAP);
    walk(heap);
    assert_non_null(strstr(heap->checked.walk.gap, "swapped out"));
    assert_true(checked_range_holds(&heap->checked, HEAP_RANGE_UNREAD, heap->pages[0].first_block));
    free_heap(heap);
}

static void a_secure_build_is_refused(void **state)
{
    struct heap *heap = make_heap(SECURE, 4);

    (void)state;
    walk(heap);
    assert_false(heap->checked.walk.is_found);
    assert_int_equal(heap->checked.ranges.count, 0);
    assert_non_null(strstr(heap->checked.walk.gap, "secure or debugging builds"));
    free_heap(heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_heaps_give_exactly_their_blocks_in_use),
        cmocka_unit_test(a_corrupt_descriptor_leaves_only_its_page_unread),
        cmocka_unit_test(a_list_that_leads_to_a_block_in_use_frees_nothing),
        cmocka_unit_test(a_swapped_map_leaves_the_arena_unread),
        cmocka_unit_test(a_secure_build_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
