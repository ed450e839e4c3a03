/* Plans triggers in files of the scratch folder, and keeps what the planner said. */
#pragma once

#include "tests/support/scratch.h"
#include "trace/trigger/plan.h"
#include "trace/trigger/syntax.h"

#include <unistd.h>

static struct {
    struct trigger_plans plans;
    char said[8192]; /* the notices and the error */
} last;

static inline int tear_down(void **state)
{
    trigger_plans_free(&last.plans);
    return scratch_close(state);
}

static inline int plan_files(const char *const *names, size_t count,
                             const struct triggers *triggers)
{
    struct trigger_search search = {triggers, UINT32_MAX, .mallctl = true};
    struct object *objects[4];
    struct error error;
    FILE *said = tmpfile();
    int saved = dup(STDERR_FILENO);

    for (size_t i = 0; i < count; i++)
        objects[i] = must_open(names[i]);
    trigger_plans_free(&last.plans);
    dup2(fileno(said), STDERR_FILENO);

    int result = trigger_plan_process(objects, count, &search, &last.plans, &error);

    if (result)
        error_print(&error);
    dup2(saved, STDERR_FILENO);
    close(saved);
    rewind(said);
    last.said[fread(last.said, 1, sizeof(last.said) - 1, said)] = '\0';
    fclose(said);
    for (size_t i = 0; i < count; i++)
        object_release(objects[i]);
    return result;
}

static inline int plan(const char *file, enum trigger_action action, const char *text)
{
    struct triggers triggers = {0};
    struct error error;

    assert_int_equal(triggers_add(&triggers, action, text, &error), 0);

    int result = plan_files(&file, 1, &triggers);

    triggers_free(&triggers);
    return result;
}

static inline void assert_said(const char *text)
{
    if (!strstr(last.said, text))
        fail_msg("no \"%s\" in: %s", text, last.said);
}

static inline void assert_refused(const char *file, const char *text, const char *reason)
{
    assert_int_not_equal(plan(file, TRIGGER_START, text), 0);
    assert_int_equal(last.plans.list.count, 0);
    assert_said(reason);
}

static inline const struct trigger_plan *must_plan(const char *file, enum trigger_action action,
                                                   const char *text, size_t places)
{
    if (plan(file, action, text))
        fail_msg("%s", last.said);
    assert_int_equal(last.plans.list.count, 1);
    if (places)
        assert_int_equal(last.plans.list.items->places.count, places);
    return last.plans.list.items;
}

static inline uint64_t address_at(const struct trigger_plan *one, size_t index)
{
    uint64_t address = 0;

    assert_true(object_address_of(one->object, one->places.items[index].offset, &address));
    return address;
}
