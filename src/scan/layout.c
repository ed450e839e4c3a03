#include "scan/layout.h"

#include "process/proc.h"
#include "process/threads.h"
#include "runtime/hotspot/regions.h"

#include <string.h>
#include <sys/param.h>

/* A larger mapping without any access is a reservation, which is slow to look through. */
#define LARGEST_PROTECTED (256ULL << 20)
/* The loader's spare static TLS, and the frames that start a thread, take no more than this. */
#define STACK_TOP_SLACK 4096

struct builder {
    struct scan_layout *layout;
    struct process_image *image;
    struct zones stacks;
    struct zones dead;
    struct table owners; /* the records of the threads that run */
};

static bool may_be_written(const struct maps_entry *mapping)
{
    if (mapping->is_shared)
        return mapping->is_writable && !mapping_is_of_device(mapping);
    if (!mapping->is_readable && mapping->end - mapping->start > LARGEST_PROTECTED)
        return false;
    return mapping_is_anonymous(mapping) || (mapping->inode && !mapping_is_of_device(mapping) &&
                                             (mapping->is_writable || !mapping->is_executable));
}

static void add_mappings(struct builder *builder)
{
    struct process_image *image = builder->image;
    struct zones globals = {0};

    for (uint32_t i = 0; i < image->mappings.count; i++) {
        const struct maps_entry *mapping = &image->mappings.items[i];

        if (may_be_written(mapping))
            zones_add(&builder->layout->zones, (struct zone){mapping->start, mapping->end,
                                                             ZONE_MAPPING, i, mapping->is_shared});
    }
    for (uint32_t i = 0; i < image->files.count; i++) {
        const struct image_file *file = &image->files.items[i];

        zones_add(&globals, (struct zone){file->start, file->end, ZONE_GLOBALS, i, false});
    }
    zones_overlay(&builder->layout->zones, &builder->layout->young);
    zones_overlay(&builder->layout->zones, &globals);
    array_free(&globals.list);
}

static void add_jvm(struct builder *builder)
{
    struct jvm_regions regions = {0};
    struct zones zones = {0};

    jvm_regions_of_image(builder->image, &regions);
    array_each (region, &regions.list)
        zones_add(&zones, (struct zone){region->start, region->end, ZONE_JVM, region->part, false});
    zones_overlay(&builder->layout->zones, &zones);
    array_free(&zones.list);
    array_free(&regions.list);
}

static uint64_t minus(uint64_t address, uint64_t bytes)
{
    return address > bytes ? address - bytes : 0;
}

/* Gives the thread's own stack, and in `top` where its outermost frame should be. */
static struct zone stack_of(struct builder *builder, const struct image_thread *thread,
                            uint64_t *top)
{
    struct process_image *image = builder->image;
    bool is_main = thread->id == image->pid;
    uint64_t inside = is_main ? proc_stat(image->thread).stack_start : thread->record;

    /* The main thread of a forked child runs on the stack of the thread that forked. */
    if (is_main && thread->record &&
        image_mapping_at(image, thread->record) == image_mapping_at(image, thread->stack_pointer)) {
        is_main = false;
        inside = thread->record;
    }

    const struct maps_entry *mapping = image_mapping_at(image, inside ?: thread->stack_pointer);
    if (!mapping || !mapping_is_anonymous(mapping) ||
        (!inside && !image_is_guarded(image, mapping)))
        return (struct zone){0};

    struct address_range data = is_main || !inside ? (struct address_range){inside, mapping->end}
                                                   : image_thread_data(image, inside);
    *top = data.start;
    return (struct zone){.start = mapping->start, .end = MIN(mapping->end, data.end)};
}

static void add_thread(struct builder *builder, uint32_t index, struct register_search *search)
{
    struct process_image *image = builder->image;
    const struct image_thread *thread = &image->threads.items[index];
    uint64_t top = 0, used = minus(thread->stack_pointer, RED_ZONE_BYTES);
    struct zone stack = stack_of(builder, thread, &top);

    stack.kind = ZONE_THREAD;
    stack.owner = index;
    zones_add(&builder->stacks, stack);
    builder->layout->stacks += stack.end != 0;
    table_put(&builder->owners, thread->record);
    if (thread->record && (thread->record < stack.start || thread->record >= stack.end)) {
        struct address_range data = image_thread_data(image, thread->record);

        zones_add(&builder->stacks, (struct zone){data.start, data.end, ZONE_THREAD, index, false});
    }
    if (!search)
        return;

    struct thread_registers registers = hidden_registers_of(search, image, thread);
    *array_add(&builder->layout->hidden_registers) = registers.hidden;
    /* A main thread that has exited leaves only the arguments and the environment. */
    if (thread->has_exited && thread->id == image->pid)
        zones_add(&builder->dead, (struct zone){stack.start, top, .kind = ZONE_DEAD_STACK});
    if (used <= stack.start || used >= stack.end)
        return;
    /* A coroutine or a signal handler can run on a buffer in its thread's stack, above live frames.
     * A stack without a guard can share its mapping with other data. */
    bool is_unused =
        registers.outermost + STACK_TOP_SLACK >= top &&
        (thread->id == image->pid || image_is_guarded(image, image_mapping_at(image, stack.start)));
    enum zone_kind kind = registers.hidden ? ZONE_LEFTOVERS : ZONE_DEAD_STACK;
    zones_add(&builder->dead,
              (struct zone){stack.start, used, is_unused ? kind : ZONE_UNSURE_STACK, index, false});
    /* Only a function that calls no other keeps data in the red zone. */
    zones_add(&builder->dead, (struct zone){used, MIN(thread->stack_pointer, stack.end),
                                            ZONE_UNSURE_STACK, index, false});
}

/* The C library keeps the stack until the thread is joined, and some of them for later threads. */
static void add_exited_threads(struct builder *builder)
{
    array_each (mapping, &builder->image->mappings) {
        uint64_t owner = image_stack_owner(builder->image, mapping);

        if (!owner || table_find(&builder->owners, owner))
            continue;
        builder->layout->stacks++;
        zones_add(&builder->stacks, (struct zone){owner, mapping->end, .kind = ZONE_EXITED});
        zones_add(&builder->stacks,
                  (struct zone){mapping->start, owner,
                                .kind = image_thread_has_exited(builder->image, owner)
                                            ? ZONE_DEAD_STACK
                                            : ZONE_EXITED});
    }
}

void scan_layout_begin(struct scan_layout *out, const struct process_image *image)
{
    uint64_t end = 0;

    array_each (mapping, &image->mappings) {
        zones_add(&out->young, (struct zone){end, mapping->start, .kind = ZONE_YOUNG});
        end = mapping->end;
    }
}

void scan_layout_build(struct scan_layout *out, struct process_image *image, struct walks *walks,
                       struct register_search *registers)
{
    struct builder builder = {.layout = out, .image = image, .owners = TABLE_OF(bool)};

    out->zones.list.count = out->hidden_registers.count = out->stacks = 0;
    add_mappings(&builder);
    add_jvm(&builder);
    for (uint32_t i = 0; i < image->threads.count; i++)
        add_thread(&builder, i, registers);
    add_exited_threads(&builder);
    zones_overlay(&out->zones, &builder.stacks);
    zones_overlay(&out->zones, &builder.dead);
    zones_overlay(&out->zones, &walks->heap);
    zones_overlay(&out->zones, &walks->unread);
    zones_overlay(&out->zones, &walks->metadata);
    array_free(&builder.stacks.list);
    array_free(&builder.dead.list);
    table_free(&builder.owners);
}

void scan_layout_free(struct scan_layout *layout)
{
    array_free(&layout->zones.list);
    array_free(&layout->hidden_registers);
    array_free(&layout->young.list);
}
