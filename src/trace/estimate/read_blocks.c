#include "trace/estimate/read_blocks.h"

#include "allocator/allocators.h"
#include "process/memory.h"

#include <errno.h>
#include <string.h>

static bool is_resident(enum page_state page)
{
    return page == MEMORY_PRIVATE || page == MEMORY_OF_FILE;
}

/* One read takes the block's header, the first words and, if it is near, the next header. */
static struct block_view peek(const struct memory_reader *reader, const struct block_place *place)
{
    struct block_view view = {.page = PAGE_UNKNOWN};
    uint64_t words[FINGERPRINT_WORDS + 2] = {0};
    size_t header = block_headers_of(place->rule) ? sizeof(view.header) : 0;
    size_t size = place->actual < sizeof(view.words) ? place->actual & ~7ULL : sizeof(view.words);
    uint64_t first = place->address - header, next = place->address + place->actual;
    uint64_t last = place->address + size + (next == place->address + size ? header : 0);
    uint64_t page_end = (first / MIN_PAGE_SIZE + 1) * MIN_PAGE_SIZE;
    enum page_state page = memory_reader_page(reader, first);

    /* A process that has gone has no page map; its blocks stay as they were last seen. */
    if (!is_resident(page))
        return (struct block_view){.page = page == MEMORY_ABSENT ? PAGE_ABSENT : PAGE_UNKNOWN};
    if (last > page_end) {
        page = memory_reader_page(reader, page_end);
        if (page == MEMORY_SWAPPED && place->address + size > page_end)
            return view;
        last = is_resident(page) ? last : page_end;
    }
    if (!memory_reader_read(reader, first, words, last - first))
        return view;
    memcpy(&view.header, words, header);
    memcpy(view.words, (char *)words + header, size);
    if (header && next == place->address + size)
        memcpy(&view.next_header, (char *)words + header + size, header);
    else if (header &&
             (next + header <= page_end || is_resident(memory_reader_page(reader, next))) &&
             !memory_reader_read(reader, next, &view.next_header, header))
        return view;
    view.page = PAGE_RESIDENT;
    return view;
}

int proc_peek_blocks(pid_t thread, const struct block_place *places, struct block_view *views,
                     size_t count)
{
    struct memory_reader reader = memory_reader_open(thread);

    for (size_t i = 0; i < count; i++)
        views[i] = peek(&reader, &places[i]);
    memory_reader_close(&reader);
    return reader.pagemap < 0 && memory_is_forbidden(thread) ? -EACCES : 0;
}
