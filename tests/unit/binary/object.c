#include "binary/symbol/symbolizer.h"
#include "binary/unwind/cfi.h"
#include "tests/support/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/resource.h>
#include <unistd.h>

#define BUILD "g++ -O2 -g -Wl,--build-id=0x0123456789abcdef -o $T/program " SAMPLES "inlined.cc"
#define CORRUPTIONS 3000
/* Most of it is for the freed memory that ASan holds back. */
#define MAX_RESIDENT_KB (768 << 10)

static int open_for_writing(const char *name)
{
    char *path = scratch_path(name);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    assert_true(fd >= 0);
    free(path);
    return fd;
}

static void headers_are_read_as_they_were_linked(void **state)
{
    struct object *object;
    uint64_t main_address, offset, address;

    (void)state;
    shell(BUILD " -no-pie -Wl,-Ttext-segment=0x700000,--dynamic-linker=/loader");
    object = must_open("program");
    main_address = address_of("program", "main");
    assert_string_equal(object_build_id(object), "0123456789abcdef");
    assert_string_equal(object_interpreter(object), "/loader");
    assert_true(object_offset_of(object, main_address, &offset));
    assert_int_equal(offset, main_address - 0x700000);
    assert_true(object_address_of(object, offset, &address));
    assert_int_equal(address, main_address);
    assert_false(object_offset_of(object, address_of("program", "_DYNAMIC"), &offset));
    object_release(object);
}

static void only_regular_native_elf_files_open(void **state)
{
    struct object *object;

    (void)state;
    shell("cd $T && mkfifo fifo && seq 100 > text && echo nop | as --32 -o narrow");
    assert_int_equal(try_open("fifo", &object), -ENOEXEC);
    assert_int_equal(try_open("text", &object), -ENOEXEC);
    assert_int_equal(try_open(".", &object), -ENOEXEC);
    assert_int_equal(try_open("/dev/null", &object), -ENOEXEC);
    assert_int_equal(try_open("narrow", &object), -ENOTSUP);
    assert_int_equal(try_open("missing", &object), -ENOENT);
}

static void a_section_that_is_a_hole_is_hidden(void **state)
{
    const uint64_t claimed = OBJECT_MAX_TABLE_BYTES;
    struct object *object;
    GElf_Ehdr header;
    Elf *elf;
    off_t at;
    int fd;

    (void)state;
    shell(BUILD " && truncate -s 1G $T/program");
    object = must_open("program");
    elf = object_elf(object);
    assert_non_null(gelf_getehdr(elf, &header));
    assert_non_null(section_named(elf, ".symtab"));
    at = (off_t)(header.e_shoff + elf_ndxscn(section_named(elf, ".symtab")) * sizeof(Elf64_Shdr) +
                 offsetof(Elf64_Shdr, sh_size));
    elf_end(elf);
    fd = open_for_writing("program");
    assert_int_equal(pwrite(fd, &claimed, sizeof(claimed), at), sizeof(claimed));
    close(fd);
    elf = object_elf(object);
    assert_null(section_named(elf, ".symtab"));
    assert_non_null(section_named(elf, ".dynsym"));
    elf_end(elf);
    object_release(object);
}

static void a_compression_bomb_costs_the_lines_and_not_the_names(void **state)
{
    struct symbolizer *symbolizer = symbolizer_new(NULL);
    struct symbol_line lines[SYMBOL_MAX_INLINED];
    struct object *object;

    (void)state;
    shell(BUILD " && cd $T && objcopy --dump-section .debug_str=strings program && "
                "truncate -s 40M strings && objcopy --update-section .debug_str=strings program && "
                "objcopy --compress-debug-sections program");
    object = must_open("program");
    assert_int_equal(symbolizer_lookup(symbolizer, object, address_of("program", "main"), lines),
                     1);
    assert_string_equal(lines[0].function, "main");
    assert_null(lines[0].file);
    symbolizer_free(symbolizer);
    object_release(object);
}

static void a_name_just_past_the_end_of_its_section_is_not_read(void **state)
{
    struct symbolizer *symbolizer = symbolizer_new(NULL);
    struct symbol_line lines[SYMBOL_MAX_INLINED];
    const size_t table_header = 8;
    GElf_Shdr strings, offsets;
    struct object *object;
    uint32_t past_end;
    Elf *elf;
    int fd;

    (void)state;
    shell("clang++ -O2 -gdwarf-5 -o $T/program " SAMPLES "inlined.cc");
    object = must_open("program");
    elf = object_elf(object);
    assert_non_null(gelf_getshdr(section_named(elf, ".debug_str"), &strings));
    assert_non_null(gelf_getshdr(section_named(elf, ".debug_str_offsets"), &offsets));
    elf_end(elf);
    past_end = strings.sh_size;
    fd = open_for_writing("program");
    for (size_t at = table_header; at < offsets.sh_size; at += sizeof(past_end))
        assert_int_equal(pwrite(fd, &past_end, sizeof(past_end), (off_t)(offsets.sh_offset + at)),
                         sizeof(past_end));
    close(fd);
    assert_int_equal(symbolizer_lookup(symbolizer, object, address_of("program", "main"), lines),
                     1);
    assert_string_equal(lines[0].function, "main");
    assert_non_null(lines[0].file);
    symbolizer_free(symbolizer);
    object_release(object);
}

/* Returns whether any address got a line. */
static bool read_everything(struct object *object, uint64_t start, uint64_t end)
{
    struct symbolizer *symbolizer = symbolizer_new(NULL);
    struct symbol_line lines[SYMBOL_MAX_INLINED];
    struct cfi *cfi = cfi_open(object);
    struct unwind_row row;
    bool has_lines = false;

    for (uint64_t address = start; address < end; address += 3) {
        size_t count = symbolizer_lookup(symbolizer, object, address, lines);

        assert_true(cfi_row_at(cfi, address, &row) > address);
        assert_true(row.cfa_register < DWARF_REGISTERS);
        for (size_t i = 0; i < count; i++) {
            assert_non_null(lines[i].function);
            has_lines |= lines[i].file && strlen(lines[i].file) > 0;
        }
    }
    cfi_close(cfi);
    symbolizer_free(symbolizer);
    return has_lines;
}

static void corrupt(int fd, const unsigned char *bytes, size_t size, uint64_t seed)
{
    assert_int_equal(pwrite(fd, bytes, size, 0), size);
    for (uint64_t left = 1 + random_next(&seed) % 24; left; left--) {
        uint64_t value = random_next(&seed) % 4 ? random_next(&seed) : UINT64_MAX;
        size_t width = 1U << random_next(&seed) % 4;

        assert_int_equal(pwrite(fd, &value, width, (off_t)(random_next(&seed) % size)), width);
    }
}

static void corrupted_and_shrinking_files_do_no_harm(void **state)
{
    size_t size, with_lines = 0;
    struct object *object;
    unsigned char *bytes;
    uint64_t start, end;
    struct rusage usage;
    int fd = open_for_writing("broken");

    (void)state;
    shell(BUILD " -Wl,-z,noseparate-code,-z,norelro");
    object = must_open("program");
    size = object_size(object);
    bytes = memory_new(size, 1);
    assert_true(object_read(object, 0, bytes, size));
    object_code_range(object, &start, &end);
    object_release(object);

    for (uint64_t seed = 0; seed < CORRUPTIONS; seed++) {
        corrupt(fd, bytes, size, seed);
        if (seed % 16 == 0)
            assert_int_equal(ftruncate(fd, (off_t)(seed * size / CORRUPTIONS)), 0);
        if (try_open("broken", &object))
            continue;
        if (seed % 16 == 1)
            assert_int_equal(ftruncate(fd, (off_t)(seed * size / CORRUPTIONS)), 0);
        with_lines += read_everything(object, start, end);
        object_release(object);
    }
    /* The damage must be light enough to reach the inner parsers, and heavy enough to matter. */
    assert_in_range(with_lines, CORRUPTIONS / 10, CORRUPTIONS * 8 / 10);
    assert_int_equal(getrusage(RUSAGE_SELF, &usage), 0);
    assert_true(usage.ru_maxrss < MAX_RESIDENT_KB);
    free(bytes);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(headers_are_read_as_they_were_linked),
        cmocka_unit_test(only_regular_native_elf_files_open),
        cmocka_unit_test(a_section_that_is_a_hole_is_hidden),
        cmocka_unit_test(a_compression_bomb_costs_the_lines_and_not_the_names),
        cmocka_unit_test(a_name_just_past_the_end_of_its_section_is_not_read),
        cmocka_unit_test(corrupted_and_shrinking_files_do_no_harm),
    };

    return cmocka_run_group_tests(tests, scratch_open, scratch_close);
}
