/* Which of the objects that watchpoints saw being made become a scan's witnesses. */
#include "trace/estimate/watched_objects.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#define BASE 0x10000
#define SIZE 64

struct blocks {
    struct runtime_memory memory;
    uint8_t bytes[3][SIZE];
};

static bool read_blocks(const struct runtime_memory *memory, uint64_t address, void *out,
                        size_t size)
{
    memcpy(out, (const uint8_t *)((const struct blocks *)memory)->bytes + (address - BASE), size);
    return true;
}

static void what_has_taken_the_block_of_garbage_is_no_witness(void **state)
{
    struct blocks blocks = {.memory.read = read_blocks};
    struct watched_objects objects = {0};
    struct traced_blocks offered = {0};

    (void)state;
    for (uint32_t i = 0; i < 3; i++) {
        struct watched_object object = {
            .address = BASE + i * SIZE, .size = SIZE, .stack = i + 1, .layout = LAYOUT_PLAIN};

        object.print = watched_object_print(&blocks.memory, &object);
        *array_add(&objects.kept.list) = object;
    }
    objects.gains[pooled_class_of(SIZE)] = 100;
    objects.kept.list.items[2].kind = FIRST_KIND_KEY;
    blocks.bytes[1][20] = blocks.bytes[2][20] = 1;
    watched_objects_offer(&objects, &blocks.memory, SCAN_WHOLE, 1, &offered);

    assert_int_equal(offered.list.count, 2);
    assert_int_equal(offered.list.items[0].stack, 1);
    assert_int_equal(offered.list.items[0].weight, 50);
    assert_int_equal(offered.list.items[0].kind_if_changed, 0);
    assert_int_equal(offered.list.items[1].stack, 3);
    assert_int_equal(offered.list.items[1].kind_if_changed, FIRST_KIND_KEY);
    array_free(&offered.list);
    watched_objects_free(&objects);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_has_taken_the_block_of_garbage_is_no_witness),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
