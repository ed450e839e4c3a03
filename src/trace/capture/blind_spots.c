/* Tells what the probes on an allocator turn out not to see, or not to know exactly. */
#include "trace/capture/state.h"

#include "allocator/detect/unknown_functions.h"

#include <stdlib.h>
#include <string.h>

/* One allocator in one file, whichever processes map it. */
struct allocator_file {
    struct unknown_functions unused; /* those found in use are told once, and dropped */
    struct table users;              /* the ids of the modules whose imports have been read */
};

static struct allocator_file *file_of(struct capture *capture, const struct probe_plan *plan)
{
    const char *texts[] = {plan->allocator, object_name(plan->object),
                           object_build_id(plan->object)};
    uint64_t key = object_size(plan->object);

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        key = hash_bytes(texts[i], strlen(texts[i]), key);

    struct allocator_file *file = table_find(&capture->allocator_files, key);
    if (!file) {
        file = table_put(&capture->allocator_files, key);
        *file = (struct allocator_file){unknown_functions_find(plan->object, plan->allocator),
                                        TABLE_OF(bool)};
    }
    return file;
}

static void check_functions(struct capture *capture, const struct process *process,
                            const struct probe_plan *plan)
{
    struct allocator_file *file = file_of(capture, plan);
    size_t kept = 0;

    if (!file->unused.list.count)
        return;
    array_each (mapping, &process->target.layout.current) {
        const struct loaded_module *module = mapping->module;

        if (module && module->object && !table_find(&file->users, module->id)) {
            table_put(&file->users, module->id);
            unknown_functions_mark_imports(&file->unused, module->object);
        }
    }
    array_each (function, &file->unused.list) {
        if (!function->in_use) {
            file->unused.list.items[kept++] = *function;
            continue;
        }
        notice("process %d uses %s's %s, which memtrace does not know: blocks may go unseen or "
               "show as leaks",
               process->target.pid, plan->allocator, function->name);
        capture->open.losses[LOSS_UNKNOWN_FUNCTIONS]++;
        free(function->name);
    }
    file->unused.list.count = kept;
}

void blind_spots_check(struct capture *capture)
{
    if (!capture->allocator_files.value_size)
        capture->allocator_files = TABLE_OF(struct allocator_file);
    array_each (process, &capture->processes) {
        if ((*process)->pace.mode == HEAP_OFF)
            continue;
        array_each (plan, &(*process)->plans.list)
            check_functions(capture, *process, plan);
    }
    /* A guess in a later program of the process hides whether this one had any. */
    table_each (slot, &capture->images) {
        struct image *image = table_value(&capture->images, slot);
        uint32_t guessed_in = capture->kernel.control->guessed_size_in[image->process->slot];

        if (!image->has_guessed_size && guessed_in >= image->id) {
            image->has_guessed_size = true;
            image_define(capture, image);
        }
    }
}

void blind_spots_free(struct capture *capture)
{
    table_each (slot, &capture->allocator_files) {
        struct allocator_file *file = table_value(&capture->allocator_files, slot);

        unknown_functions_free(&file->unused);
        table_free(&file->users);
    }
    table_free(&capture->allocator_files);
}
