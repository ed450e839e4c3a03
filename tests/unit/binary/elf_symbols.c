/* The symbols, relocations and variables of a file, against what binutils say of it. */
#include "binary/code/code.h"
#include "binary/code/constants.h"
#include "binary/elf/relocations.h"
#include "binary/elf/symbols.h"
#include "tests/support/scratch.h"

#include <fcntl.h>

#define LONG_NAME_BYTES 100000
#define SHORT_NAMES 5000

struct search {
    const char *name; /* or NULL for any */
    struct elf_symbol last;
    size_t count, outdated, name_bytes;
};

static void note_symbol(const struct elf_symbol *symbol, void *context)
{
    struct search *search = context;

    if (search->name && strcmp(symbol->name, search->name) != 0)
        return;
    search->last = *symbol;
    search->count++;
    search->outdated += symbol->is_outdated;
    search->name_bytes += strlen(symbol->name);
}

static struct search find(const char *file, enum symbol_tables tables, unsigned kinds,
                          const char *name)
{
    struct object *object = must_open(file);
    struct search search = {.name = name};

    symbols_each(object, tables, kinds, note_symbol, &search);
    object_release(object);
    return search;
}

static uint64_t lines_of(const char *command)
{
    char *counting = text_format("printf %%x $(%s | wc -l)", command);
    uint64_t count = shell_number(counting);

    free(counting);
    return count;
}

static void variables_and_vtables_are_found_with_their_sizes(void **state)
{
    static const struct {
        const char *name;
        enum symbol_kind kind;
        uint64_t size;
    } rows[] = {{"table", SYMBOL_VARIABLE, 300},
                {"own", SYMBOL_TLS, 20},
                {"_ZTV5Shape", SYMBOL_VARIABLE, 3 * sizeof(void *)}};

    (void)state;
    shell("echo 'char table[300]; __thread char own[20]; struct Shape { virtual void draw(); };"
          "void Shape::draw() {}' | c++ -xc++ - -shared -fPIC -o $T/library");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct search found = find("library", SYMBOLS_BOTH, SYMBOL_ANY_DEFINED, rows[i].name);

        assert_int_equal(found.count, 2);
        assert_int_equal(found.last.kind, rows[i].kind);
        assert_int_equal(found.last.size, rows[i].size);
        assert_int_equal(found.last.address, address_of("library", rows[i].name));
        assert_int_equal(find("library", SYMBOLS_BOTH, SYMBOL_CODE, rows[i].name).count, 0);
    }
}

static void imports_and_outdated_versions_are_those_that_nm_lists(void **state)
{
    const char *libc = LIBRARIES "libc.so.6";

    (void)state;
    assert_int_equal(find(libc, SYMBOLS_DYNSYM, SYMBOL_IMPORT, NULL).count,
                     lines_of("nm -Du " LIBRARIES "libc.so.6"));

    struct search defined = find(libc, SYMBOLS_DYNSYM, SYMBOL_ANY_DEFINED, NULL);
    assert_int_equal(defined.count,
                     lines_of("nm -D --defined-only " LIBRARIES "libc.so.6 | grep @"));
    assert_int_equal(defined.outdated,
                     lines_of("nm -D --defined-only " LIBRARIES "libc.so.6 | grep '[^@]@[^@]'"));
}

static void symbols_that_share_one_long_name_end_the_walk_early(void **state)
{
    char *build =
        text_format("(printf '%%0%dd:\\n' 0 | tr 0 x; seq -f 'f%%g:' %d) | as -o $T/names",
                    LONG_NAME_BYTES, SHORT_NAMES);
    char *path = scratch_path("names");
    struct symbol_table table;
    Elf64_Sym first;

    (void)state;
    shell(build);
    assert_int_equal(find("names", SYMBOLS_SYMTAB, SYMBOL_UNTYPED, NULL).count, 1 + SHORT_NAMES);

    struct object *object = must_open("names");
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    assert_true(symbol_table_open(&table, object, SYMBOLS_SYMTAB));
    assert_true(object_read(object, table.entries.offset + sizeof(first), &first, sizeof(first)));
    for (size_t i = 2; i < table.entries.count; i++)
        assert_int_equal(
            pwrite(fd, &first, sizeof(first), (off_t)(table.entries.offset + i * sizeof(first))),
            sizeof(first));
    assert_in_range(find("names", SYMBOLS_SYMTAB, SYMBOL_UNTYPED, NULL).name_bytes, LONG_NAME_BYTES,
                    20 * object_size(object));
    close(fd);
    symbol_table_close(&table);
    object_release(object);
    free(path);
    free(build);
}

static Elf64_Ehdr header_of(int fd)
{
    Elf64_Ehdr header;

    assert_int_equal(pread(fd, &header, sizeof(header), 0), sizeof(header));
    return header;
}

static void write_section_header(int fd, size_t index, const Elf64_Shdr *section)
{
    off_t offset = (off_t)(header_of(fd).e_shoff + index * sizeof(*section));

    assert_int_equal(pwrite(fd, section, sizeof(*section), offset), sizeof(*section));
}

/* Gives a descriptor through which the test can damage it. */
static int build_library(void)
{
    char *path = scratch_path("library");

    shell("echo 'void function(void) {}' | cc -xc - -shared -fPIC -o $T/library");
    int fd = open(path, O_RDWR | O_CLOEXEC);
    free(path);
    return fd;
}

/* Returns its index. */
static size_t read_section_header(const char *name, Elf64_Shdr *out)
{
    struct object *object = must_open("library");
    Elf *elf = object_elf(object);
    size_t index = elf_ndxscn(section_named(elf, name));

    assert_non_null(gelf_getshdr(section_named(elf, name), out));
    elf_end(elf);
    object_release(object);
    return index;
}

static void names_in_section_zero_are_held_to_the_limit(void **state)
{
    int fd = build_library();
    Elf64_Shdr symbols;
    size_t index = read_section_header(".symtab", &symbols);

    (void)state;
    symbols.sh_link = 0;
    write_section_header(fd, index, &symbols);
    write_section_header(fd, 0, &(Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_size = 1ULL << 60});
    assert_int_equal(find("library", SYMBOLS_BOTH, SYMBOL_CODE, "function").count, 1);
    close(fd);
}

static void a_large_table_of_names_counts_against_a_search_for_exports(void **state)
{
    const size_t name_bytes = 1 << 20, allowed = 1 << 20;
    int fd = build_library();
    Elf64_Shdr names;
    size_t index = read_section_header(".dynstr", &names), left = allowed;

    (void)state;
    names.sh_size = name_bytes;
    write_section_header(fd, index, &names);
    assert_int_equal(ftruncate(fd, (off_t)(2 * name_bytes)), 0);

    struct object *object = must_open("library");
    assert_true(linkage_export(object, linkage_key("", "function"), &left).exported);
    assert_int_equal(allowed - left, name_bytes / 512);
    object_release(object);
    close(fd);
}

static void count_relocation(const struct relocation *relocation, void *counts)
{
    ((size_t *)counts)[relocation->kind]++;
}

static void relocations_are_those_that_readelf_lists(void **state)
{
    struct object *object = must_open(LIBRARIES "libstdc++.so.6");
    size_t counts[RELOCATION_RESOLVED + 1] = {0};

    (void)state;
    relocations_each(object, count_relocation, counts);
    assert_int_equal(counts[RELOCATION_PLT],
                     lines_of("readelf -rW " LIBRARIES "libstdc++.so.6 | grep _JUMP_SLOT"));
    assert_int_equal(counts[RELOCATION_GOT],
                     lines_of("readelf -rW " LIBRARIES "libstdc++.so.6 | grep _GLOB_DAT"));
    object_release(object);
}

static void a_field_far_into_a_structure_is_no_variable(void **state)
{
    (void)state;
    shell("echo 'static volatile char flag; char global(void) { return flag; }"
          "char field(char *p) { return p[1 << 24]; }' | cc -O2 -xc - -shared -fPIC -o $T/library");

    struct object *object = must_open("library");
    struct decoder *decoder = decoder_open();
    struct code *code = code_open(object, decoder);
    assert_int_equal(
        function_only_variable(object, code_function_at(code, address_of("library", "global"))),
        address_of("library", "flag"));
    assert_int_equal(
        function_only_variable(object, code_function_at(code, address_of("library", "field"))), 0);
    code_close(code);
    decoder_close(decoder);
    object_release(object);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(variables_and_vtables_are_found_with_their_sizes),
        cmocka_unit_test(imports_and_outdated_versions_are_those_that_nm_lists),
        cmocka_unit_test(symbols_that_share_one_long_name_end_the_walk_early),
        cmocka_unit_test(names_in_section_zero_are_held_to_the_limit),
        cmocka_unit_test(a_large_table_of_names_counts_against_a_search_for_exports),
        cmocka_unit_test(relocations_are_those_that_readelf_lists),
        cmocka_unit_test(a_field_far_into_a_structure_is_no_variable),
    };

    return cmocka_run_group_tests(tests, scratch_open, scratch_close);
}
