/* Programs that do things to their own code which a breakpoint does not survive, or they not it. */
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>

#include "arch/code.h"
#include "lives.h"

#define PAGE ((size_t)getpagesize())

ALLOCATING_SITE(before, 100)
ALLOCATING_SITE(after, 200)

struct text {
    uintptr_t start;
    size_t size;
};

static int find_text(struct dl_phdr_info *file, size_t size, void *context)
{
    struct text *text = context;

    (void)size;
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
         part++) {
        uintptr_t start = file->dlpi_addr + part->p_vaddr;

        if (part->p_type == PT_LOAD && text->start - start < part->p_memsz) {
            text->start = start & ~(PAGE - 1);
            text->size = (start + part->p_memsz - text->start + PAGE - 1) & ~(PAGE - 1);
            return 1;
        }
    }
    return 0;
}

/* The executable segment that holds malloc. */
static struct text allocator_text(void)
{
    struct text text = {(uintptr_t)malloc, 0};

    REQUIRE(dl_iterate_phdr(find_text, &text));
    return text;
}

/* The C library's code is away while these two run. */
static long bare_call(long number, uintptr_t start, size_t size, long protection, long flags)
{
    return bare_syscall(number, (long)start, (long)size, protection, flags, -1);
}

static void bare_copy(volatile char *to, const char *from, size_t size)
{
    while (size--)
        *to++ = *from++;
}

static void *copy_aside(struct text text)
{
    void *copy = mmap(NULL, text.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(copy != MAP_FAILED);
    return memcpy(copy, (void *)text.start, text.size);
}

/* Uses each common entry point, and a path by which the heap grows. */
SITE void use_heap(void)
{
    free(realloc(calloc(1, 10), 100));
    free(malloc(40 << 20));
    after();
}

SITE void steady(void)
{
    repeat(before);
}

SITE void go_on(void)
{
    repeat(after);
}

SITE void await_probes(void)
{
    while (!has_breakpoints())
        usleep(200);
}

SITE void copy_by_mremap(void)
{
    struct text text = allocator_text();
    void *copy = copy_aside(text);

    REQUIRE(!mprotect(copy, text.size, PROT_READ | PROT_EXEC));
    REQUIRE(mremap(copy, text.size, text.size, MREMAP_MAYMOVE | MREMAP_FIXED, text.start) !=
            MAP_FAILED);
    use_heap();
}

static void refill(int unmaps_first)
{
    struct text text = allocator_text();
    const char *copy = copy_aside(text);

    if (unmaps_first)
        bare_call(SYS_munmap, text.start, text.size, 0, 0);
    bare_call(SYS_mmap, text.start, text.size, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED);
    bare_copy((char *)text.start, copy, text.size);
    bare_call(SYS_mprotect, text.start, text.size, PROT_READ | PROT_EXEC, 0);
    use_heap();
}

SITE void copy_by_mapping_over(void)
{
    refill(0);
}

SITE void copy_after_unmapping(void)
{
    refill(1);
}

SITE void copy_through_a_file(void)
{
    struct text text = allocator_text();
    int file = memfd_create("text", 0);

    REQUIRE(write(file, (void *)text.start, text.size) == (ssize_t)text.size);
    REQUIRE(mmap((void *)text.start, text.size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
                 file, 0) != MAP_FAILED);
    use_heap();
}

SITE void copy_in_a_child(void)
{
    pid_t child = fork();

    if (!child) {
        copy_by_mremap();
        _exit(0);
    }
    reap(child);
}

static void protect(void *code, int protection)
{
    REQUIRE(!mprotect((void *)((uintptr_t)code & ~(PAGE - 1)), 2 * PAGE, protection));
}

SITE void unprotect(void)
{
    protect(malloc, PROT_READ | PROT_WRITE | PROT_EXEC);
}

SITE void make_writable(void)
{
    unprotect();
    protect(free, PROT_READ | PROT_WRITE | PROT_EXEC);
    /* A library that hooks them would copy these bytes now. */
    REQUIRE(!has_breakpoints());
}

SITE void make_read_only(void)
{
    protect(malloc, PROT_READ | PROT_EXEC);
    protect(free, PROT_READ | PROT_EXEC);
}

static void *page_aligned(size_t size)
{
    return aligned_alloc(PAGE, (size + PAGE - 1) & ~(PAGE - 1));
}

SITE void hook(void)
{
    protect(valloc, PROT_READ | PROT_WRITE | PROT_EXEC);
    write_jump((void *)valloc, (uintptr_t)page_aligned);
    protect(valloc, PROT_READ | PROT_EXEC);
}

SITE void call_hooked(void)
{
    free(valloc(10));
}

SITE void use_hook(void)
{
    repeat(call_hooked);
}

SITE void load_ucx(void)
{
    REQUIRE(dlopen("libucp.so.0", RTLD_NOW));
}

SITE void grow_and_shrink(void)
{
    void *page = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(page != MAP_FAILED && !munmap(page, 1 << 20) && sbrk(0) != (void *)-1);
    use_heap();
}

SITE void keep_growing(void)
{
    repeat(grow_and_shrink);
}

SITE void discard(void)
{
    struct text text = allocator_text();

    REQUIRE(!madvise((void *)text.start, text.size, MADV_DONTNEED));
}

SITE void leak_and_exit(void)
{
    for (int i = 0; i < 1000; i++)
        after();
    _exit(0);
}

SITE void pause_here(void)
{
    await_test();
}

SITE void crash(void)
{
    signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
}

ASSEMBLY_FUNCTION(starts_with_call, STARTS_WITH_CALL_BODY);
void starts_with_call(void);

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(steady),
        SCENARIO(go_on),
        SCENARIO(await_probes),
        SCENARIO(copy_by_mremap),
        SCENARIO(copy_by_mapping_over),
        SCENARIO(copy_after_unmapping),
        SCENARIO(copy_through_a_file),
        SCENARIO(copy_in_a_child),
        SCENARIO(unprotect),
        SCENARIO(make_writable),
        SCENARIO(make_read_only),
        SCENARIO(hook),
        SCENARIO(use_hook),
        SCENARIO(load_ucx),
        SCENARIO(keep_growing),
        SCENARIO(use_heap),
        SCENARIO(discard),
        SCENARIO(leak_and_exit),
        SCENARIO(pause_here),
        SCENARIO(crash),
        SCENARIO(starts_with_call),
        END_OF_SCENARIOS,
    };

    (void)count;
    remember_code();
    return play(arguments, scenarios);
}
