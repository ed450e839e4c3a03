/* The guard writes over our breakpoint in a copy of code, and over nothing else. */
#include "process/proc.h"
#include "trace/guard/copies.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define FILE_SIZE 12345
#define SITE SITE_BYTES_BEFORE

static struct site_code file_code(void)
{
    struct site_code code;

    for (size_t i = 0; i < sizeof(code.bytes); i++)
        code.bytes[i] = (uint8_t)(i + 1);
    return code;
}

/* As if this thread were about to run `copy` in the place of the file's start. */
static bool restore(struct site_code *copy, uint64_t stack)
{
    struct probed_sites sites = probed_sites_new();
    struct site_code code = file_code();
    struct guard_event event = {
        .thread = (uint32_t)gettid(),
        .stack = stack,
        .code = {(uintptr_t)copy, (uintptr_t)(copy + 1), 0, FILE_SIZE},
    };

    probed_sites_add(&sites, (struct file_place){FILE_SIZE, SITE}, &code);

    bool is_copy = probed_sites_restore(&sites, &event);
    table_free(&sites.by_content);
    return is_copy;
}

static void set_breakpoint(struct site_code *code, size_t at)
{
    memcpy(code->bytes + at, &(code_unit){BREAKPOINT}, sizeof(code_unit));
}

static void a_breakpoint_gets_the_files_code_also_beside_another(void **state)
{
    struct site_code copy = file_code(), expected = copy;

    (void)state;
    set_breakpoint(&copy, SITE);
    set_breakpoint(&copy, SITE + sizeof(code_unit));
    set_breakpoint(&expected, SITE + sizeof(code_unit));
    assert_true(restore(&copy, proc_stat(getpid()).stack_start));
    assert_memory_equal(&copy, &expected, sizeof(copy));
}

static void the_same_value_in_a_hooks_jump_stays(void **state)
{
    static const uint8_t jump[] = {0x48, 0xb8, 0x10, (uint8_t)BREAKPOINT, 0x55, 0x55, 0x55, 0x55, 0,
                                   0,    0xff, 0xe0};
    struct site_code copy = file_code();

    (void)state;
    memcpy(copy.bytes + SITE - 3, jump, sizeof(jump));
    assert_true(restore(&copy, proc_stat(getpid()).stack_start));
    assert_memory_equal(copy.bytes + SITE - 3, jump, sizeof(jump));
}

static void a_thread_that_runs_another_program_by_now_is_left_alone(void **state)
{
    struct site_code copy = file_code();

    (void)state;
    set_breakpoint(&copy, SITE);
    assert_false(restore(&copy, proc_stat(getpid()).stack_start + 16));
    assert_int_equal(copy.bytes[SITE], (uint8_t)BREAKPOINT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_breakpoint_gets_the_files_code_also_beside_another),
        cmocka_unit_test(the_same_value_in_a_hooks_jump_stays),
        cmocka_unit_test(a_thread_that_runs_another_program_by_now_is_left_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
