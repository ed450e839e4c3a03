/* Finding allocators, triggers and jemalloc's names in a file, and decoding their instructions. */
#include "tests/fuzz/fuzz.h"
#include "trace/plan/plan.h"
#include "trace/trigger/plan.h"
#include "trace/trigger/syntax.h"

static void plan(struct object *object, struct probe_options options)
{
    struct probe_plans plans = {0};
    struct error error;

    probe_plan_process(&object, 1, &options, &plans, &error);
    array_each (one, &plans.list) {
        array_each (site, &one->sites) {
            REQUIRE(site->offset < object_size(object));
            array_each (other, &one->sites)
                REQUIRE(other == site || other->offset != site->offset);
        }
    }
    probe_plans_free(&plans);
}

static void plan_trigger(struct object *object, enum trigger_action action, const char *text)
{
    struct triggers triggers = {0};
    struct trigger_search search = {&triggers, 1, .mallctl = action == TRIGGER_EVENT};
    struct trigger_plans plans = {0};
    struct error error;

    REQUIRE(!triggers_add(&triggers, action, text, &error));
    REQUIRE(!trigger_plan_process(&object, 1, &search, &plans, &error) || !plans.list.count);
    array_each (one, &plans.list) {
        array_each (place, &one->places) {
            REQUIRE(place->offset < object_size(object) && place->semaphore < object_size(object));
            REQUIRE(place == one->places.items || place[-1].offset < place->offset);
        }
        free(mib_name(one->names, (const uint64_t[MAX_MIB]){1, 4096}, MAX_MIB));
    }
    trigger_plans_free(&plans);
    triggers_free(&triggers);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct object *object = input_object(data, size);

    if (!object)
        return 0;
    plan(object, (struct probe_options){0});
    plan(object, (struct probe_options){.growth = true});
    plan_trigger(object, TRIGGER_EVENT, "usdt:seed:tick@arg2=1");
    plan_trigger(object, TRIGGER_SCOPE, "realloc@arg2");
    plan_trigger(object, TRIGGER_START, "take");
    object_release(object);
    return 0;
}
