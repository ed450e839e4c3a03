/* The pages that the kernel is given, against the rows that they were made from. */
#include "trace/unwind/tables.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <errno.h>

#include "binary/unwind/cfi.h"

struct fixture {
    struct modules modules;
    struct loaded_module *module;
    struct cfi *cfi;
    struct unwind_tables *tables;
    uint64_t start, end;

    struct unwind_row rows[MAX_UNWIND_ROWS];
    struct table pages;
    size_t room; /* for pages */
};

static int put_row(void *context, uint32_t index, const struct unwind_row *row)
{
    assert_true(index < MAX_UNWIND_ROWS);
    ((struct fixture *)context)->rows[index] = *row;
    return 0;
}

static int put_page(void *context, uint64_t key, const struct unwind_page *page)
{
    struct fixture *fixture = context;

    if (fixture->pages.count >= fixture->room)
        return -E2BIG;
    *(struct unwind_page *)table_put(&fixture->pages, key) = *page;
    return 0;
}

static void remove_page(void *context, uint64_t key)
{
    assert_true(table_remove(&((struct fixture *)context)->pages, key));
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = memory_new(1, sizeof(*fixture));

    modules_init(&fixture->modules);
    fixture->module = modules_for_path(&fixture->modules, "/lib/x86_64-linux-gnu/libc.so.6");
    if (!fixture->module || !fixture->module->object)
        return -1;
    object_code_range(fixture->module->object, &fixture->start, &fixture->end);
    fixture->cfi = cfi_open(fixture->module->object);
    fixture->pages = TABLE_OF(struct unwind_page);
    fixture->room = SIZE_MAX;
    fixture->tables =
        unwind_tables_new(&(struct unwind_sink){put_row, put_page, remove_page, fixture});
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;

    unwind_tables_free(fixture->tables);
    cfi_close(fixture->cfi);
    modules_free(&fixture->modules);
    table_free(&fixture->pages);
    free(fixture);
    return 0;
}

/* The tables add one row of their own, in the padding before the root of coroutines. */
static void assert_row(const struct fixture *fixture, uint64_t address,
                       const struct unwind_row *row)
{
    struct unwind_row expected;
    uint64_t next = cfi_row_at(fixture->cfi, address, &expected);

    if (row->kind == ROW_BEFORE_ROOT)
        assert_int_equal(next, address + 1);
    else
        assert_memory_equal(row, &expected, sizeof(expected));
}

enum presence {
    ABSENT,
    IN_PAGE,
    IN_FINE_PAGE,
};

/* Also checks the row, if the pages have one. */
static enum presence look_up(const struct fixture *fixture, uint64_t address)
{
    uint32_t id = fixture->module->id;
    const struct unwind_page *page = table_find(&fixture->pages, unwind_page_key(id, address, 0));
    size_t place = 0;

    if (!page)
        return ABSENT;

    uint32_t level = 0;
    while (page->start[0] == PAGE_IS_SPLIT) {
        assert_true(++level < PAGE_LEVELS);
        page = table_find(&fixture->pages, unwind_page_key(id, address, level));
        assert_non_null(page);
    }

    uint64_t offset = address % (1U << PAGE_SHIFT_AT(level));
    assert_int_equal(page->start[0], 0);
    for (size_t i = 1; i < PAGE_ROWS; i++) {
        assert_true(page->start[i] == 0xffff || page->start[i] > page->start[i - 1]);
        place += page->start[i] <= offset;
    }
    assert_row(fixture, address, &fixture->rows[page->row[place]]);
    return level ? IN_FINE_PAGE : IN_PAGE;
}

static void preloading_stops_at_its_pages_and_the_rest_come_on_demand(void **state)
{
    struct fixture *fixture = *state;

    unwind_tables_preload(fixture->tables, fixture->module,
                          (struct preload_limit){UINT64_MAX, 100});
    /* The last page can be split in 4, and each of those again. */
    assert_in_range(fixture->pages.count, 100, 100 + 4 + 16);
    assert_int_equal(look_up(fixture, fixture->end - 1), ABSENT);
    unwind_tables_row(fixture->tables, fixture->module, fixture->end - 1);
    assert_int_not_equal(look_up(fixture, fixture->end - 1), ABSENT);
}

static void preloaded_pages_hold_every_row_of_libc(void **state)
{
    struct fixture *fixture = *state;
    size_t found[IN_FINE_PAGE + 1] = {0};
    struct unwind_row row;

    unwind_tables_preload(fixture->tables, fixture->module,
                          (struct preload_limit){UINT64_MAX, SIZE_MAX});
    for (uint64_t address = fixture->start, next; address < fixture->end; address = next) {
        next = cfi_row_at(fixture->cfi, address, &row);
        found[look_up(fixture, address)]++;
        found[look_up(fixture, (next < fixture->end ? next : fixture->end) - 1)]++;
    }
    assert_int_equal(found[ABSENT], 0);
    assert_true(found[IN_PAGE] > 0 && found[IN_FINE_PAGE] > 0);
    unwind_tables_drop(fixture->tables, fixture->module);
    assert_int_equal(fixture->pages.count, 0);
}

static void rows_are_right_while_there_is_room_for_their_pages_and_after(void **state)
{
    struct fixture *fixture = *state;
    uint64_t seed = 1;

    fixture->room = 300;
    for (int round = 0; round < 3000; round++) {
        uint64_t address = fixture->start + random_next(&seed) % (fixture->end - fixture->start);
        struct unwind_row row = unwind_tables_row(fixture->tables, fixture->module, address);

        assert_row(fixture, address, &row);
        assert_true(look_up(fixture, address) != ABSENT || fixture->pages.count == fixture->room);
    }
    assert_int_equal(fixture->pages.count, fixture->room);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(preloaded_pages_hold_every_row_of_libc, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            rows_are_right_while_there_is_room_for_their_pages_and_after, set_up, tear_down),
        cmocka_unit_test_setup_teardown(preloading_stops_at_its_pages_and_the_rest_come_on_demand,
                                        set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
