/* Gathers what each trigger wants of each file, and only then chooses instructions, so that the
 * triggers of one function share a place. */
#include "trace/trigger/plan.h"

#include "trace/trigger/functions.h"
#include "trace/trigger/mallctl.h"
#include "trace/trigger/nonlocal_exits.h"
#include "trace/trigger/sites.h"
#include "trace/trigger/usdt.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int compare_places(const void *a, const void *b)
{
    uint64_t first = ((const struct trigger_place *)a)->offset;
    uint64_t second = ((const struct trigger_place *)b)->offset;

    return (first > second) - (first < second);
}

static void add_plan(struct searched_file *file, struct trigger_plans *plans)
{
    struct trigger_plan *plan = array_add(&plans->list);

    plan->object = object_hold(file->object);
    plan->names = mallctl_name_mibs(file);
    table_each (slot, &file->places) {
        const struct trigger_place *place = table_value(&file->places, slot);

        memcpy(array_add(&plan->places), place, sizeof(*place));
        plan->triggers |= place->site.triggers;
    }
    qsort(plan->places.items, plan->places.count, sizeof(struct trigger_place), compare_places);
}

static int find_places(struct searched_files *files, struct error *error)
{
    const struct trigger_search *search = files->search;
    size_t places = 0;
    int result;

    for (size_t i = 0; search->triggers && i < search->triggers->list.count; i++) {
        const struct trigger *trigger = &search->triggers->list.items[i];

        if ((search->wanted >> i & 1) &&
            (result = trigger->provider ? usdt_place(files, trigger, error)
                                        : functions_want(files, trigger, error)))
            return result;
    }
    if (search->mallctl)
        mallctl_want(files);
    if (search->escapes)
        escapes_want(files);
    array_each (file, &files->list) {
        if ((result = sites_place(files, file, error)))
            return result;
        places += file->places.count;
    }
    if (places <= MAX_TRIGGER_SITES)
        return 0;
    error_set(error, -E2BIG, "the triggers need %zu probes, and there is room for %d", places,
              MAX_TRIGGER_SITES);
    return error_remedy(error, -E2BIG, "name fewer functions");
}

int trigger_plan_process(struct object *const *objects, size_t count,
                         const struct trigger_search *search, struct trigger_plans *out,
                         struct error *error)
{
    struct searched_files files = searched_files_open(objects, count, search);
    int result = find_places(&files, error);

    array_each (file, &files.list)
        if (!result && file->places.count)
            add_plan(file, out);
    searched_files_close(&files);
    return result;
}

void trigger_plans_free(struct trigger_plans *plans)
{
    array_each (plan, &plans->list) {
        object_release(plan->object);
        array_free(&plan->places);
        mib_names_free(plan->names);
    }
    array_free(&plans->list);
}
