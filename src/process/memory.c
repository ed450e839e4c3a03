#include "process/memory.h"

#include "base/descriptors.h"
#include "process/privileges.h"
#include "process/proc.h"

#include <errno.h>
#include <fcntl.h>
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

bool memory_reader_read(const struct memory_reader *reader, uint64_t address, void *out,
                        size_t size)
{
    return pread(reader->memory, out, size, (off_t)address) == (ssize_t)size;
}
