#include "scan/roots.h"

#include "model/own_frames.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

/* Without symbols, pointers this close are taken to be in one variable. Once many variables have
 * been seen, the rest are more likely the entries of a sparse table. */
#define UNNAMED_REACH 64
#define MOST_UNNAMED 128
#define TABLE_REACH (64U << 10)

uint16_t roots_called(struct roots *roots, const char *name, enum root_rank rank)
{
    return holders_root(roots->holders, 0,
                        label_list_add(&roots->holders->graph->labels, "%s", name), rank);
}

uint16_t roots_of_moved(struct roots *roots)
{
    return roots_called(roots, MOVED_FRAME, RANK_UNSURE);
}

uint16_t roots_of_thread(struct roots *roots, const struct image_thread *thread)
{
    return holders_root(roots->holders, 0,
                        label_list_add(&roots->holders->graph->labels, "[thread %s]", thread->name),
                        RANK_THREAD);
}

static uint16_t root_of_mapping(struct roots *roots, const struct maps_entry *mapping)
{
    struct label_list *labels = &roots->holders->graph->labels;
    uint16_t label;

    if (mapping->is_shared && text_starts_with(mapping->path, "/dev/zero"))
        label = label_list_add(labels, "[shared mapping]");
    else if (text_starts_with(mapping->path, "[anon:"))
        label = label_list_add(labels, "%s", mapping->path);
    else if (mapping_is_anonymous(mapping))
        label = label_list_add(labels, "[anonymous mapping]");
    else
        label =
            label_list_add(labels, "[mapping %s]", image_file_name(roots->image, mapping->path));
    return holders_root(roots->holders, 0, label, RANK_MAPPING);
}

static void extend_unnamed(struct roots *roots, uint64_t address)
{
    roots->end =
        MIN(roots->unnamed_end,
            address + 1 + (roots->unnamed_count < MOST_UNNAMED ? UNNAMED_REACH : TABLE_REACH));
}

static uint16_t root_of_global(struct roots *roots, const struct image_file *file, uint64_t address)
{
    struct named_global global = scan_names_global(roots->names, file, address);
    enum root_rank rank = module_is_runtime(file->module->path) ? RANK_RUNTIME : RANK_GLOBAL;

    if (global.name) {
        roots->start = global.start;
        roots->end = global.end;
        return roots_called(roots, global.name, rank);
    }
    roots->unnamed_count = global.end == roots->unnamed_end ? roots->unnamed_count + 1 : 0;
    roots->unnamed_end = global.end;
    roots->is_unnamed = true;
    roots->start = address;
    extend_unnamed(roots, address);
    return holders_root(roots->holders, 0,
                        label_list_add(&roots->holders->graph->labels, "[%s+0x%" PRIx64 "]",
                                       image_file_name(roots->image, file->module->path),
                                       address - file->bias),
                        rank);
}

static uint16_t part_of_thread(struct roots *roots, const struct zone *zone, const char *name,
                               enum root_rank rank)
{
    uint16_t thread = roots_of_thread(roots, &roots->image->threads.items[zone->owner]);

    return holders_root(roots->holders, thread,
                        label_list_add(&roots->holders->graph->labels, "%s", name), rank);
}

static uint16_t root_of_zone(struct roots *roots, const struct zone *zone, uint64_t address)
{
    const struct process_image *image = roots->image;

    switch (zone->kind) {
    case ZONE_MAPPING:
        return root_of_mapping(roots, &image->mappings.items[zone->owner]);
    case ZONE_GLOBALS:
        return root_of_global(roots, &image->files.items[zone->owner], address);
    case ZONE_THREAD:
        return roots_of_thread(roots, &image->threads.items[zone->owner]);
    case ZONE_UNSURE_STACK:
        return part_of_thread(roots, zone, BELOW_STACK_FRAME, RANK_UNSURE);
    case ZONE_LEFTOVERS:
        return part_of_thread(roots, zone, PERHAPS_REGISTER_FRAME, RANK_LEFTOVER);
    case ZONE_YOUNG:
        return roots_of_moved(roots);
    case ZONE_JVM:
        return roots_called(roots, zone->owner == PART_JAVA_HEAP ? "[Java heap]" : "[JVM]",
                            RANK_MAPPING);
    case ZONE_EXITED:
        return roots_called(roots, "[exited threads]", RANK_THREAD);
    default:
        return roots_called(roots, "[unread heap]", RANK_MAPPING);
    }
}

uint16_t roots_at(struct roots *roots, const struct zone *zone, uint64_t address)
{
    if (address < roots->start || address >= roots->end) {
        roots->start = zone->start;
        roots->end = zone->end;
        roots->is_unnamed = false;
        roots->step = root_of_zone(roots, zone, address);
    } else if (roots->is_unnamed) {
        extend_unnamed(roots, address);
    }
    return roots->step;
}
