#include "runtime/hotspot/live_jvm.h"

#include <stdlib.h>
#include <unistd.h>

#define MOST_ARCHIVE_PIECES 16

/* The JVM need never touch the page with the name of a method that it runs. */
static bool read_jvm(const struct runtime_memory *memory, uint64_t address, void *out, size_t size)
{
    const struct live_jvm *jvm = (const struct live_jvm *)memory;

    if (jvm->live.memory.read(&jvm->live.memory, address, out, size))
        return true;
    array_each (piece, &jvm->archive)
        if (address >= piece->start && address < piece->end)
            return memory_reader_page(&jvm->live.reader, address) == MEMORY_ABSENT &&
                   pread(piece->fd, out, size, (off_t)(address - piece->start + piece->offset)) ==
                       (ssize_t)size;
    return false;
}

struct live_jvm *live_jvm_new(pid_t thread, struct loaded_file file)
{
    struct hotspot hotspot;

    if (!hotspot_recognise(file, &hotspot))
        return NULL;

    struct live_jvm *jvm = memory_new(1, sizeof(*jvm));
    jvm->source.read = read_jvm;
    jvm->hotspot = hotspot;
    jvm->live = live_memory_of(thread, file);
    jvm->cache = page_cache_new(&jvm->source);
    object_hold((struct object *)file.object);
    return jvm;
}

void live_jvm_free(struct live_jvm *jvm)
{
    if (!jvm)
        return;
    array_each (piece, &jvm->archive)
        close(piece->fd);
    array_free(&jvm->archive);
    java_names_free(&jvm->names);
    hotspot_free(&jvm->hotspot);
    live_memory_close(&jvm->live);
    object_release((struct object *)jvm->live.file.object);
    free(jvm->cache);
    free(jvm);
}

static void open_archive(struct live_jvm *jvm, const struct process_code *process)
{
    const struct hotspot_layout *layout = &jvm->hotspot.layout;
    struct maps_reader reader;
    struct maps_entry entry;

    if (!layout->archive_bytes || maps_reader_open(process->thread, &reader))
        return;
    while (jvm->archive.count < MOST_ARCHIVE_PIECES && maps_reader_next(&reader, &entry)) {
        int fd = entry.inode && entry.start - layout->archive_start < layout->archive_bytes
                     ? mapped_file_open(process->thread, process->root_fd, &entry)
                     : -1;

        if (fd >= 0)
            *array_add(&jvm->archive) =
                (struct archive_piece){entry.start, entry.end, entry.offset, fd};
    }
    maps_reader_close(&reader);
}

bool live_jvm_advance(struct live_jvm *jvm, const struct process_code *process)
{
    enum hotspot_stage before = jvm->hotspot.stage;

    hotspot_advance(&jvm->hotspot, live_jvm_memory(jvm));
    if (jvm->hotspot.stage != before && jvm->hotspot.stage == HOTSPOT_RUNNING)
        open_archive(jvm, process);
    return jvm->hotspot.stage != before;
}

const struct runtime_memory *live_jvm_memory(struct live_jvm *jvm)
{
    page_cache_clear(jvm->cache);
    return &jvm->cache->memory;
}
