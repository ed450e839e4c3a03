#include "process/live_image.h"

#include "base/descriptors.h"
#include "process/memory.h"
#include "process/proc.h"
#include "process/threads.h"
#include "shared.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define ENTRIES_AT_ONCE 512
#define MAPPING_TRIES 16

struct live_source {
    struct memory_reader reader;
    struct modules *modules;
    int root;
    uint64_t zero_frame; /* 0 unless we may see the numbers of page frames */
};

/* A page that has only been read is present, and yet takes no memory. */
static uint64_t find_zero_frame(size_t page_size)
{
    const volatile char *page =
        mmap(NULL, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct memory_reader own = memory_reader_open(getpid());
    uint64_t entry = 0;

    if (page != MAP_FAILED) {
        (void)*page;
        if (pread(own.pagemap, &entry, sizeof(entry),
                  (off_t)((uintptr_t)page / page_size * sizeof(entry))) != sizeof(entry))
            entry = 0;
        munmap((void *)page, page_size);
    }
    memory_reader_close(&own);
    return entry & PAGEMAP_FRAME;
}

static enum page_use use_of(const struct live_source *source, uint64_t entry)
{
    if (!(entry & PAGEMAP_PRESENT))
        return (entry & PAGEMAP_SWAPPED) && !(entry & PAGEMAP_GUARD) ? PAGE_IN_SWAP : PAGE_UNUSED;
    if (source->zero_frame && (entry & PAGEMAP_FRAME) == source->zero_frame)
        return PAGE_UNUSED;
    return entry & PAGEMAP_OF_FILE ? PAGE_OF_FILE : PAGE_ANONYMOUS;
}

static bool read_pages(struct process_image *image, uint64_t page, uint8_t *uses, size_t count)
{
    const struct live_source *source = image->source_context;
    uint64_t entries[ENTRIES_AT_ONCE];

    while (count) {
        ssize_t length =
            pread(source->reader.pagemap, entries, MIN(count, ENTRIES_AT_ONCE) * sizeof(*entries),
                  (off_t)(page * sizeof(*entries)));

        /* The file ends with the address space, and is empty once that has gone. */
        if (length <= 0) {
            memset(uses, PAGE_UNUSED, count);
            return pread(source->reader.pagemap, entries, sizeof(*entries), 0) > 0;
        }
        for (size_t i = 0; i < (size_t)length / sizeof(*entries); i++, page++, count--)
            *uses++ = use_of(source, entries[i]);
    }
    return true;
}

/* The kernel takes the target's mapping lock for one page at a time. It does not wait for a
 * userfaultfd's handler: a page that has gone since it was looked up fails the read. */
static size_t read_memory(struct process_image *image, uint64_t address, void *out, size_t size)
{
    const struct live_source *source = image->source_context;
    ssize_t length = pread(source->reader.memory, out, size, (off_t)address);

    return length > 0 ? (size_t)length : 0;
}

static uint64_t skip_unused(struct process_image *image, uint64_t address, uint64_t end)
{
    const struct live_source *source = image->source_context;

    return memory_reader_skip_absent(&source->reader, address, end);
}

static uint64_t frame_at(struct process_image *image, uint64_t page)
{
    const struct live_source *source = image->source_context;
    uint64_t entry = 0;

    if (pread(source->reader.pagemap, &entry, sizeof(entry), (off_t)(page * sizeof(entry))) <= 0)
        return 0;
    return entry & PAGEMAP_PRESENT ? entry & PAGEMAP_FRAME : 0;
}

/* Its frames are aligned and in one piece. */
static bool is_huge(struct process_image *image, uint64_t address)
{
    uint64_t page = address / image->page_size,
             pages = HUGE_PAGE_SIZE_FOR(image->page_size) / image->page_size;
    uint64_t first = frame_at(image, page);

    return first && first % pages == 0 && frame_at(image, page + pages - 1) == first + pages - 1;
}

static const struct image_source from_proc = {read_pages, read_memory, skip_unused, is_huge};

static void forget_layout(struct process_image *image)
{
    array_each (mapping, &image->mappings)
        free((char *)mapping->path);
    array_each (file, &image->files)
        module_release(file->module);
    array_free(&image->mappings);
    array_free(&image->files);
    array_free(&image->threads);
}

static void add_file(struct process_image *image, const struct maps_entry *code)
{
    const struct live_source *source = image->source_context;
    const struct image_file *last =
        image->files.count ? &image->files.items[image->files.count - 1] : NULL;
    uint64_t address;

    if (last && code->start < last->end)
        return;

    struct loaded_module *module =
        modules_for_mapping(source->modules, image->thread, source->root, code);
    if (module && module->object && object_address_of(module->object, code->offset, &address)) {
        struct code_range loaded = object_load_range(module->object);
        uint64_t bias = code->start - address;
        struct image_file file = {module, bias, loaded.start + bias, loaded.end + bias};

        if (file.start < file.end && (!last || last->end <= file.start)) {
            *array_add(&image->files) = file;
            return;
        }
    }
    module_release(module);
}

static void read_mappings(struct process_image *image)
{
    struct maps_reader reader;
    struct maps_entry entry;
    uint64_t end = 0;

    if (maps_reader_open(image->thread, &reader))
        return;
    while (maps_reader_next(&reader, &entry)) {
        /* The list changes between its pages, and can then go back. */
        if (entry.end <= end)
            continue;
        entry.start = MAX(entry.start, end);
        entry.path = text_copy(entry.path);
        end = entry.end;
        *array_add(&image->mappings) = entry;
    }
    maps_reader_close(&reader);
}

static bool has_mappings(pid_t thread)
{
    struct maps_reader reader;
    struct maps_entry entry;

    if (maps_reader_open(thread, &reader))
        return false;

    bool has_any = maps_reader_next(&reader, &entry);
    maps_reader_close(&reader);
    return has_any;
}

/* The list of a thread that exits meanwhile is empty or cut short, and would hide roots. */
static bool read_all_mappings(struct process_image *image)
{
    for (int tries = 0; tries < MAPPING_TRIES; tries++) {
        forget_layout(image);
        image->thread = proc_live_thread(image->pid, 0);
        read_mappings(image);
        if (image->mappings.count && has_mappings(image->thread))
            return true;
    }
    return false;
}

void image_refresh(struct process_image *image)
{
    uint8_t use;

    image->is_gone |= !read_all_mappings(image);
    array_each (mapping, &image->mappings)
        if (mapping->is_executable)
            add_file(image, mapping);
    image_read_threads(image);
    /* This notices an exit or an exec, after which the lists would be another program's. */
    image_pages(image, 0, &use, 1);
    if (image->is_gone)
        forget_layout(image);
}

int image_open(pid_t pid, struct modules *modules, struct process_image *out, struct error *error)
{
    pid_t thread = proc_live_thread(pid, 0);
    struct memory_reader reader = memory_reader_open(thread);

    if (reader.memory < 0 || reader.pagemap < 0) {
        int code = -errno;

        memory_reader_close(&reader);
        if (code == -ENOENT || code == -ESRCH)
            return error_set(error, -ESRCH, "process %d has exited", pid);
        error_set(error, code, "cannot read the memory of process %d: %s", pid, strerror(-code));
        return error_remedy(error, code,
                            "run it with sudo, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
    }

    struct live_source *source = memory_new(1, sizeof(*source));
    *out = (struct process_image){.pid = pid,
                                  .program = program_name_read(pid, thread),
                                  .page_size = (uint64_t)getpagesize(),
                                  .source = &from_proc,
                                  .source_context = source};
    *source = (struct live_source){reader, modules, proc_open(thread, "root", O_PATH),
                                   find_zero_frame(out->page_size)};
    image_refresh(out);
    return 0;
}

void image_close(struct process_image *image)
{
    struct live_source *source = image->source_context;

    forget_layout(image);
    array_free(&image->reserved);
    program_name_free(&image->program);
    memory_reader_close(&source->reader);
    close_if_open(source->root);
    free(source);
}
