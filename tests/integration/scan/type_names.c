/* The names of classes and globals in a running program, which says what they should be. */
#include "process/live_image.h"
#include "scan/names.h"
#include "tests/support/harness.h"

#include <stdlib.h>
#include <string.h>

#define CLASS_COUNT 10
#define VARIABLE_COUNT 3

struct subject {
    struct modules modules;
    struct process_image image;
    struct scan_names *names;
    const char *output;
};

static void subject_open(struct test *test, const char *build, struct subject *out)
{
    struct child *child =
        child_start(test, WORDS(test_format(test, TEST_TARGETS "/classes/%s", build)));
    struct error error;

    target_await(child);
    out->output = file_read(test, child->out_path);
    out->names = scan_names_new(NULL);
    modules_init(&out->modules);
    assert_int_equal(image_open(child->pid, &out->modules, &out->image, &error), 0);
}

static void subject_close(struct subject *subject)
{
    scan_names_free(subject->names);
    image_close(&subject->image);
    modules_free(&subject->modules);
}

/* Finds the next line of a kind, and gives its address and the rest of it. */
static char *next_line(struct test *test, const char **text, const char *kind, uint64_t *address)
{
    const char *line = strstr(*text, kind);
    char *rest;

    assert_non_null(line);
    *address = strtoull(line + strlen(kind), &rest, 16);
    rest += *rest == ' ';
    *text = strchr(rest, '\n');
    return test_format(test, "%.*s", (int)(*text - rest), rest);
}

static const char *type_of(struct subject *subject, uint64_t word)
{
    return scan_names_type(subject->names, &subject->image, word) ?: "-";
}

static void classes_are_named_however_the_program_was_built(struct test *test)
{
    static const char *const builds[] = {"pie", "stripped", "fixed", "no_relro", "no_rtti"};

    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        struct subject subject;
        uint64_t word;

        subject_open(test, builds[i], &subject);
        const char *text = subject.output;
        for (int line = 0; line < CLASS_COUNT; line++) {
            const char *expected = next_line(test, &text, "class ", &word);

            assert_string_equal(type_of(&subject, word), expected);
        }
        next_line(test, &text, "forged ", &word);
        if (strcmp(builds[i], "no_relro") != 0)
            assert_string_equal(type_of(&subject, word), "-");
        subject_close(&subject);
    }
}

/* The C library has tables of functions and of strings, and no classes. */
static void no_address_in_the_c_library_is_a_vtable(struct test *test)
{
    struct subject subject;
    size_t tried = 0;

    subject_open(test, "stripped", &subject);
    array_each (file, &subject.image.files) {
        const Elf64_Phdr *relro = object_segment(file->module->object, PT_GNU_RELRO);

        if (!module_is_c_library(file->module) || !relro)
            continue;
        for (uint64_t offset = 0; offset < relro->p_memsz; offset += 8, tried++)
            assert_string_equal(type_of(&subject, file->bias + relro->p_vaddr + offset), "-");
    }
    assert_true(tried > 1000);
    subject_close(&subject);
}

static void globals_are_named_by_the_program_or_its_debug_file(struct test *test)
{
    static const char *const builds[] = {"pie", "split", "stripped"};

    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        struct subject subject;

        subject_open(test, builds[i], &subject);
        const char *text = subject.output;
        for (int line = 0; line < VARIABLE_COUNT; line++) {
            uint64_t start;
            char *expected = next_line(test, &text, "variable ", &start);
            uint64_t end = start + strtoull(expected, &expected, 10);
            const struct image_file *file = image_file_at(&subject.image, start);
            struct named_global global = scan_names_global(subject.names, file, end - 1);

            if (!strcmp(builds[i], "stripped")) {
                assert_null(global.name);
                assert_in_range(global.start, file->start, start);
                assert_in_range(global.end, end, file->end);
            } else {
                assert_string_equal(global.name ?: "-", expected + 1);
                assert_int_equal(global.start, start);
                assert_int_equal(global.end, end);
            }
        }
        subject_close(&subject);
    }
}

static void variables_and_gaps_cover_each_file_once(struct test *test)
{
    struct subject subject;
    bool has_stdin = false;

    subject_open(test, "pie", &subject);
    array_each (file, &subject.image.files)
        for (uint64_t address = file->start; address < file->end;) {
            struct named_global global = scan_names_global(subject.names, file, address);

            assert_int_equal(global.start, address);
            assert_in_range(global.end, address + 1, file->end);
            has_stdin |= global.name && !strcmp(global.name, "_IO_2_1_stdin_");
            address = global.end;
        }
    assert_true(has_stdin);
    subject_close(&subject);
}

static const char *report_of(struct test *test, const char *program)
{
    struct child *child = child_start(test, WORDS(program));

    target_await(child);
    return command_output(test,
                          WORDS(TEST_MEMTRACE, "scan", "-p", test_format(test, "%d", child->pid)));
}

static void the_report_says_how_to_name_a_holder_without_a_symbol(struct test *test)
{
    const char *named = report_of(test, TEST_TARGETS "/classes/pie");
    const char *unnamed = report_of(test, TEST_TARGETS "/classes/stripped");

    assert_contains(named, "held through `main::largest`");
    assert_null(strstr(named, "--debug-dir"));
    assert_contains(unnamed, "held through `[stripped+0x");
    assert_contains(unnamed, "--debug-dir");
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST(classes_are_named_however_the_program_was_built),
        TEST(no_address_in_the_c_library_is_a_vtable),
        TEST(globals_are_named_by_the_program_or_its_debug_file),
        TEST(variables_and_gaps_cover_each_file_once),
        TEST(the_report_says_how_to_name_a_holder_without_a_symbol),
    };

    return tests_run(rows, COUNT_OF(rows));
}
