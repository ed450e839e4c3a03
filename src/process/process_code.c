#include "process/process_code.h"

#include "base/descriptors.h"
#include "process/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static void open_root(struct process_code *code)
{
    int fd = proc_open(code->thread, "root", O_PATH | O_DIRECTORY);

    if (fd < 0)
        return;
    close_if_open(code->root_fd);
    code->root_fd = fd;
}

void process_code_init(struct process_code *code, pid_t pid, struct modules *modules)
{
    *code = (struct process_code){.pid = pid, .thread = pid, .root_fd = -1, .modules = modules};
    open_root(code);
}

void process_code_add_mapping(struct process_code *code, const struct maps_entry *entry,
                              uint64_t time)
{
    /* Return probes point into this one, and the unwinder must not take that for code. */
    if (strcmp(entry->path, "[uprobes]") == 0 || strcmp(entry->path, "[vsyscall]") == 0)
        return;

    struct exec_mapping mapping = {
        .start = entry->start,
        .end = entry->end,
        .module = modules_for_mapping(code->modules, code->thread, code->root_fd, entry),
    };
    if (mapping.module) {
        uint64_t address = entry->offset;

        if (mapping.module->object)
            object_address_of(mapping.module->object, entry->offset, &address);
        mapping.offset = entry->offset;
        mapping.bias = entry->start - address;
    }
    layout_add(&code->layout, &mapping, time);
}

/* Saves opening the file again. */
static bool is_known(const struct process_code *code, const struct maps_entry *entry)
{
    const struct exec_mapping *known = layout_find(&code->layout, entry->start, UINT64_MAX);

    return known && known->module && known->module->inode == entry->inode &&
           known->end >= entry->end && known->start - known->offset == entry->start - entry->offset;
}

int process_code_read_maps(struct process_code *code)
{
    struct layout present = {0};
    struct maps_entry entry;
    struct maps_reader maps;
    int result = maps_reader_open(code->thread, &maps);

    if (result)
        return result;

    uint64_t now = clock_now_ns();
    open_root(code);
    code->writable_code.count = 0;
    while (maps_reader_next(&maps, &entry)) {
        if (!entry.is_executable)
            continue;
        layout_add(&present, &(struct exec_mapping){.start = entry.start, .end = entry.end}, now);
        if (entry.is_writable && entry.inode)
            *array_add(&code->writable_code) = (struct address_range){entry.start, entry.end};
        if (!is_known(code, &entry))
            process_code_add_mapping(code, &entry, now);
    }
    maps_reader_close(&maps);

    /* A process that has exited shows no mappings, while its last stacks are still to be named. */
    result = present.current.count ? 0 : -ESRCH;
    if (!result) {
        code->read_ns = now;
        layout_retire_unless(&code->layout, &present, clock_now_ns());
    }
    layout_free(&present);
    return result;
}

void process_code_free(struct process_code *code)
{
    layout_free(&code->layout);
    array_free(&code->writable_code);
    close_if_open(code->root_fd);
}
