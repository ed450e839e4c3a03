/* What code was where, against a model that keeps every page at every moment. */
#include "process/layout.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#define PAGES 40
#define PAGE 4096
#define STEPS 60
#define MODULES 3

struct meaning {
    const struct loaded_module *module; /* NULL for an unmapped page */
    uint64_t bias;
};

struct world {
    struct layout layout;
    struct loaded_module modules[MODULES];
    struct meaning pages[STEPS + 1][PAGES]; /* after each step, whose number is its time */
    uint64_t seed;
};

static void map_something(struct world *world, uint64_t time)
{
    uint64_t first = random_next(&world->seed) % PAGES;
    uint64_t end = first + 1 + random_next(&world->seed) % 12;
    struct exec_mapping mapping = {
        .start = first * PAGE,
        .end = (end < PAGES ? end : PAGES) * PAGE,
        .bias = random_next(&world->seed) % 2 * PAGE,
        .module = &world->modules[random_next(&world->seed) % MODULES],
    };

    mapping.offset = mapping.start - mapping.bias;
    mapping.module->users++;
    for (uint64_t page = first; page < mapping.end / PAGE; page++)
        world->pages[time][page] = (struct meaning){mapping.module, mapping.bias};
    layout_add(&world->layout, &mapping, time);
}

static void assert_history(const struct world *world, uint64_t from, uint64_t now)
{
    for (uint64_t time = from; time <= now; time++) {
        for (uint64_t page = 0; page < PAGES; page++) {
            const struct meaning *meaning = &world->pages[time][page];
            uint64_t address = page * PAGE + (time % 2 ? PAGE - 1 : 0);
            const struct exec_mapping *found = layout_find(&world->layout, address, time);

            /* A mapping is often learnt of late, so it also stands for the gap before it. */
            if (!meaning->module) {
                assert_true(time < now || !found);
                continue;
            }
            assert_non_null(found);
            assert_ptr_equal(found->module, meaning->module);
            assert_int_equal(found->bias, meaning->bias);
            assert_int_equal(found->offset, found->start - found->bias);
        }
    }
}

static void run_world(struct world *world)
{
    uint64_t remembered = 0;

    for (uint64_t time = 1; time <= STEPS; time++) {
        uint64_t action = random_next(&world->seed) % 20;
        bool replaced = false;

        if (action == 0) {
            layout_retire_unless(&world->layout, &(struct layout){0}, time);
        } else {
            memcpy(world->pages[time], world->pages[time - 1], sizeof(world->pages[0]));
            map_something(world, time);
        }
        if (action == 1) {
            remembered = (remembered + time) / 2;
            layout_forget_before(&world->layout, remembered);
        }
        for (size_t page = 0; page < PAGES; page++) {
            const struct meaning *old = &world->pages[time - 1][page],
                                 *new = &world->pages[time][page];

            replaced |= old->module && (old->module != new->module || old->bias != new->bias);
        }
        assert_int_equal(world->layout.replaced, replaced);
        world->layout.replaced = false;
        assert_history(world, remembered, time);
    }
}

static void an_address_means_what_it_meant_at_the_time(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 60; seed++) {
        struct world world = {.seed = seed};

        run_world(&world);
        layout_free(&world.layout);
        for (size_t i = 0; i < MODULES; i++)
            assert_int_equal(world.modules[i].users, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_means_what_it_meant_at_the_time),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
