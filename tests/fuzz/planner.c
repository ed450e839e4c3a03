/* Finding allocators in a file and decoding their instructions. */
#include "fuzz.h"
#include "probe.h"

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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct object *object = input_object(data, size);

    if (!object)
        return 0;
    plan(object, (struct probe_options){0});
    plan(object, (struct probe_options){.no_return_probes = true});
    plan(object, (struct probe_options){.growth = true});
    object_release(object);
    return 0;
}
