/* The forms of unwind data that are peculiar to arm64. */
#include "binary/unwind/cfi.h"
#include "binary/elf/sections.h"
#include "tests/support/scratch.h"

static const struct unwind_row leaf = {.kind = ROW_OFFSET,
                                       .cfa_register = DWARF_SP,
                                       .return_saved = SAVED_IN_REGISTER,
                                       .return_offset = DWARF_LR};

static void a_signed_return_address_has_its_slot_with_either_key(void **state)
{
    static const char *const keys[] = {"", ".cfi_b_key_frame"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        char *command = text_format("printf '%%s\\n' f: .cfi_startproc '%s' 'hint 25' "
                                    ".cfi_negate_ra_state 'stp x29,x30,[sp,-32]!' "
                                    "'.cfi_def_cfa_offset 32' '.cfi_offset 29,-32' '.cfi_offset "
                                    "30,-24' 'brk 1' .cfi_endproc | "
                                    "cc -shared -nostdlib -x assembler -o $T/signed -",
                                    keys[i]);
        struct unwind_row row;

        shell(command);
        free(command);

        struct object *object = must_open("signed");
        struct cfi *cfi = cfi_open(object);
        cfi_row_at(cfi, address_of("signed", "f") + 4, &row);
        assert_memory_equal(&row, &leaf, sizeof(row));
        cfi_row_at(cfi, address_of("signed", "f") + 8, &row);
        assert_true(row.kind == ROW_OFFSET && row.cfa_offset == 32 && row.fp_offset == -32);
        assert_true(row.return_saved == SAVED_AT_CFA && row.return_offset == -24);
        cfi_close(cfi);
        object_release(object);
    }
}

static void only_the_header_of_the_plt_has_a_frame(void **state)
{
    struct object *libc = must_open(LIBRARIES "libc.so.6");
    struct cfi *cfi = cfi_open(libc);
    Elf *elf = object_elf(libc);
    struct unwind_row row;
    GElf_Shdr plt;

    (void)state;
    assert_non_null(gelf_getshdr(section_named(elf, ".plt"), &plt));

    uint64_t pushed = cfi_row_at(cfi, plt.sh_addr, &row);
    assert_memory_equal(&row, &leaf, sizeof(row));
    assert_int_equal(cfi_row_at(cfi, pushed, &row), plt.sh_addr + 32);
    assert_int_equal(row.cfa_offset, 16);
    assert_int_equal(cfi_row_at(cfi, plt.sh_addr + 32, &row), plt.sh_addr + plt.sh_size);
    assert_memory_equal(&row, &leaf, sizeof(row));
    elf_end(elf);
    cfi_close(cfi);
    object_release(libc);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_signed_return_address_has_its_slot_with_either_key),
        cmocka_unit_test(only_the_header_of_the_plt_has_a_frame),
    };

    return cmocka_run_group_tests(tests, scratch_open, scratch_close);
}
