/* Preloaded, it counts a program's allocations and their requested bytes, as two words in the file
 * that COUNT_CALLS_FILE names. It redirects the calls in each file's table of imports and exports
 * nothing, so a tracer sees the same allocator as without it. One thread at a time may allocate. */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* In shared memory, where memtrace does not look for counters. */
static struct {
    uint64_t calls;
    uint64_t bytes;
} * counts;

static void *(*real_malloc)(size_t);
static void *(*real_calloc)(size_t, size_t);
static void *(*real_realloc)(void *, size_t);

static void count(size_t bytes)
{
    counts->calls++;
    counts->bytes += bytes;
}

static void *counting_malloc(size_t size)
{
    count(size);
    return real_malloc(size);
}

static void *counting_calloc(size_t number, size_t size)
{
    count(number * size);
    return real_calloc(number, size);
}

static void *counting_realloc(void *block, size_t size)
{
    count(size);
    return real_realloc(block, size);
}

static void redirect(void **slot, const char *name)
{
    size_t page = (size_t)getpagesize();
    void *to = !strcmp(name, "malloc")    ? (void *)counting_malloc
               : !strcmp(name, "calloc")  ? (void *)counting_calloc
               : !strcmp(name, "realloc") ? (void *)counting_realloc
                                          : NULL;

    if (to && mprotect((char *)slot - (uintptr_t)slot % page, page, PROT_READ | PROT_WRITE))
        err(1, "mprotect");
    if (to)
        *slot = to;
}

static void redirect_file(const struct link_map *file)
{
    static const int tables[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    uintptr_t tags[DT_NUM] = {0};

    for (const ElfW(Dyn) *tag = file->l_ld; tag->d_tag; tag++) {
        if (tag->d_tag < DT_NUM)
            tags[tag->d_tag] = tag->d_un.d_val;
    }

    const ElfW(Sym) *symbols = (void *)tags[DT_SYMTAB];
    for (size_t table = 0; table < 2; table++) {
        const ElfW(Rela) *entries = (void *)tags[tables[table][0]];

        for (size_t i = 0; i < tags[tables[table][1]] / sizeof(*entries); i++)
            redirect((void **)(file->l_addr + entries[i].r_offset),
                     (char *)tags[DT_STRTAB] + symbols[ELF64_R_SYM(entries[i].r_info)].st_name);
    }
}

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv("COUNT_CALLS_FILE");
    int fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;

    if (fd < 0 || ftruncate(fd, sizeof(*counts)))
        err(1, "COUNT_CALLS_FILE");
    counts = mmap(NULL, sizeof(*counts), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (counts == MAP_FAILED)
        err(1, "mmap");
    close(fd);
    real_malloc = dlsym(RTLD_NEXT, "malloc");
    real_calloc = dlsym(RTLD_NEXT, "calloc");
    real_realloc = dlsym(RTLD_NEXT, "realloc");
    for (const struct link_map *file = _r_debug.r_map; file; file = file->l_next)
        redirect_file(file);
}
