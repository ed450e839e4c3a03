/* A process image whose memory is in our own, for unit tests and fuzzers to build or to corrupt. */
#pragma once

#include "process/image.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A test may make the image's pages larger. One is then resident if any of its parts is. */
#define FAKE_PAGE 4096

struct fake_page {
    enum page_use use;
    unsigned char *bytes;
};

/* A page is absent until it is written, so a mapping costs nothing, however large it is. */
struct fake_image {
    struct process_image image;
    struct table pages; /* struct fake_page, by page number */
    /* Called before each read of resident memory, unless it is NULL. It may change that memory. */
    void (*before_read)(struct fake_image *fake, uint64_t address, size_t size);
    void *context;
    bool has_exited;
};

static inline enum page_use fake_use_of(const struct fake_image *fake, uint64_t number)
{
    uint64_t parts = fake->image.page_size / FAKE_PAGE;

    for (uint64_t i = 0; i < parts; i++) {
        const struct fake_page *page = table_find(&fake->pages, number * parts + i);

        if (page)
            return page->use;
    }
    return PAGE_UNUSED;
}

static inline bool fake_source_pages(struct process_image *image, uint64_t first, uint8_t *uses,
                                     size_t count)
{
    const struct fake_image *fake = image->source_context;

    for (size_t i = 0; i < count; i++)
        uses[i] = fake_use_of(fake, first + i);
    return !fake->has_exited;
}

static inline size_t fake_source_read(struct process_image *image, uint64_t address, void *out,
                                      size_t size)
{
    struct fake_image *fake = image->source_context;
    size_t done = 0;

    if (fake->before_read)
        fake->before_read(fake, address, size);
    while (done < size && !fake->has_exited) {
        const struct fake_page *page = table_find(&fake->pages, (address + done) / FAKE_PAGE);
        size_t offset = (address + done) % FAKE_PAGE, length = MIN(size - done, FAKE_PAGE - offset);

        if (fake_use_of(fake, (address + done) / image->page_size) == PAGE_UNUSED)
            break;
        if (page)
            memcpy((char *)out + done, page->bytes + offset, length);
        else
            memset((char *)out + done, 0, length);
        done += length;
    }
    return done;
}

/* The image points back to `fake`, which therefore must not move. */
static inline void fake_image_init(struct fake_image *fake)
{
    static const struct image_source source = {.pages = fake_source_pages,
                                               .read = fake_source_read};

    *fake = (struct fake_image){
        .image = {.page_size = FAKE_PAGE, .source = &source, .source_context = fake},
        .pages = TABLE_OF(struct fake_page),
    };
}

/* Lists a private, writable mapping, in any order. The result holds until the next call. */
static inline struct maps_entry *fake_image_map(struct fake_image *fake, uint64_t start,
                                                uint64_t end, const char *path)
{
    size_t place = array_count_while(mapping, &fake->image.mappings, mapping->start < start);
    struct maps_entry *last = array_add(&fake->image.mappings);
    struct maps_entry *entry = &fake->image.mappings.items[place];

    memmove(entry + 1, entry, (size_t)(last - entry) * sizeof(*entry));
    *entry = (struct maps_entry){.start = start,
                                 .end = end,
                                 .path = text_copy(path),
                                 .is_readable = true,
                                 .is_writable = true};
    return entry;
}

/* Makes the page resident if it is new. It need not be in a listed mapping, just as a heap may have
 * grown since the list was read. */
static inline struct fake_page *fake_image_page(struct fake_image *fake, uint64_t address)
{
    struct fake_page *page = table_put(&fake->pages, address / FAKE_PAGE);

    if (!page->bytes)
        *page = (struct fake_page){PAGE_ANONYMOUS, memory_new(1, FAKE_PAGE)};
    return page;
}

/* The word at an aligned address, to read or to write. */
static inline uint64_t *fake_image_word(struct fake_image *fake, uint64_t address)
{
    return (uint64_t *)(void *)(fake_image_page(fake, address)->bytes + address % FAKE_PAGE);
}

static inline void fake_image_write(struct fake_image *fake, uint64_t address, const void *bytes,
                                    size_t size)
{
    for (size_t i = 0; i < size; i++)
        fake_image_page(fake, address + i)->bytes[(address + i) % FAKE_PAGE] =
            ((const unsigned char *)bytes)[i];
}

static inline void fake_image_set_use(struct fake_image *fake, uint64_t start, uint64_t end,
                                      enum page_use use)
{
    for (uint64_t address = start; address < end; address += FAKE_PAGE)
        fake_image_page(fake, address)->use = use;
}

/* Copies the mappings, threads and resident memory of a process that is standing still. The files
 * are borrowed, so `live` must stay open. */
static inline void fake_image_copy(struct fake_image *fake, struct process_image *live)
{
    array_each (mapping, &live->mappings) {
        struct maps_entry *copy = fake_image_map(fake, mapping->start, mapping->end, mapping->path);
        const char *path = copy->path;
        uint8_t uses[512];

        *copy = *mapping;
        copy->path = path;
        for (uint64_t i = 0, at = copy->start; copy->is_readable && at < copy->end;
             i = (i + 1) % sizeof(uses), at += live->page_size) {
            if (!i)
                image_pages(live, at, uses, sizeof(uses));
            for (uint64_t part = at; uses[i] != PAGE_UNUSED && part < at + live->page_size;
                 part += FAKE_PAGE) {
                image_read(live, part, fake_image_page(fake, part)->bytes, FAKE_PAGE);
                fake_image_page(fake, part)->use = uses[i];
            }
        }
    }
    array_each (file, &live->files)
        *array_add(&fake->image.files) = *file;
    fake->image.tls_bytes = live->tls_bytes;
    array_each (thread, &live->threads)
        *array_add(&fake->image.threads) = *thread;
}

static inline void fake_image_free(struct fake_image *fake)
{
    table_each (slot, &fake->pages)
        free(((struct fake_page *)table_value(&fake->pages, slot))->bytes);
    table_free(&fake->pages);
    array_each (mapping, &fake->image.mappings)
        free((char *)mapping->path);
    array_free(&fake->image.mappings);
    array_free(&fake->image.files);
    array_free(&fake->image.threads);
}
