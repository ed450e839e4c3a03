/* Opens ELF files without trusting their paths, and reads their program headers. */
#include "binary/elf/object.h"

#include "base/descriptors.h"
#include "binary/arch/elf_abi.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_BUILD_ID_BYTES 64
#define STAT_BLOCK_BYTES 512
#define SEARCH_CHUNK (64U << 10)
#define LONGEST_TEXT 64

struct thread_fd {
    pthread_t thread;
    int fd;
};

struct thread_fds {
    pthread_mutex_t lock;
    ARRAY(struct thread_fd) list;
};

struct object {
    atomic_uint references;
    struct elf_file file;
    bool is_native;
    int root_fd;
    struct thread_fds *thread_fds;
    char *name;
    char *alias; /* or NULL */
    char *interpreter;
    char build_id[2 * MAX_BUILD_ID_BYTES + 1];
    ARRAY(Elf64_Phdr) segments;
    uint64_t code_start;
    uint64_t code_end;
};

/* Their files pass for regular ones, but a read can block or act on hardware. */
static bool is_kernel_interface(const struct statfs *filesystem)
{
    switch (filesystem->f_type) {
    case PROC_SUPER_MAGIC:
    case SYSFS_MAGIC:
    case DEBUGFS_MAGIC:
    case TRACEFS_MAGIC:
        return true;
    default:
        return false;
    }
}

int object_reopen_regular(int path_fd)
{
    struct statfs filesystem;
    struct stat status;
    char link[32];
    int fd = -ENOEXEC;

    if (fstat(path_fd, &status) || fstatfs(path_fd, &filesystem)) {
        fd = -errno;
    } else if (S_ISREG(status.st_mode) && !is_kernel_interface(&filesystem)) {
        snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
        /* Without O_NONBLOCK, the holder of a lease on the file could make us wait. */
        fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0)
            fd = -errno;
    }
    close(path_fd);
    return fd;
}

static bool is_code(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && segment->p_filesz;
}

static bool wraps(const Elf64_Phdr *segment)
{
    return segment->p_filesz > UINT64_MAX - segment->p_vaddr ||
           segment->p_filesz > UINT64_MAX - segment->p_offset;
}

static int read_segments(struct object *object)
{
    Elf64_Ehdr header;

    if (!object_read(object, 0, &header, sizeof(header)) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return -ENOEXEC;
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
        return -ENOTSUP;
    object->is_native = header.e_machine == native_elf_machine;
    if (header.e_phnum > OBJECT_MAX_SEGMENTS ||
        (header.e_phnum && header.e_phentsize != sizeof(Elf64_Phdr)))
        return -ENOEXEC;

    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr *segment = array_add(&object->segments);

        if (!object_read(object, header.e_phoff + i * sizeof(*segment), segment,
                         sizeof(*segment)) ||
            (segment->p_type == PT_LOAD && wraps(segment)))
            return -ENOEXEC;
        if (!is_code(segment))
            continue;
        if (!object->code_end || segment->p_vaddr < object->code_start)
            object->code_start = segment->p_vaddr;
        if (segment->p_vaddr + segment->p_filesz > object->code_end)
            object->code_end = segment->p_vaddr + segment->p_filesz;
    }
    return 0;
}

static void read_interpreter(struct object *object)
{
    const Elf64_Phdr *segment = object_segment(object, PT_INTERP);
    char path[PATH_MAX + 1] = "";

    if (segment && segment->p_filesz <= PATH_MAX &&
        object_read(object, segment->p_offset, path, segment->p_filesz) && path[0])
        object->interpreter = text_copy(path);
}

static void read_build_id(struct object *object)
{
    Elf *elf = object_elf(object);
    const void *bytes = NULL;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;

    for (ssize_t i = 0; size <= MAX_BUILD_ID_BYTES && i < size; i++)
        snprintf(object->build_id + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
    elf_end(elf);
}

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

/* Takes `fd` over, also when it fails. A negative one is the error to return. */
static int adopt(int fd, const char *name, int root_fd, struct object **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct object *object;
    struct stat status;
    int result;

    if (fd < 0)
        return fd;
    pthread_once(&once, start_libelf);
    object = memory_new(1, sizeof(*object));
    atomic_init(&object->references, 1);
    object->file.fd = fd;
    object->thread_fds = memory_new(1, sizeof(*object->thread_fds));
    pthread_mutex_init(&object->thread_fds->lock, NULL);
    object->name = text_copy(name);
    object->root_fd = root_fd < 0 ? -1 : fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
    if ((root_fd >= 0 && object->root_fd < 0) || fstat(fd, &status)) {
        result = -errno;
    } else {
        object->file.size = status.st_size;
        object->file.affordable =
            MAX((uint64_t)status.st_blocks * STAT_BLOCK_BYTES * OBJECT_MAX_EXPANSION,
                OBJECT_SMALL_BYTES);
        result = read_segments(object);
    }
    if (result) {
        object_release(object);
        return result;
    }
    read_interpreter(object);
    read_build_id(object);
    *out = object;
    return 0;
}

static int open_of_any_cpu(const char *path, const char *name, int root_fd, struct object **out)
{
    int path_fd = open(path, O_PATH | O_CLOEXEC);

    return path_fd < 0 ? -errno : adopt(object_reopen_regular(path_fd), name, root_fd, out);
}

int object_open(const char *path, const char *name, int root_fd, struct object **out)
{
    struct object *object = NULL;
    int result = open_of_any_cpu(path, name, root_fd, &object);

    if (object && !object->is_native) {
        object_release(object);
        return -ENOTSUP;
    }
    if (object)
        *out = object;
    return result;
}

int object_open_debug(const struct object *owner, const char *path, struct object **out)
{
    int path_fd;

    if (!owner || owner->root_fd < 0)
        return open_of_any_cpu(path, path, -1, out);
    path_fd = open_in_root(owner->root_fd, path, 0);
    return path_fd < 0 ? -errno : adopt(object_reopen_regular(path_fd), path, owner->root_fd, out);
}

int object_open_vdso(struct object **out)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the auxiliary vector holds addresses as numbers */
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    size_t size;
    int fd;

    if (!header)
        return -ENOENT;
    /* The section headers come last in the image. */
    size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    fd = memfd_create("vdso", MFD_CLOEXEC);
    if (fd < 0)
        return -errno;
    if (write(fd, header, size) != (ssize_t)size) {
        close(fd);
        return -EIO;
    }
    return adopt(fd, "[vdso]", -1, out);
}

struct object *object_hold(struct object *object)
{
    atomic_fetch_add(&object->references, 1);
    return object;
}

void object_release(struct object *object)
{
    if (!object || atomic_fetch_sub(&object->references, 1) > 1)
        return;
    close(object->file.fd);
    array_each (own, &object->thread_fds->list)
        close(own->fd);
    array_free(&object->thread_fds->list);
    pthread_mutex_destroy(&object->thread_fds->lock);
    free(object->thread_fds);
    close_if_open(object->root_fd);
    array_free(&object->segments);
    free(object->interpreter);
    free(object->name);
    free(object->alias);
    free(object);
}

const char *object_name(const struct object *object)
{
    return object->name;
}

const char *object_base_name(const struct object *object)
{
    return basename(object->name);
}

void object_set_alias(struct object *object, const char *alias)
{
    if (!object->alias)
        object->alias = text_copy(alias);
}

const char *object_shown_name(const struct object *object)
{
    return object->alias ? object->alias : object_base_name(object);
}

bool object_is_called(const struct object *object, const char *wanted)
{
    const char *base = object_base_name(object);
    size_t length = strlen(wanted);

    return strcmp(object->name, wanted) == 0 || strcmp(object_shown_name(object), wanted) == 0 ||
           (strncmp(base, wanted, length) == 0 && (!base[length] || base[length] == '.'));
}

bool object_is_go(const struct object *object)
{
    Elf *elf = object_elf(object);
    bool found = section_named(elf, ".go.buildinfo") || section_named(elf, ".gopclntab") ||
                 section_named(elf, ".note.go.buildid");

    elf_end(elf);
    return found;
}

const char *object_build_id(const struct object *object)
{
    return object->build_id;
}

const char *object_interpreter(const struct object *object)
{
    return object->interpreter;
}

int object_fd(const struct object *object)
{
    return object->file.fd;
}

/* A descriptor that only the calling thread uses, and that the object closes; or -1. */
static int own_fd(const struct object *object)
{
    struct thread_fds *fds = object->thread_fds;
    int fd = -1;

    pthread_mutex_lock(&fds->lock);
    array_each (own, &fds->list)
        if (pthread_equal(own->thread, pthread_self()))
            fd = own->fd;
    if (fd < 0) {
        fd = fcntl(object->file.fd, F_DUPFD_CLOEXEC, 0);
        if (fd >= 0)
            *array_add(&fds->list) = (struct thread_fd){pthread_self(), fd};
    }
    pthread_mutex_unlock(&fds->lock);
    return fd;
}

Elf *object_elf(const struct object *object)
{
    return sections_open(&object->file, own_fd(object));
}

bool object_is_native(const struct object *object)
{
    return object->is_native;
}

uint64_t object_size(const struct object *object)
{
    return object->file.size;
}

bool object_affords(const struct object *object, uint64_t size)
{
    return size <= object->file.affordable;
}

bool object_read(const struct object *object, uint64_t offset, void *buffer, size_t size)
{
    if (offset > object->file.size || size > object->file.size - offset)
        return false;
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(object->file.fd, (char *)buffer + done, size - done, (off_t)(offset + done));

        if (got > 0)
            done += got;
        else if (got == 0 || errno != EINTR)
            return false;
    }
    return true;
}

size_t object_read_at(const struct object *object, uint64_t address, void *buffer, size_t size)
{
    const Elf64_Phdr *segment = object_segment_at(object, address);
    if (!segment)
        return 0;

    uint64_t within = address - segment->p_vaddr;
    size = MIN(size, segment->p_filesz - within);
    return object_read(object, segment->p_offset + within, buffer, size) ? size : 0;
}

size_t object_read_code(const struct object *object, uint64_t address, void *buffer, size_t size)
{
    uint64_t offset;
    ssize_t got = object_offset_of(object, address, &offset)
                      ? pread(object->file.fd, buffer, size, (off_t)offset)
                      : 0;

    return got < 0 ? 0 : (size_t)got;
}

bool object_holds_text(const struct object *object, const GElf_Shdr *section,
                       const char *const *texts)
{
    char *chunk = memory_resize(NULL, SEARCH_CHUNK + LONGEST_TEXT, 1);
    bool found = false;

    for (uint64_t at = 0; !found && at < section->sh_size; at += SEARCH_CHUNK) {
        size_t size = MIN(section->sh_size - at, SEARCH_CHUNK + LONGEST_TEXT);

        if (!object_read(object, section->sh_offset + at, chunk, size))
            break;
        for (const char *const *text = texts; !found && *text; text++)
            found = memmem(chunk, size, *text, strlen(*text));
    }
    free(chunk);
    return found;
}

const Elf64_Phdr *object_segment(const struct object *object, uint32_t type)
{
    array_each (segment, &object->segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

const Elf64_Phdr *object_segments(const struct object *object, size_t *count)
{
    *count = object->segments.count;
    return object->segments.items;
}

const Elf64_Phdr *object_segment_at(const struct object *object, uint64_t address)
{
    array_each (segment, &object->segments)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    return NULL;
}

bool object_address_of(const struct object *object, uint64_t offset, uint64_t *address)
{
    uint64_t page_mask = (uint64_t)sysconf(_SC_PAGESIZE) - 1;
    bool found = false;

    array_each (segment, &object->segments) {
        if (!is_code(segment) || offset < (segment->p_offset & ~page_mask) ||
            offset >= segment->p_offset + segment->p_filesz)
            continue;
        *address = segment->p_vaddr + (offset - segment->p_offset);
        found = true;
        /* Segments can share a page: one that holds the offset beats one that starts after it. */
        if (offset >= segment->p_offset)
            break;
    }
    return found;
}

bool object_offset_of(const struct object *object, uint64_t address, uint64_t *offset)
{
    const Elf64_Phdr *segment = object_segment_at(object, address);

    if (!segment || !is_code(segment))
        return false;
    *offset = segment->p_offset + (address - segment->p_vaddr);
    return true;
}

bool object_has_code_at(const struct object *object, uint64_t address)
{
    array_each (segment, &object->segments)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            address - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

struct code_range object_load_range(const struct object *object)
{
    struct code_range range = {UINT64_MAX, 0};

    array_each (segment, &object->segments) {
        if (segment->p_type != PT_LOAD)
            continue;
        range.start = MIN(range.start, segment->p_vaddr);
        range.end = MAX(range.end, segment->p_vaddr + segment->p_memsz);
    }
    return range;
}

void object_code_range(const struct object *object, uint64_t *start, uint64_t *end)
{
    *start = object->code_start;
    *end = object->code_end;
}
