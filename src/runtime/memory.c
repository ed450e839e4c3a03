#include "runtime/memory.h"

#include <sys/param.h>

uint64_t runtime_word(const struct runtime_memory *memory, uint64_t address)
{
    uint64_t word;

    return memory->read(memory, address, &word, sizeof(word)) ? word : 0;
}

uint32_t runtime_half_word(const struct runtime_memory *memory, uint64_t address)
{
    uint32_t word;

    return memory->read(memory, address, &word, sizeof(word)) ? word : 0;
}

static bool read_in_page(const struct live_memory *live, uint64_t address, void *out, size_t size)
{
    enum page_state state = memory_reader_page(&live->reader, address);

    if (state >= MEMORY_OF_FILE)
        return memory_reader_read(&live->reader, address, out, size);
    return state != MEMORY_SWAPPED && live->file.object &&
           object_read_at(live->file.object, address - live->file.bias, out, size) == size;
}

static bool read_live(const struct runtime_memory *memory, uint64_t address, void *out, size_t size)
{
    struct live_memory *live = (struct live_memory *)memory;

    if (!live->is_open)
        live->reader = memory_reader_open(live->thread);
    live->is_open = true;
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = MIN(size - done, MIN_PAGE_SIZE - (address + done) % MIN_PAGE_SIZE);
        if (!read_in_page(live, address + done, (char *)out + done, piece))
            return false;
    }
    return true;
}

struct live_memory live_memory_of(pid_t thread, struct loaded_file file)
{
    return (struct live_memory){.memory.read = read_live, .thread = thread, .file = file};
}

void live_memory_close(struct live_memory *live)
{
    if (live->is_open)
        memory_reader_close(&live->reader);
    live->is_open = false;
}

static bool read_scanned(const struct runtime_memory *memory, uint64_t address, void *out,
                         size_t size)
{
    struct scanned_memory_reader *reader = (struct scanned_memory_reader *)memory;

    if (reader->cache.lines && size <= reader->cache.line_size &&
        !read_cache_read(&reader->cache, address, out, size))
        return true;
    return !image_read_loaded(reader->image, address, out, size);
}

struct scanned_memory_reader scanned_memory_of(struct process_image *image)
{
    return (struct scanned_memory_reader){.memory.read = read_scanned, .image = image};
}

struct scanned_memory_reader scanned_memory_cached(struct process_image *image)
{
    return (struct scanned_memory_reader){{read_scanned}, image, read_cache_open(image, LONG_LINE)};
}
