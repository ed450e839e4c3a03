/* States of a process that a careless reader would disturb, and changes that would upset one. */
#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "marks.h"

#define SPARSE_BYTES (64 * MIB)
#define NODES 100000

static void *volatile kept[8];
static void **volatile table;

SITE void controls(void)
{
    lose_controls();
}

/* A mapping holds 100,000 blocks of 100 bytes. */
SITE void filled(void)
{
    table = map_private(NODES * sizeof(*table));
    for (int i = 0; i < NODES; i++)
        table[i] = memset(malloc(100), 1, 100);
}

SITE void idle(void)
{
    await_test();
}

/* A stop ends `epoll_wait` with EINTR, even if no handler runs. */
static void *wait_for_nothing(void *unused)
{
    struct epoll_event event;

    epoll_wait(epoll_create1(0), &event, 1, -1);
    say("interrupted");
    return unused;
}

SITE void waiters(void)
{
    for (int i = 0; i < 3; i++)
        start_thread(wait_for_nothing, NULL);
}

/* Each kind of memory has a few pages in use, and many that are not. */
SITE void sparse(void)
{
    int file = memfd_create("sparse", 0);

    REQUIRE(!ftruncate(file, SPARSE_BYTES));
    char *areas[] = {malloc(SPARSE_BYTES), map_private(SPARSE_BYTES),
                     map_memory(SPARSE_BYTES, MAP_SHARED | MAP_ANONYMOUS, -1),
                     map_memory(SPARSE_BYTES, MAP_SHARED, file),
                     map_memory(SPARSE_BYTES, MAP_PRIVATE, file)};

    say("block sparse %lx %lu %zu", (unsigned long)areas[0], SPARSE_BYTES,
        malloc_usable_size(areas[0]));
    for (int i = 0; i < 5; i++) {
        madvise((void *)((uintptr_t)areas[i] / PAGE * PAGE), SPARSE_BYTES, MADV_NOHUGEPAGE);
        for (size_t at = 0; at < SPARSE_BYTES; at += SPARSE_BYTES / 16)
            areas[i][at] = 1;
        kept[i] = areas[i];
    }
}

/* Known amounts of four parts of RSS: 16 MiB free, 8 mapped, 4 shared and 2 of stack. */
SITE void parts(void)
{
    static void *blocks[2 * 4096];
    volatile char frame[2 * MIB];

    for (int i = 0; i < 2 * 4096; i++)
        blocks[i] = memset(malloc(i % 2 ? 100 : 4096), 1, i % 2 ? 100 : 4096);
    for (int i = 0; i < 2 * 4096; i += 2)
        free(blocks[i]);
    memset(map_private(8 * MIB), 1, 8 * MIB);
    memset(map_memory(4 * MIB, MAP_SHARED | MAP_ANONYMOUS, -1), 1, 4 * MIB);
    for (size_t at = 0; at < sizeof(frame); at += PAGE)
        frame[at] = 1;
}

SITE void forked(void)
{
    pid_t child = fork();

    REQUIRE(child >= 0);
    if (!child) {
        pause();
        _exit(0);
    }
    say("child %d", child);
}

static void *report_faults(void *descriptor)
{
    struct uffd_msg message;

    while (read((int)(intptr_t)descriptor, &message, sizeof(message)) > 0)
        say("fault");
    return NULL;
}

/* Nothing resolves a fault, so whoever causes one waits for good. */
SITE void userfaults(void)
{
    int faults = (int)syscall(SYS_userfaultfd, 0);
    struct uffdio_api api = {.api = UFFD_API};

    if (faults < 0 && errno == ENOSYS) {
        say("unsupported");
        return;
    }
    REQUIRE(!ioctl(faults, UFFDIO_API, &api));
    kept[5] = aligned_alloc(PAGE, MIB);
    kept[6] = map_private(MIB);
    for (int i = 5; i <= 6; i++) {
        struct uffdio_register watch = {{(uintptr_t)kept[i], MIB}, UFFDIO_REGISTER_MODE_MISSING, 0};

        REQUIRE(!madvise(kept[i], MIB, MADV_DONTNEED));
        ((char *)kept[i])[MIB / 2] = 1;
        REQUIRE(!ioctl(faults, UFFDIO_REGISTER, &watch));
    }
    start_thread(report_faults, (void *)(intptr_t)faults);
}

/* The text is put together here, so that the program's file does not have it. */
SITE void secrets(void)
{
    static char global[64];
    char *places[] = {global, kept[7] = malloc(64), malloc(64), malloc(MIB), map_private(PAGE)};

    for (int i = 0; i < 5; i++)
        for (int at = 0; at < 48; at += 8)
            snprintf(places[i] + at, 9, "pw%d", 739154);
}

SITE void run_another_program(void)
{
    execl("/proc/self/exe", "fragile", "filled", "idle", NULL);
}

/* The blocks stay alive, but their pointers are now where there was no mapping before. */
SITE void move_table(void)
{
    void **old = table;

    table = memcpy(map_private(NODES * sizeof(*table)), old, NODES * sizeof(*table));
    REQUIRE(!munmap(old, NODES * sizeof(*table)));
}

/* Takes a mebibyte out of the middle of the heap. The program must not allocate afterwards. */
SITE void unmap_heap(void)
{
    REQUIRE(!munmap((void *)((uintptr_t)table[NODES / 2] / PAGE * PAGE), MIB));
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(controls),   SCENARIO(filled),     SCENARIO(idle),
        SCENARIO(waiters),    SCENARIO(sparse),     SCENARIO(parts),
        SCENARIO(forked),     SCENARIO(userfaults), SCENARIO(secrets),
        SCENARIO(move_table), SCENARIO(unmap_heap), SCENARIO(run_another_program),
        END_OF_SCENARIOS};

    (void)count;
    /* Under Yama, a process of the same user may not read this one without its leave. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    run_named(arguments, scenarios);
    await_test();
    _exit(0);
}
