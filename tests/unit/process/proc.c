/* The readers of /proc, on made-up lines and on this process. */
#include "process/proc.h"
#include "process/maps.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cmocka.h>

#define PAGE 4096

static void a_line_of_maps_is_read_back(void **state)
{
    static const char *const paths[] = {"", "[vdso]", "/a b/lib x.so (deleted)", "/1 2 r-xp"};
    uint64_t seed = 3;

    (void)state;
    for (int round = 0; round < 2000; round++) {
        uint64_t start = random_next(&seed) >> 1 >> round % 50, end = start + PAGE;
        uint64_t offset = random_next(&seed) >> round % 64,
                 inode = random_next(&seed) >> round % 61;
        const char *path = paths[random_next(&seed) % COUNT_OF(paths)];
        bool executable = random_next(&seed) % 4;
        char *line = text_format("%08lx-%08lx r-%cp %08lx 103:0a %lu %*s%s\n", start, end,
                                 executable ? 'x' : '-', offset, inode, round % 20, "", path);
        struct maps_entry entry;

        /* Any start of it is safe to parse, which the sanitizers check. */
        char *part = text_format("%.*s", (int)(random_next(&seed) % strlen(line)), line);
        if (maps_entry_parse(part, &entry))
            assert_int_equal(strncmp(entry.path, path, strlen(entry.path)), 0);
        free(part);

        assert_true(maps_entry_parse(line, &entry));
        assert_int_equal(entry.is_executable, executable);
        assert_int_equal(entry.start, start);
        assert_int_equal(entry.end, end);
        assert_int_equal(entry.offset, offset);
        assert_int_equal(entry.inode, inode);
        assert_string_equal(entry.path, path);
        free(line);
    }
}

static struct maps_entry mapping_at(const void *address)
{
    struct maps_reader reader;
    struct maps_entry entry, found = {0};

    assert_int_equal(maps_reader_open(getpid(), &reader), 0);
    while (maps_reader_next(&reader, &entry))
        if ((uintptr_t)address - entry.start < entry.end - entry.start)
            found = entry;
    maps_reader_close(&reader);
    return found;
}

static void every_mapping_is_given_with_its_permissions(void **state)
{
    (void)state;
    for (int round = 0; round < 16; round++) {
        int protection = round % 8, sharing = round < 8 ? MAP_PRIVATE : MAP_SHARED;
        void *page = mmap(NULL, PAGE, protection, sharing | MAP_ANONYMOUS, -1, 0);
        struct maps_entry entry = mapping_at(page);

        assert_true(entry.end);
        assert_int_equal(entry.is_readable, (protection & PROT_READ) != 0);
        assert_int_equal(entry.is_writable, (protection & PROT_WRITE) != 0);
        assert_int_equal(entry.is_executable, (protection & PROT_EXEC) != 0);
        assert_int_equal(entry.is_shared, sharing == MAP_SHARED);
        munmap(page, PAGE);
    }
}

static void a_name_that_looks_like_fields_does_not_shift_them(void **state)
{
    (void)state;
    assert_int_equal(prctl(PR_SET_NAME, "a) 1 2 (\n) 3"), 0);

    struct process_stat stat = proc_stat(getpid());
    assert_in_range((uintptr_t)mapping_at, stat.code_start, stat.code_end);
    assert_int_equal(mapping_at((void *)stat.stack_start).end,
                     mapping_at(__builtin_frame_address(0)).end);
    assert_true(stat.start_ticks >= proc_stat(getppid()).start_ticks);
}

static void a_status_is_read_through_its_directory(void **state)
{
    int directory = proc_open(getpid(), ".", O_PATH);
    struct process_status status;

    (void)state;
    assert_int_equal(proc_status_at(directory, &status), 0);
    assert_int_equal(status.inner_pid, getpid());
    assert_int_equal(status.user, geteuid());
    close(directory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_of_maps_is_read_back),
        cmocka_unit_test(every_mapping_is_given_with_its_permissions),
        cmocka_unit_test(a_name_that_looks_like_fields_does_not_shift_them),
        cmocka_unit_test(a_status_is_read_through_its_directory),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
