/* Builds small programs and libraries, plans them, and asks binutils what is in them. */
#pragma once

#include "tests/support/arch/listing.h"
#include "tests/support/arch/system.h"
#include "trace/plan/plan.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define GLIBC LIBRARIES "libc.so.6"
#define JEMALLOC LIBRARIES "libjemalloc.so.2"
#define REAL_ALLOCATORS                                                                  \
    GLIBC, JEMALLOC, LIBRARIES "libtcmalloc_minimal.so.4", LIBRARIES "libtcmalloc.so.4", \
        LIBRARIES "libmimalloc.so"

struct fixture {
    char directory[32];
    char built[64];
    struct probe_options options;
    struct probe_plans plans;
};

static inline int fixture_open(void **state)
{
    struct fixture *fixture = memory_new(1, sizeof(*fixture));
    *state = fixture;
    snprintf(fixture->directory, sizeof(fixture->directory), "/tmp/memtrace-probe-XXXXXX");
    if (!mkdtemp(fixture->directory))
        return -1;
    snprintf(fixture->built, sizeof(fixture->built), "%s/built", fixture->directory);
    return 0;
}

static inline int fixture_close(void **state)
{
    struct fixture *fixture = *state;
    probe_plans_free(&fixture->plans);
    remove(fixture->built);
    int result = remove(fixture->directory);
    free(fixture);
    return result;
}

#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_open, fixture_close)

/* Takes over `command`. */
static inline FILE *start(char *command, const char *mode)
{
    FILE *stream = popen(command, mode); /* NOLINT(cert-env33-c): the test's own text */
    free(command);
    assert_non_null(stream);
    return stream;
}

static inline void build(struct fixture *fixture, const char *language, const char *flags,
                         const char *source)
{
    FILE *compiler =
        start(text_format("cc -o %s -x %s - -x none %s", fixture->built, language, flags), "w");
    fputs(source, compiler);
    assert_int_equal(pclose(compiler), 0);
}

/* `paths` ends with NULL. */
static inline void plan_files(struct fixture *fixture, const char *const *paths)
{
    struct object *objects[8];
    size_t count = 0;
    for (; paths[count]; count++)
        assert_int_equal(object_open(paths[count], paths[count], -1, &objects[count]), 0);
    struct error error;
    probe_plans_free(&fixture->plans);
    assert_int_equal(probe_plan_process(objects, count, &fixture->options, &fixture->plans, &error),
                     0);
    while (count)
        object_release(objects[--count]);
}

#define PLAN(fixture, ...) plan_files(fixture, (const char *const[]){__VA_ARGS__, NULL})

static inline const struct probe_site *entry_site(const struct probe_plan *plan, const char *name)
{
    array_each (site, &plan->sites)
        if (site->cookie.role != ROLE_RETURN && strcmp(site->function, name) == 0)
            return site;
    return NULL;
}

static inline uint64_t site_address(const struct probe_plan *plan, const struct probe_site *site)
{
    uint64_t address = 0;
    assert_non_null(site);
    assert_true(site && object_address_of(plan->object, site->offset, &address));
    return address;
}

static inline unsigned ends_in(const struct fixture *fixture, const char *path,
                               const char *function)
{
    unsigned ends = 0;

    array_each (plan, &fixture->plans.list)
        array_each (site, &plan->sites)
            ends += strcmp(object_name(plan->object), path) == 0 &&
                    site->cookie.role == ROLE_RETURN && strcmp(site->function, function) == 0;
    return ends;
}

/* Each site must start an instruction of the right kind. Returns the number of return sites. */
static inline unsigned assert_sites_match_objdump(const struct probe_plan *plan)
{
    struct table sites = TABLE_OF(struct probe_cookie);
    array_each (site, &plan->sites)
        *(struct probe_cookie *)table_put(&sites, site_address(plan, site)) = site->cookie;
    assert_int_equal(sites.count, plan->sites.count);

    unsigned returns = 0;
    FILE *objdump =
        start(text_format("objdump -dz --no-show-raw-insn %s", object_name(plan->object)), "r");
    for (char line[1024]; fgets(line, sizeof(line), objdump);) {
        char *text;
        uint64_t address = strtoull(line, &text, 16);
        const struct probe_cookie *cookie = *text == ':' ? table_find(&sites, address) : NULL;
        if (!cookie)
            continue;
        returns += cookie->role == ROLE_RETURN;
        bool has_sides = cookie->role == ROLE_RETURN && cookie->end.if_true != cookie->end.if_false;
        if ((has_sides && !looks_conditional(text)) ||
            (cookie->role == ROLE_RETURN && looks_like_call(text)) ||
            (cookie->role == ROLE_RETURN && strstr(text, "\tret") &&
             (cookie->end.result != REGISTER_RESULT || cookie->end.frame_words)) ||
            (!(cookie->flags & PROBE_SINGLE_STEPPED) && !looks_emulated(text)))
            fail_msg("a site of role %u is on %s", cookie->role, line);
        table_remove(&sites, address);
    }
    assert_int_equal(pclose(objdump), 0);
    table_each (slot, &sites)
        fail_msg("no instruction starts at %" PRIx64, table_key(&sites, slot));
    table_free(&sites);
    return returns;
}
