/* The readers of /proc, on made-up lines and on this process. */
#include "process/proc.h"
#include "process/maps.h"
#include "process/process_tree.h"
#include "process/program_name.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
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

/* Starts a line of so many processes, each the child of the one before. Each writes its pid, and
 * lives until `life` is closed. */
static void start_line(pid_t *pids, size_t count, int *life)
{
    int lives[2], names[2];

    assert_int_equal(pipe(lives) | pipe(names), 0);
    if (!fork()) {
        close(lives[1]);
        for (size_t i = 1; write(names[1], &(pid_t){getpid()}, sizeof(pid_t)) > 0; i++)
            if (i == count || fork())
                break;
        (void)!read(lives[0], &(char){0}, 1);
        wait(NULL);
        _exit(0);
    }
    for (size_t i = 0; i < count; i++)
        assert_int_equal(read(names[0], &pids[i], sizeof(pid_t)), sizeof(pid_t));
    *life = lives[1];
    close(lives[0]);
    close(names[0]);
    close(names[1]);
}

static void each_descendant_is_found_once_under_its_nearest_root(void **state)
{
    struct tree_members found = {0};
    struct process_tree tree;
    pid_t line[5];
    int life;

    (void)state;
    start_line(line, COUNT_OF(line), &life);
    process_tree_init(&tree);
    process_tree_add_root(&tree, line[0]);
    process_tree_add_root(&tree, line[3]);
    process_tree_find_new(&tree, &found);
    process_tree_find_new(&tree, &found);
    assert_int_equal(found.list.count, 3);
    array_each (member, &found.list) {
        assert_true(member->pid == line[1] || member->pid == line[2] || member->pid == line[4]);
        assert_int_equal(member->root, member->pid == line[4] ? line[3] : line[0]);
        assert_true(process_tree_has(&tree, member));
    }
    close(life);
    assert_int_equal(waitpid(line[0], NULL, 0), line[0]);
    process_tree_find_new(&tree, &found);
    array_each (member, &found.list)
        assert_false(process_tree_has(&tree, member));
    array_free(&found.list);
    process_tree_free(&tree);
}

/* As when memtrace is told to follow the shell that has started it. */
static void we_are_no_descendant_and_neither_are_our_children(void **state)
{
    struct tree_members found = {0};
    struct process_tree tree;
    pid_t child;
    int life;

    (void)state;
    start_line(&child, 1, &life);
    process_tree_init(&tree);
    process_tree_add_root(&tree, getppid());
    process_tree_find_new(&tree, &found);
    array_each (member, &found.list)
        assert_true(member->pid != getpid() && member->pid != child);
    close(life);
    assert_int_equal(waitpid(child, NULL, 0), child);
    array_free(&found.list);
    process_tree_free(&tree);
}

static void a_name_that_does_not_lead_to_the_program_is_no_alias(void **state)
{
    char *path = (char *)getauxval(AT_EXECFN), *saved = text_copy(path);

    (void)state;
    assert_int_equal(prctl(PR_SET_NAME, "title"), 0);

    struct program_name name = program_name_read(getpid(), getpid());
    assert_string_equal(name.name, basename(saved));
    program_name_free(&name);

    memcpy(path, "/bin/sh", MIN(strlen(saved), sizeof("/bin/sh")));
    name = program_name_read(getpid(), getpid());
    memcpy(path, saved, strlen(saved) + 1);
    assert_string_equal(name.name, "title");
    assert_string_equal(name.alias_of, "");
    program_name_free(&name);
    free(saved);

    assert_true(program_name_is_alias("redis-server", "/usr/bin/redis-check-rdb"));
    assert_true(program_name_is_alias("redis", "/usr/bin/redis-check-rdb"));
    assert_false(program_name_is_alias("python3", "/usr/bin/python3.11"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_of_maps_is_read_back),
        cmocka_unit_test(every_mapping_is_given_with_its_permissions),
        cmocka_unit_test(a_name_that_looks_like_fields_does_not_shift_them),
        cmocka_unit_test(a_status_is_read_through_its_directory),
        cmocka_unit_test(each_descendant_is_found_once_under_its_nearest_root),
        cmocka_unit_test(we_are_no_descendant_and_neither_are_our_children),
        cmocka_unit_test(a_name_that_does_not_lead_to_the_program_is_no_alias),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
