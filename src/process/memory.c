#include "process/memory.h"

#include "base/descriptors.h"
#include "process/privileges.h"
#include "process/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

struct memory_reader memory_reader_open(pid_t thread)
{
    int memory = proc_open(thread, "mem", O_RDONLY);

    return (struct memory_reader){memory, proc_open(thread, "pagemap", O_RDONLY)};
}

void memory_reader_close(const struct memory_reader *reader)
{
    close_if_open(reader->memory);
    close_if_open(reader->pagemap);
}

bool memory_is_forbidden(pid_t thread)
{
    struct memory_reader reader = memory_reader_open(thread);
    bool is_forbidden = reader.pagemap < 0 && errno == EACCES;

    memory_reader_close(&reader);
    return is_forbidden;
}

int memory_read_unsharing(pid_t thread, uint64_t address, void *out, size_t size)
{
    struct iovec local = {out, size}, remote = {(void *)(uintptr_t)address, size};
    ssize_t length = process_vm_readv(thread, &local, 1, &remote, 1, 0);

    return length < 0 ? -errno : (size_t)length < size ? -EFAULT : 0;
}

/* The kernel asks for the right before it finds that nothing is at address 0. */
int memory_check_right(pid_t pid, pid_t thread, struct error *error)
{
    if (!memory_is_forbidden(thread) || memory_read_unsharing(thread, 0, &(char){0}, 1) != -EPERM)
        return 0;
    error_set(error, -EACCES, "cannot read the memory of process %d: permission denied", pid);
    return error_remedy(error, -EACCES, PROCESS_DENIED_REMEDY);
}

enum page_state memory_reader_page(const struct memory_reader *reader, uint64_t address)
{
    uint64_t entry;

    if (pread(reader->pagemap, &entry, sizeof(entry),
              (off_t)(address / (uint64_t)getpagesize() * sizeof(entry))) != sizeof(entry))
        return MEMORY_UNKNOWN;
    if (entry & PAGEMAP_PRESENT)
        return entry & PAGEMAP_OF_FILE ? MEMORY_OF_FILE : MEMORY_PRIVATE;
    return entry & PAGEMAP_SWAPPED ? MEMORY_SWAPPED : MEMORY_ABSENT;
}

/* The PAGEMAP_SCAN request of Linux 6.7, which older headers lack. */
struct page_search {
    uint64_t size, flags, start, end, walk_end, regions, region_count, most_pages;
    uint64_t inverted, all_of, any_of, returned;
};
#define SEARCH_PAGES _IOWR('f', 16, struct page_search)
#define PRESENT_OR_SWAPPED (1U << 3 | 1U << 4)

uint64_t memory_reader_skip_absent(const struct memory_reader *reader, uint64_t address,
                                   uint64_t end)
{
    struct {
        uint64_t start, end, categories;
    } region = {0};
    struct page_search search = {.size = sizeof(search),
                                 .start = address,
                                 .end = end,
                                 .regions = (uintptr_t)&region,
                                 .region_count = 1,
                                 .most_pages = 1,
                                 .any_of = PRESENT_OR_SWAPPED};
    int found = ioctl(reader->pagemap, SEARCH_PAGES, &search);

    return found < 0 ? address : found ? region.start : end;
}

bool memory_reader_read(const struct memory_reader *reader, uint64_t address, void *out,
                        size_t size)
{
    return pread(reader->memory, out, size, (off_t)address) == (ssize_t)size;
}
