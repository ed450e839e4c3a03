#include "process/image.h"

#include "shared/arch/arch.h"

#include <string.h>
#include <sys/param.h>

/* Pages are looked up just before they are read, so that few can go in between. */
#define PAGES_AT_ONCE 64
/* The kernel holds the target's mapping lock meanwhile, and may find empty page tables to read. */
#define SKIPPED_AT_ONCE (1ULL << 30)

bool image_is_huge(struct process_image *image, uint64_t address)
{
    return image->source->is_huge && image_proceed(image) && image->source->is_huge(image, address);
}

bool image_proceed(struct process_image *image)
{
    if (!image_has_ended(image) && image->proceed)
        image->is_stopped = !image->proceed(image->proceed_context, image->bytes_read);
    return !image_has_ended(image);
}

void image_pages(struct process_image *image, uint64_t address, uint8_t *uses, size_t count)
{
    if (image_proceed(image))
        image->is_gone = !image->source->pages(image, address / image->page_size, uses, count);
    if (image_has_ended(image))
        memset(uses, PAGE_UNUSED, count);
}

uint64_t image_skip_unused(struct process_image *image, uint64_t address, uint64_t end)
{
    while (image->source->skip_unused && address < end && image_proceed(image)) {
        uint64_t limit = address + MIN(end - address, SKIPPED_AT_ONCE);

        address = image->source->skip_unused(image, address, limit);
        if (address < limit)
            break;
    }
    return address;
}

bool mapping_is_of_device(const struct maps_entry *mapping)
{
    const char *path = mapping->path;

    return text_starts_with(path, "/sys/") || text_starts_with(path, "anon_inode:") ||
           (text_starts_with(path, "/dev/") && !text_starts_with(path, "/dev/zero") &&
            !text_starts_with(path, "/dev/shm/") && !text_starts_with(path, "/dev/hugepages/"));
}

/* How many of the bytes come before any device's. Its driver would answer a read, and might act. */
static size_t size_before_device(const struct process_image *image, uint64_t address, size_t size)
{
    size_t i = array_count_while(mapping, &image->mappings, mapping->end <= address);

    for (; i < image->mappings.count && image->mappings.items[i].start < address + size; i++)
        if (mapping_is_of_device(&image->mappings.items[i]))
            return MAX(image->mappings.items[i].start, address) - address;
    return size;
}

static unsigned read_absent(struct process_image *image, uint64_t address, char *out, size_t size,
                            bool from_files)
{
    const struct image_file *file = from_files ? image_file_at(image, address) : NULL;
    size_t got = file ? object_read_at(file->module->object, address - file->bias, out, size) : 0;

    memset(out + got, 0, size - got);
    return got < size ? READ_ABSENT : 0;
}

/* All its pages have the same use. */
static unsigned read_run(struct process_image *image, enum page_use use, uint64_t address,
                         char *out, size_t size, bool from_files)
{
    size_t got = use == PAGE_ANONYMOUS ? size
                 : use == PAGE_OF_FILE ? size_before_device(image, address, size)
                                       : 0;

    if (use == PAGE_UNUSED && !image_has_ended(image))
        return read_absent(image, address, out, size, from_files);
    if (got)
        got = image->source->read(image, address, out, got);
    image->bytes_read += got;
    memset(out + got, 0, size - got);
    return got == size ? 0 : use == PAGE_IN_SWAP ? READ_SWAPPED : READ_FAILED;
}

static unsigned read_range(struct process_image *image, uint64_t address, char *out, size_t size,
                           bool from_files)
{
    uint64_t page = image->page_size;
    unsigned gaps = 0;

    /* The kernel would drop a tag too, and the check for devices must see the same address. */
    address = UNTAGGED(address);
    if (address + size < address) {
        memset(out, 0, size);
        return READ_ABSENT;
    }
    while (size) {
        size_t count = MIN((address % page + size + page - 1) / page, PAGES_AT_ONCE);
        uint8_t uses[PAGES_AT_ONCE];

        image_pages(image, address, uses, count);
        for (size_t first = 0, end = 0; first < count; first = end) {
            while (end < count && uses[end] == uses[first])
                end++;

            size_t length = MIN(size, (end - first) * page - address % page);
            gaps |= read_run(image, uses[first], address, out, length, from_files);
            address += length;
            out += length;
            size -= length;
        }
    }
    return gaps;
}

unsigned image_read(struct process_image *image, uint64_t address, void *out, size_t size)
{
    return read_range(image, address, out, size, false);
}

unsigned image_read_loaded(struct process_image *image, uint64_t address, void *out, size_t size)
{
    return read_range(image, address, out, size, true);
}

uint64_t image_word(struct process_image *image, uint64_t address)
{
    uint64_t word;

    return image_read(image, address, &word, sizeof(word)) ? 0 : word;
}

const struct maps_entry *image_mapping_at(const struct process_image *image, uint64_t address)
{
    size_t below = array_count_while(mapping, &image->mappings, mapping->start <= address);

    return below && address < image->mappings.items[below - 1].end
               ? &image->mappings.items[below - 1]
               : NULL;
}

const struct address_range *image_reserved_at(const struct process_image *image, uint64_t address)
{
    size_t below = array_count_while(range, &image->reserved, range->start <= address);

    return below && address < image->reserved.items[below - 1].end
               ? &image->reserved.items[below - 1]
               : NULL;
}

const struct image_file *image_file_at(const struct process_image *image, uint64_t address)
{
    size_t below = array_count_while(file, &image->files, file->start <= address);

    return below && address < image->files.items[below - 1].end ? &image->files.items[below - 1]
                                                                : NULL;
}

void image_thread_words(const struct image_thread *thread, uint64_t words[THREAD_WORDS])
{
    words[0] = thread->record;
    words[1] = thread->stack_pointer;
    memcpy(words + 2, thread->arguments, sizeof(thread->arguments));
}

const char *image_file_name(const struct process_image *image, const char *path)
{
    const struct program_name *program = &image->program;

    return program->alias_of && !strcmp(program->alias_of, path) ? program->name : basename(path);
}

bool image_is_guarded(const struct process_image *image, const struct maps_entry *mapping)
{
    const struct maps_entry *below = image_mapping_at(image, mapping->start - 1);

    return below && !below->is_readable;
}

bool mapping_is_anonymous(const struct maps_entry *mapping)
{
    const char *path = mapping->path;

    return !mapping->is_shared && (!*path || !strcmp(path, "[heap]") || !strcmp(path, "[stack]") ||
                                   text_starts_with(path, "[anon:") || !strcmp(path, "/dev/zero"));
}
