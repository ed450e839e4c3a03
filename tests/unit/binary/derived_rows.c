/* Rows derived from instructions alone are checked against those that the compiler wrote. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <gelf.h>
#include <stdlib.h>

#include "binary/unwind/cfi.h"
#include "binary/unwind/derived_rows.h"

static instruction_list decode(const uint8_t *bytes, size_t size, uint64_t address)
{
    struct decoder *decoder = decoder_open();
    instruction_list code = {0};

    decoder_decode_all(decoder, bytes, size, address, &code);
    decoder_close(decoder);
    return code;
}

static instruction_list decode_text(struct object *object)
{
    Elf *elf = object_elf(object);
    Elf_Scn *text = section_named(elf, ".text");
    Elf_Data *data = elf_getdata(text, NULL);
    GElf_Shdr header;

    assert_non_null(gelf_getshdr(text, &header));
    instruction_list code = decode(data->d_buf, data->d_size, header.sh_addr);
    elf_end(elf);
    return code;
}

static bool saves_agree(unsigned kind, int offset, unsigned true_kind, int true_offset)
{
    return kind == SAVED_LOST || (kind == true_kind && offset == true_offset);
}

static void check_library(const char *name, const char *function)
{
    struct derived_rows rows = {0};
    struct object *object;
    size_t calls = 0, derived = 0;
    void *handle = dlopen(name, RTLD_LAZY);
    Dl_info library;

    assert_non_null(handle);
    assert_true(dladdr(dlsym(handle, function), &library));
    assert_int_equal(object_open(library.dli_fname, library.dli_fname, -1, &object), 0);
    struct cfi *cfi = cfi_open(object);
    instruction_list code = decode_text(object);
    derive_rows(&code, 0, &rows);

    const struct derived_row *range = rows.list.items;
    array_each (instruction, &code) {
        struct unwind_row truth;

        while (range->end <= instruction->address)
            range++;
        cfi_row_at(cfi, instruction->address, &truth);
        if (instruction->flow != FLOW_CALL || truth.kind != ROW_OFFSET)
            continue;
        calls++;

        const struct unwind_row *row = &range->row;
        if (row->kind == ROW_UNSUPPORTED)
            continue;
        derived++;
        if (row->kind != ROW_OFFSET ||
            (row->cfa_register == truth.cfa_register && row->cfa_offset != truth.cfa_offset) ||
            !saves_agree(row->fp_saved, row->fp_offset, truth.fp_saved, truth.fp_offset) ||
            !saves_agree(row->extra_saved, row->extra_offset, truth.extra_saved,
                         truth.extra_offset))
            fail_msg("%s: wrong rule at %#lx", library.dli_fname, instruction->address);
    }
    assert_true(calls > 100 && derived > calls / 2);
    array_free(&rows.list);
    array_free(&code);
    cfi_close(cfi);
    object_release(object);
    dlclose(handle);
}

static void most_calls_get_a_row_and_none_a_wrong_one(void **state)
{
    (void)state;
    check_library("libz.so.1", "deflate");
    check_library("libsqlite3.so.0", "sqlite3_open");
    check_library("libelf.so.1", "elf_begin");
    check_library("libdw.so.1", "dwarf_begin");
}

static void random_bytes_give_rows_that_cover_their_instructions(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 300; round++) {
        static const uint8_t common[] = {0x55, 0x53, 0x5d, 0x5b, 0xc3,
                                         0xc9, 0x74, 0xeb, 0x02, 0xfa};
        struct derived_rows rows = {0};
        uint8_t bytes[256];
        uint64_t at = 4096;

        for (size_t i = 0; i < sizeof(bytes); i++) {
            uint64_t pick = random_next(&seed);
            bytes[i] = pick % 4 ? common[pick / 4 % sizeof(common)] : (uint8_t)(pick >> 8);
        }
        instruction_list code = decode(bytes, sizeof(bytes), at);
        derive_rows(&code, at, &rows);
        array_each (range, &rows.list) {
            assert_int_equal(range->start, at);
            assert_true(range->end > at && range->function_end >= range->end);
            at = range->end;
        }
        array_free(&rows.list);
        array_free(&code);
    }
}

int main(void)
{
    static const struct CMUnitTest tests[] = {
        cmocka_unit_test(most_calls_get_a_row_and_none_a_wrong_one),
        cmocka_unit_test(random_bytes_give_rows_that_cover_their_instructions),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
