#include "binary/unwind/cfi.h"
#include "binary/arch/cfi_idioms.h"
#include "tests/support/arch/listing.h"
#include "tests/support/scratch.h"

#define MAX_COLUMNS 40

static const char *const registers[DWARF_REGISTERS] = {REGISTER_NAMES};

static size_t split(char *line, char **words)
{
    size_t count = 0;
    char *rest;

    for (char *word = strtok_r(line, " \n", &rest); word && count < MAX_COLUMNS;
         word = strtok_r(NULL, " \n", &rest))
        if (word[0] != '(')
            words[count++] = word;
    return count;
}

static void check_saved(const char *cell, const struct unwind_row *row, int kind, int offset)
{
    if (kind == SAVED_AT_BASE) {
        kind = SAVED_AT_CFA;
        offset -= row->cfa_offset;
    }
    if (cell[0] == 'c' || cell[0] == 'r') {
        assert_int_equal(kind, cell[0] == 'c' ? SAVED_AT_CFA : SAVED_IN_REGISTER);
        assert_int_equal(offset, strtol(cell + 1, NULL, 10));
    } else if (cell[0] == 'u' || cell[0] == 's') {
        assert_int_equal(kind, SAVED_SAME);
    }
}

static const char *cell_of(char **titles, char **cells, size_t count, const char *title)
{
    for (size_t i = 0; i < count; i++)
        if (titles[i] && strcmp(titles[i], title) == 0)
            return cells[i];
    return "u";
}

static void check_row(const struct unwind_row *row, char **titles, char **cells, size_t count)
{
    const char *returns = cell_of(titles, cells, count, "ra");
    char cfa[32], link[8];

    snprintf(link, sizeof(link), "r%d", cfi_return_column);
    /* readelf shows a link register that has not been saved as it shows an undefined one. */
    if (returns[0] == 'u' && row->return_saved == SAVED_IN_REGISTER)
        returns = link;
    if (returns[0] == 'u') {
        assert_int_equal(row->kind, ROW_ROOT);
    } else if (strcmp(cells[1], "exp") == 0) {
        assert_true(row->kind >= ROW_DEREF || row->kind == ROW_UNSUPPORTED);
    } else if (cell_of(titles, cells, count, registers[REGISTER_SP])[0] != 'u') {
        assert_int_equal(row->kind, ROW_UNSUPPORTED);
    } else {
        assert_int_equal(row->kind, ROW_OFFSET);
        snprintf(cfa, sizeof(cfa), "%s%+d", registers[row->cfa_register], row->cfa_offset);
        assert_string_equal(cfa, cells[1]);
        check_saved(returns, row, row->return_saved, row->return_offset);
        check_saved(cell_of(titles, cells, count, registers[REGISTER_FP]), row, row->fp_saved,
                    row->fp_offset);
        check_saved(cell_of(titles, cells, count, registers[REGISTER_EXTRA]), row, row->extra_saved,
                    row->extra_offset);
    }
}

/* Walks as the table builder does, so that the end of each row is checked with its contents. */
static void compare_with_readelf(const char *name, const char *reference)
{
    char *command = text_format("readelf -wN --debug-dump=frames-interp %s", reference);
    char line[1024], heading[1024], *titles[MAX_COLUMNS] = {0}, *cells[MAX_COLUMNS];
    struct object *object = must_open(name);
    struct cfi *cfi = cfi_open(object);
    FILE *output = shell_output(command);
    uint64_t next = 0, end = 0;
    size_t rows = 0, unsupported = 0, count;
    struct unwind_row row = {0};

    while (fgets(line, sizeof(line), output)) {
        const char *bounds = strstr(line, "pc=");
        uint64_t address = strtoull(line, NULL, 16);

        if (bounds || strstr(line, " CIE")) {
            next = bounds ? strtoull(bounds + 3, NULL, 16) : 0;
            end = bounds ? strtoull(strstr(bounds, "..") + 2, NULL, 16) : 0;
        } else if (strstr(line, " LOC ")) {
            split(memcpy(heading, line, sizeof(line)), titles);
        } else if ((count = split(line, cells)) > 2 && strlen(cells[0]) == 16 && address < end) {
            while (next <= address)
                next = cfi_row_at(cfi, next, &row);
            check_row(&row, titles, cells, count);
            unsupported += row.kind == ROW_UNSUPPORTED;
            rows++;
        }
    }
    assert_int_equal(pclose(output), 0);
    assert_true(rows > 1000);
    assert_true(unsupported * 1000 < rows);
    cfi_close(cfi);
    object_release(object);
    free(command);
}

static void rows_agree_with_readelf(void **state)
{
    (void)state;
    compare_with_readelf(LIBRARIES "libc.so.6", LIBRARIES "libc.so.6");
    compare_with_readelf(LIBRARIES "libstdc++.so.6", LIBRARIES "libstdc++.so.6");
}

static void a_static_program_needs_no_search_table(void **state)
{
    (void)state;
    shell("c++ -static -Wl,--no-eh-frame-hdr -o $T/static " SAMPLES "inlined.cc");
    compare_with_readelf("static", "$T/static");
}

static void a_file_needs_no_section_headers(void **state)
{
    (void)state;
    shell("llvm-objcopy --strip-sections " LIBRARIES "libc.so.6 $T/bare");
    compare_with_readelf("bare", LIBRARIES "libc.so.6");
}

static size_t count_rows(struct object *object, enum unwind_row_kind kind)
{
    struct cfi *cfi = cfi_open(object);
    struct unwind_row row;
    uint64_t address, end;
    size_t count = 0;

    for (object_code_range(object, &address, &end); address < end; count += row.kind == kind)
        address = cfi_row_at(cfi, address, &row);
    cfi_close(cfi);
    return count;
}

/* It is glibc's on x86-64, and the kernel's on arm64. */
static void there_is_one_signal_trampoline(void **state)
{
    struct object *libc = must_open(LIBRARIES "libc.so.6"), *vdso;

    (void)state;
    assert_int_equal(object_open_vdso(&vdso), 0);
    assert_int_equal(count_rows(libc, ROW_SIGNAL) + count_rows(vdso, ROW_SIGNAL), 1);
    object_release(vdso);
    object_release(libc);
}

static void the_vdso_is_fully_supported(void **state)
{
    struct object *vdso;

    (void)state;
    assert_int_equal(object_open_vdso(&vdso), 0);
    assert_true(count_rows(vdso, ROW_OFFSET) > 0);
    assert_int_equal(count_rows(vdso, ROW_UNSUPPORTED), 0);
    object_release(vdso);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_agree_with_readelf),
        cmocka_unit_test(a_static_program_needs_no_search_table),
        cmocka_unit_test(a_file_needs_no_section_headers),
        cmocka_unit_test(there_is_one_signal_trampoline),
        cmocka_unit_test(the_vdso_is_fully_supported),
    };

    return cmocka_run_group_tests(tests, scratch_open, scratch_close);
}
