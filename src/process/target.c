#include "process/target.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void open_root(struct target *target)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/root", target->thread);
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return;
    if (target->root_fd >= 0)
        close(target->root_fd);
    target->root_fd = fd;
}

void target_init(struct target *target, pid_t pid, struct modules *modules)
{
    *target = (struct target){.pid = pid, .thread = pid, .root_fd = -1, .modules = modules};
    open_root(target);
}

void target_add_region(struct target *target, const struct region *region, uint64_t time)
{
    /* Return probes point into this one, and the unwinder must not take that for code. */
    if (strcmp(region->path, "[uprobes]") == 0 || strcmp(region->path, "[vsyscall]") == 0)
        return;

    struct mapping mapping = {
        .start = region->start,
        .end = region->end,
        .module = modules_for_region(target->modules, target->thread, target->root_fd, region),
    };
    if (mapping.module) {
        uint64_t address = region->offset;

        if (mapping.module->object)
            object_address_of(mapping.module->object, region->offset, &address);
        mapping.offset = region->offset;
        mapping.bias = region->start - address;
    }
    layout_add(&target->layout, &mapping, time);
}

/* Saves opening the file again. */
static bool is_known(const struct target *target, const struct region *region)
{
    const struct mapping *known = layout_find(&target->layout, region->start, UINT64_MAX);

    return known && known->module && known->module->inode == region->inode &&
           known->end >= region->end &&
           known->start - known->offset == region->start - region->offset;
}

int target_read_maps(struct target *target)
{
    struct layout present = {0};
    struct region region;
    char path[64], *line = NULL;
    size_t size = 0;

    snprintf(path, sizeof(path), "/proc/%d/maps", target->thread);
    FILE *maps = fopen(path, "re");
    if (!maps)
        return -errno;

    uint64_t now = clock_now_ns();
    open_root(target);
    target->writable_code.count = 0;
    while (getline(&line, &size, maps) > 0) {
        if (!region_parse(line, &region))
            continue;
        layout_add(&present, &(struct mapping){.start = region.start, .end = region.end}, now);
        if (region.is_writable && region.inode)
            *array_add(&target->writable_code) = (struct address_range){region.start, region.end};
        if (!is_known(target, &region))
            target_add_region(target, &region, now);
    }
    free(line);
    fclose(maps);

    /* A process that has exited shows no mappings, while its last stacks are still to be named. */
    int result = present.current.count ? 0 : -ESRCH;
    if (!result) {
        target->read_ns = now;
        layout_retire_unless(&target->layout, &present, clock_now_ns());
    }
    layout_free(&present);
    return result;
}

void target_free(struct target *target)
{
    layout_free(&target->layout);
    array_free(&target->writable_code);
    if (target->root_fd >= 0)
        close(target->root_fd);
}
