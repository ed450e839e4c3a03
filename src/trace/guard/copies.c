#include "trace/guard/copies.h"

#include "process/proc.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

struct probed_site {
    struct file_place place;
    struct site_code code;
};

struct probed_sites probed_sites_new(void)
{
    return (struct probed_sites){TABLE_OF(struct probed_site)};
}

void probed_sites_add(struct probed_sites *sites, struct file_place place,
                      const struct site_code *code)
{
    struct probed_site site = {place, *code};

    *(struct probed_site *)table_put(&sites->by_content, hash_bytes(&site, sizeof(site), 0)) = site;
}

#define SITE_UNITS (sizeof(struct site_code) / sizeof(code_unit))

/* A hook may have changed a little of the code around a site, and other probes some more. */
static bool is_copy_of(const code_unit *memory, const code_unit *file, size_t count)
{
    size_t same = 0;

    for (size_t i = 0; i < count; i++)
        same += memory[i] == file[i] || (sizeof(code_unit) > 1 && memory[i] == BREAKPOINT);
    return 3 * same >= 2 * count;
}

/* Where a breakpoint is one byte, a hook's jump can have that value in its address, but not between
 * the file's bytes. */
static bool is_breakpoint(const code_unit *memory, const code_unit *file, size_t at, size_t count)
{
    for (size_t i = at ? at - 1 : 0; sizeof(code_unit) == 1 && i <= at + 1 && i < count; i++)
        if (memory[i] != BREAKPOINT && memory[i] != file[i])
            return false;
    return memory[at] == BREAKPOINT;
}

/* A process's memory, or a file that it keeps in memory. */
struct code_copy {
    int fd;
    uint64_t position;
    uint64_t huge_page; /* the size of those in a file of huge pages, or 0 */
};

/* Files of huge pages can be written only through a mapping. */
static void write_code(const struct code_copy *copy, uint64_t position, code_unit code)
{
    if (!copy->huge_page) {
        (void)!pwrite(copy->fd, &code, sizeof(code), (off_t)position);
        return;
    }

    uint64_t within = position % copy->huge_page;
    char *page = mmap(NULL, copy->huge_page, PROT_READ | PROT_WRITE, MAP_SHARED, copy->fd,
                      (off_t)(position - within));
    if (page != MAP_FAILED) {
        memcpy(page + within, &code, MIN(sizeof(code), copy->huge_page - within));
        __builtin___clear_cache(page + within, page + within + 1);
        munmap(page, copy->huge_page);
    }
}

static bool restore_site(const struct code_copy *copy, const struct probed_site *site,
                         const struct file_piece *piece)
{
    uint64_t within = site->place.offset - piece->offset;
    size_t before = MIN(within, SITE_BYTES_BEFORE);
    size_t size = before + MIN(piece->end - piece->start - within, SITE_BYTES_FROM);
    size_t at = before / sizeof(code_unit), count = size / sizeof(code_unit);
    code_unit original[SITE_UNITS], found[SITE_UNITS];

    memcpy(original, site->code.bytes + SITE_BYTES_BEFORE - before, size);
    if (at >= count ||
        pread(copy->fd, found, size, (off_t)(copy->position + within - before)) != (ssize_t)size ||
        !is_copy_of(found, original, count))
        return false;
    if (is_breakpoint(found, original, at, count))
        write_code(copy, copy->position + within, original[at]);
    return true;
}

/* Closes the copy's descriptor. A thread that is not held may have gone on to another program by
 * now, even a set-user-ID one, and the descriptor would be that program's. */
static bool restore(const struct probed_sites *sites, struct code_copy copy,
                    const struct guard_event *event)
{
    const struct file_piece *piece = &event->code;
    bool is_copy = false;

    if (copy.fd < 0)
        return false;

    bool is_same_program = proc_stat((pid_t)event->thread).stack_start == event->stack;
    table_each (slot, &sites->by_content) {
        const struct probed_site *site = table_value(&sites->by_content, slot);

        if (is_same_program && piece_holds(piece, site->place))
            is_copy |= restore_site(&copy, site, piece);
    }
    close(copy.fd);
    return is_copy;
}

static struct code_copy copy_in_memory(const struct guard_event *event, uint64_t address)
{
    return (struct code_copy){proc_open((pid_t)event->thread, "mem", O_RDWR), address, 0};
}

/* It is the process's own descriptor, so we can write only where it can. A file on a disk is no
 * passing copy, and asking about one could hang. */
static struct code_copy copy_in_file(const struct guard_event *event)
{
    int process = (int)syscall(SYS_pidfd_open, event->pid, 0);
    struct code_copy copy = {(int)syscall(SYS_pidfd_getfd, process, event->source.fd, 0),
                             event->source.position, 0};
    struct statfs system;

    close(process);
    if (fcntl(copy.fd, F_GET_SEALS) < 0 || (fcntl(copy.fd, F_GETFL) & O_ACCMODE) != O_RDWR ||
        fstatfs(copy.fd, &system)) {
        close(copy.fd);
        return (struct code_copy){.fd = -1};
    }
    copy.huge_page = system.f_type == HUGETLBFS_MAGIC ? (uint64_t)system.f_bsize : 0;
    return copy;
}

/* If the thread could not be held, mremap has moved its copy by now. */
bool probed_sites_restore(const struct probed_sites *sites, const struct guard_event *event)
{
    if (event->source.kind == SOURCE_FILE)
        return restore(sites, copy_in_file(event), event);
    return (event->source.kind == SOURCE_MEMORY &&
            restore(sites, copy_in_memory(event, event->source.position), event)) ||
           restore(sites, copy_in_memory(event, event->code.start), event);
}
