/* The rows that are derived for the idioms of gcc and musl on arm64. */
#include "binary/unwind/derived_rows.h"
#include "binary/unwind/cfi.h"
#include "tests/support/arch/system.h"
#include "tests/support/scratch.h"

#include <gelf.h>

#define START 4096
#define IN_LR 0
#define ROOT (-1)
#define SIGNAL (-2)
#define NO_ROW (-3)

/* An instruction, and the frame with which it is reached. */
struct step {
    uint32_t word;
    int cfa;           /* or one of the kinds above */
    int return_offset; /* from the CFA */
};

static struct unwind_row row_at(const struct derived_rows *rows, uint64_t address)
{
    return rows->list.items[array_count_while(range, &rows->list, range->end <= address)].row;
}

static instruction_list decode(const void *bytes, size_t size, uint64_t address)
{
    struct decoder *decoder = decoder_open();
    instruction_list code = {0};

    assert_true(decoder_decode_all(decoder, bytes, size, address, &code));
    decoder_close(decoder);
    return code;
}

static void assert_steps(const struct step *steps, size_t count)
{
    struct derived_rows rows = {0};
    uint32_t words[32];

    for (size_t i = 0; i < count; i++)
        words[i] = steps[i].word;

    instruction_list code = decode(words, 4 * count, START);
    derive_rows(&code, 0, &rows);
    for (size_t i = 0; i < count; i++) {
        struct unwind_row row = row_at(&rows, START + 4 * i);
        int cfa = row.kind == ROW_OFFSET   ? row.cfa_offset
                  : row.kind == ROW_ROOT   ? ROOT
                  : row.kind == ROW_SIGNAL ? SIGNAL
                                           : NO_ROW;

        if (cfa != steps[i].cfa || (row.return_saved == SAVED_AT_CFA ? row.return_offset : IN_LR) !=
                                       steps[i].return_offset)
            fail_msg("instruction %zu has %d and %d", i, cfa, row.return_offset);
        /* A return address is looked up less one. */
        if (cfa == SIGNAL && i)
            assert_int_equal(row_at(&rows, START + 4 * i - 1).kind, ROW_SIGNAL);
    }
    array_free(&rows.list);
    array_free(&code);
}

static void a_large_frame_has_its_size_in_a_register(void **state)
{
    static const struct step steps[] = {
        {0xd2841a0c, 0, IN_LR},    /* mov x12, #8400 */
        {0xcb2c63ff, 0, IN_LR},    /* sub sp, sp, x12 */
        {0xa9007bfd, 8400, IN_LR}, /* stp x29, x30, [sp] */
        {0x910003fd, 8400, -8392}, /* mov x29, sp */
        {0xd63f0000, 8400, -8392}, /* blr x0 */
        {0xd2841a0d, 8400, -8392}, /* mov x13, #8400 */
        {0xa9407bfd, 8400, -8392}, /* ldp x29, x30, [sp] */
        {0x8b2d63ff, 8400, IN_LR}, /* add sp, sp, x13 */
        {0xd65f03c0, 0, IN_LR},    /* ret */
    };

    (void)state;
    assert_steps(steps, COUNT_OF(steps));
}

static void the_cases_of_a_table_have_their_functions_frame(void **state)
{
    static const struct step steps[] = {
        {0xa9be7bfd, 0, IN_LR}, /* stp x29, x30, [sp, #-32]! */
        {0x10000061, 32, -24},  /* adr x1, the first case */
        {0x8b208820, 32, -24},  /* add x0, x1, w0, sxtb #2 */
        {0xd61f0000, 32, -24},  /* br x0 */
        {0xd63f0040, 32, -24},  /* blr x2 */
        {0xa8c27bfd, 32, -24},  /* ldp x29, x30, [sp], #32 */
        {0xd65f03c0, 0, IN_LR}, /* ret */
    };

    (void)state;
    assert_steps(steps, COUNT_OF(steps));
}

static void a_new_thread_is_a_root_and_a_trampoline_a_signal_frame(void **state)
{
    static const struct step steps[] = {
        {0xd4000001, 0, IN_LR},  /* svc #0 */
        {0xb4000040, 0, IN_LR},  /* cbz x0, the new thread */
        {0xd65f03c0, 0, IN_LR},  /* ret */
        {0xa8c103e1, 0, IN_LR},  /* ldp x1, x0, [sp], #16 */
        {0xd63f0020, ROOT, 0},   /* blr x1 */
        {0xd65f03c0, 0, IN_LR},  /* ret */
        {0xd2801168, SIGNAL, 0}, /* mov x8, #SYS_rt_sigreturn */
        {0xd4000001, SIGNAL, 0}, /* svc #0 */
    };

    (void)state;
    assert_steps(steps, COUNT_OF(steps));
}

static void a_frame_does_not_run_on_into_the_next_function(void **state)
{
    static const struct step steps[] = {
        {0xa9bf7bfd, NO_ROW, 0}, /* stp x29, x30, [sp, #-16]! */
        {0xd63f0000, NO_ROW, 0}, /* blr x0, which never returns */
        {0xa9be7bfd, 0, IN_LR},  /* stp x29, x30, [sp, #-32]! */
        {0xd63f0000, 32, -24},   /* blr x0 */
        {0xd4207d00, 32, -24},   /* brk #1000 */
    };

    (void)state;
    assert_steps(steps, COUNT_OF(steps));
}

static void nearly_every_call_in_musl_has_a_row(void **state)
{
    struct object *object;
    size_t calls = 0, derived = 0;
    GElf_Shdr header;

    (void)state;
    assert_int_equal(object_open(MUSL_LIBRARIES "libc.so", "libc.so", -1, &object), 0);

    Elf *elf = object_elf(object);
    Elf_Scn *text = section_named(elf, ".text");
    struct cfi *cfi = cfi_open(object);
    assert_non_null(gelf_getshdr(text, &header));

    instruction_list code = decode(elf_getdata(text, NULL)->d_buf, header.sh_size, header.sh_addr);
    array_each (instruction, &code) {
        struct unwind_row row;

        cfi_row_at(cfi, instruction->address, &row);
        calls += instruction->flow == FLOW_CALL;
        derived += instruction->flow == FLOW_CALL && row.return_saved == SAVED_AT_CFA;
    }
    assert_true(calls > 1000 && derived > calls - calls / 100);
    array_free(&code);
    cfi_close(cfi);
    elf_end(elf);
    object_release(object);
}

int main(void)
{
    static const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_frame_has_its_size_in_a_register),
        cmocka_unit_test(the_cases_of_a_table_have_their_functions_frame),
        cmocka_unit_test(a_new_thread_is_a_root_and_a_trampoline_a_signal_frame),
        cmocka_unit_test(a_frame_does_not_run_on_into_the_next_function),
        cmocka_unit_test(nearly_every_call_in_musl_has_a_row),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
