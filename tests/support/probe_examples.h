/* Checks the plans of examples in assembly against their labels. */
#pragma once

#include "tests/support/probe_assembly.h"

struct example {
    const char *behaviour;
    const char *function;
    const char *source;
    uint8_t argument; /* the register */
    bool stepped;
    const char *gap; /* part of the reason */
};

static inline bool is_planned_as_labelled(struct fixture *fixture, const struct example *example)
{
    build_assembly(fixture, example->source);
    PLAN(fixture, fixture->built);
    struct labels expected = read_labels(fixture->built);
    struct labels found = {0};
    bool escapes = false;
    array_each (plan, &fixture->plans.list) {
        array_each (site, &plan->sites) {
            uint64_t address = site_address(plan, site);
            if (site->cookie.role == ROLE_RETURN) {
                found.exit_sum += address * address;
                found.exits++;
            } else if (site == entry_site(plan, example->function)) {
                found.site = address;
                escapes = site->cookie.flags & PROBE_MAY_ESCAPE;
                if ((site->cookie.role == ROLE_FREE ? site->cookie.pointer : site->cookie.size) !=
                        example->argument ||
                    !!(site->cookie.flags & PROBE_SINGLE_STEPPED) != example->stepped)
                    return false;
            }
        }
    }
    if (found.site != expected.site || found.exits != expected.exits ||
        found.exit_sum != expected.exit_sum || escapes != (found.site && example->gap))
        return false;
    /* An allocator's gap is told only if no call can be seen. That of a named function always is.
     */
    if (fixture->plans.gaps.count != (example->gap && !found.exits))
        return false;
    if (escapes)
        plan_named(fixture, example->function);
    return !example->gap || (fixture->plans.gaps.count == 1 &&
                             strstr(fixture->plans.gaps.items[0].reason, example->gap));
}

static inline void check(struct fixture *fixture, const struct example *examples, size_t count)
{
    unsigned wrong = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_planned_as_labelled(fixture, &examples[i])) {
            print_error("wrong plan: %s\n", examples[i].behaviour);
            wrong++;
        }
    }
    assert_int_equal(wrong, 0);
}
