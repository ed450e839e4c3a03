/* The forms of unwind data that are peculiar to x86-64. */
#include "binary/unwind/cfi.h"
#include "tests/support/scratch.h"

static void rare_forms_become_their_rows(void **state)
{
#define RETURNS .return_saved = SAVED_AT_CFA, .return_offset = -8
    static const struct {
        const char *function;
        struct unwind_row row;
    } cases[] = {
        {"realigned",
         {.kind = ROW_DEREF,
          .cfa_register = DWARF_BP,
          .cfa_offset = -8,
          .fp_saved = SAVED_AT_FP,
          .extra_saved = SAVED_AT_FP,
          .extra_offset = -16,
          RETURNS}},
        {"stashed",
         {.kind = ROW_DEREF, .cfa_register = DWARF_SP, .cfa_offset = 40, .cfa_addend = 8, RETURNS}},
        {"popped",
         {.kind = ROW_OFFSET,
          .cfa_register = DWARF_SP,
          .return_saved = SAVED_IN_REGISTER,
          .return_offset = DWARF_DI}},
        {"stub",
         {.kind = ROW_PLT, .cfa_register = DWARF_SP, .cfa_offset = 8, .cfa_addend = 11, RETURNS}},
        {"outermost", {.kind = ROW_ROOT}},
        {"switching", {.kind = ROW_UNSUPPORTED}},
        {"greedy", {.kind = ROW_UNSUPPORTED}},
        {"gap", {.kind = ROW_NONE}},
    };
    struct unwind_row row;
    struct object *object;
    uint64_t gap;
    struct cfi *cfi;

    (void)state;
    shell("cc -shared -nostdlib -o $T/frames " SAMPLES "arch/x86_64/frames.s");
    object = must_open("frames");
    cfi = cfi_open(object);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cfi_row_at(cfi, address_of("frames", cases[i].function), &row);
        assert_memory_equal(&row, &cases[i].row, sizeof(row));
    }
    gap = address_of("frames", "gap");
    assert_int_equal(cfi_row_at(cfi, gap, &row), gap + 100);
    assert_int_equal(cfi_function_at(cfi, gap).end, 0);
    assert_int_equal(cfi_function_at(cfi, gap + 101).start, gap + 100);
    assert_int_equal(cfi_function_at(cfi, gap + 101).end, gap + 102);
    cfi_close(cfi);
    object_release(object);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rare_forms_become_their_rows),
    };

    return cmocka_run_group_tests(tests, scratch_open, scratch_close);
}
