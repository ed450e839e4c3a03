/* A library that is broken, or whose files are traps, loses its own names and nothing more. */
#include "tests/support/harness.h"

#include "binary/elf/object.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PLUGIN (TEST_TARGETS "/libplugin.so")
#define NAMED "_start;*;main;play;both;plugin_entry;plugin_work"
#define UNNAMED "*[libplugin.so+0x*]"

static const char *library(struct test *test)
{
    return file_path(test, "libplugin.so");
}

/* Starts a target on a copy of the library, which the test can spoil once it is loaded. */
static struct child *load(struct test *test, const char *const *objcopy_options)
{
    command_output(test, test_join(test, WORDS("objcopy", PLUGIN, library(test)), objcopy_options));
    test_setenv(test, "PLUGIN", library(test));

    struct child *target = child_start(test, WORDS(target_path(test, "loader"), "both", "leave"));
    target_await(target);
    return target;
}

static void assert_traced(struct test *test, struct child *target, const char *library_stack)
{
    struct trace *trace = trace_attach(test, target, NULL);

    target_resume(target);
    trace_finish(trace);

    struct folded *live = folded_view(trace, "live", "requested");
    assert_sum(live, "_start;*;__libc_start_call_main;main;play;both;in_program", 401);
    assert_sum(live, library_stack, 2002);
    assert_sum(live, "*", 401 + 2002);
}

static GElf_Shdr section_of(const char *path, const char *name)
{
    struct object *object;
    GElf_Shdr header;

    assert_int_equal(object_open(path, path, -1, &object), 0);
    Elf *elf = object_elf(object);
    assert_non_null(gelf_getshdr(section_named(elf, name), &header));
    elf_end(elf);
    object_release(object);
    return header;
}

static void scribble(const char *path, uint64_t offset, size_t size)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    uint64_t seed = 1;

    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)random_next(&seed);

        assert_int_equal(pwrite(fd, &byte, 1, (off_t)(offset + i)), 1);
    }
    close(fd);
}

static void scribble_on(const char *path, const char *name)
{
    GElf_Shdr section = section_of(path, name);

    scribble(path, section.sh_offset, section.sh_size);
}

static void a_library_that_is_no_elf_any_more(struct test *test)
{
    struct child *target = load(test, NULL);

    scribble(library(test), 0, sizeof(Elf64_Ehdr));
    assert_traced(test, target, UNNAMED);
}

static void a_truncated_library(struct test *test)
{
    struct child *target = load(test, NULL);

    assert_int_equal(
        truncate(library(test), (off_t)section_of(library(test), ".debug_info").sh_offset), 0);
    assert_traced(test, target, "_start;*;main;play;both;*;[libplugin.so+0x*]");
}

static void broken_unwind_data_cuts_the_stack_and_keeps_the_name(struct test *test)
{
    struct child *target = load(test, NULL);

    scribble_on(library(test), ".eh_frame");
    scribble_on(library(test), ".eh_frame_hdr");
    assert_traced(test, target, "[*];plugin_work");
}

static void broken_dwarf_leaves_the_symbols(struct test *test)
{
    struct child *target = load(test, NULL);

    scribble_on(library(test), ".debug_info");
    scribble_on(library(test), ".debug_line");
    assert_traced(test, target, NAMED);
}

static void a_fifo_in_the_librarys_place(struct test *test)
{
    struct child *target = load(test, NULL);

    assert_int_equal(unlink(library(test)), 0);
    assert_int_equal(mkfifo(library(test), 0644), 0);
    assert_int_equal(mkfifo(test_format(test, "%s (deleted)", library(test)), 0644), 0);
    assert_traced(test, target, NAMED);
}

static void a_symlink_in_the_librarys_place(struct test *test)
{
    struct child *target = load(test, NULL);
    char *other = test_own(test, realpath(TEST_TARGETS "/libsuccessor.so", NULL));

    assert_int_equal(unlink(library(test)), 0);
    assert_int_equal(symlink(other, library(test)), 0);
    assert_traced(test, target, NAMED);
}

static void traps_in_the_debug_files_place(struct test *test)
{
    const char *debug = file_path(test, "plugin.debug"), *fifo = file_path(test, "fifo");
    const char *stack = "_start;*;main;play;both;plugin_entry;[libplugin.so+0x*]";
    const char *const *const traps[] = {
        WORDS("mkfifo", debug),
        WORDS("ln", "-s", fifo, debug),
        WORDS("ln", "-s", "/dev/zero", debug),
        WORDS("ln", "-s", debug, debug),
        WORDS("truncate", "-s", "1T", debug),
    };

    assert_int_equal(mkfifo(fifo, 0644), 0);
    for (size_t i = 0; i < COUNT_OF(traps); i++) {
        command_output(test, WORDS("objcopy", "--only-keep-debug", PLUGIN, debug));
        struct child *target = load(test, WORDS("--strip-all", "--add-gnu-debuglink", debug));

        assert_int_equal(unlink(debug), 0);
        command_output(test, traps[i]);
        assert_traced(test, target, stack);
        assert_int_equal(unlink(debug), 0);
    }
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(a_library_that_is_no_elf_any_more),
        TEST(a_truncated_library),
        TEST(broken_unwind_data_cuts_the_stack_and_keeps_the_name),
        TEST(broken_dwarf_leaves_the_symbols),
        TEST(a_fifo_in_the_librarys_place),
        TEST(a_symlink_in_the_librarys_place),
        TEST(traps_in_the_debug_files_place),
    };

    return tests_run(tests, COUNT_OF(tests));
}
