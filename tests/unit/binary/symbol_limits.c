/* What a file can make the libraries allocate, and perf maps against a plain search. */
#include "binary/symbol/symbolizer.h"
#include "runtime/perf_map.h"
#include "tests/support/scratch.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#define BUILD "cd $T && echo 'int main(void) { return 0; }' | cc -g -gdwarf-4 -xc - -o program"
#define DIRECTORY_BYTES 4000
#define CLAIMED_SECTIONS 100000

static FILE *open_file(const char *name, const char *mode)
{
    char *path = scratch_path(name);
    FILE *file = fopen(path, mode);

    assert_non_null(file);
    free(path);
    return file;
}

/* A DWARF 4 table whose files all lie in one long directory, and that puts main on line 1. */
static void write_line_table(size_t files, uint64_t address)
{
    static const unsigned char machine[] = {1, 1, 1, 0xfb, 14, 13, 0, 1, 1,
                                            1, 1, 0, 0,    0,  1,  0, 0, 1};
    static const unsigned char entry[] = {'f', 0, 1, 0, 0}, start[] = {0, 9, DW_LNE_set_address};
    static const unsigned char end[] = {DW_LNS_copy, DW_LNS_advance_pc,  8, 0,
                                        1,           DW_LNE_end_sequence};
    uint32_t header = sizeof(machine) + DIRECTORY_BYTES + 2 + files * sizeof(entry) + 1;
    uint32_t length = 2 + 4 + header + sizeof(start) + sizeof(address) + sizeof(end);
    FILE *file = open_file("lines", "we");

    fwrite(&length, 4, 1, file);
    fwrite(&(uint16_t){4}, 2, 1, file);
    fwrite(&header, 4, 1, file);
    fwrite(machine, sizeof(machine), 1, file);
    fprintf(file, "/%0*d%c%c", DIRECTORY_BYTES - 1, 0, 0, 0);
    while (files--)
        fwrite(entry, sizeof(entry), 1, file);
    fputc(0, file);
    fwrite(start, sizeof(start), 1, file);
    fwrite(&address, sizeof(address), 1, file);
    fwrite(end, sizeof(end), 1, file);
    assert_int_equal(fclose(file), 0);
}

static unsigned line_of_main_with(size_t files)
{
    struct symbolizer *symbolizer = symbolizer_new(NULL);
    struct symbol_line lines[SYMBOL_MAX_INLINED];
    uint64_t address = address_of("program", "main");

    write_line_table(files, address);
    shell("cd $T && objcopy --update-section .debug_line=lines program");

    struct object *object = must_open("program");
    assert_int_equal(symbolizer_lookup(symbolizer, object, address, lines), 1);
    assert_string_equal(lines[0].function, "main");
    symbolizer_free(symbolizer);
    object_release(object);
    return lines[0].line;
}

static void many_files_in_a_long_directory_cost_the_lines_and_not_the_names(void **state)
{
    (void)state;
    shell(BUILD);
    assert_int_equal(line_of_main_with(10), 1);
    assert_int_equal(line_of_main_with(20000), 0);
}

static bool rewrites_header;
static size_t sections_allocated;

/* Stands between memtrace and libelf, to rewrite the file at the worst moment. */
Elf *elf_begin(int fildes, Elf_Cmd cmd, Elf *ref)
{
    __typeof__(elf_begin) *real = (__typeof__(real))dlsym(RTLD_NEXT, "elf_begin");

    if (rewrites_header) {
        FILE *file = open_file("program", "r+e");
        Elf64_Ehdr header;

        assert_int_equal(fread(&header, sizeof(header), 1, file), 1);
        header.e_shnum = 0;
        rewind(file);
        fwrite(&header, sizeof(header), 1, file);
        fseek(file, (long)header.e_shoff, SEEK_SET);
        fwrite(&(Elf64_Shdr){.sh_size = CLAIMED_SECTIONS}, sizeof(Elf64_Shdr), 1, file);
        assert_int_equal(fclose(file), 0);
    }

    Elf *elf = real(fildes, cmd, ref);
    elf_getshdrnum(elf, &sections_allocated);
    return elf;
}

static void a_header_rewritten_after_its_check_is_not_seen(void **state)
{
    (void)state;
    shell(BUILD " && truncate -s 16M program");

    struct object *object = must_open("program");
    size_t honest = sections_allocated;
    assert_in_range(honest, 1, OBJECT_MAX_SECTIONS);
    rewrites_header = true;
    elf_end(object_elf(object));
    rewrites_header = false;
    assert_int_equal(sections_allocated, honest);
    object_release(object);
}

static void the_last_line_that_covers_an_address_names_it(void **state)
{
    enum {
        LINES = 600,
        SPACE = 1 << 20
    };
    uint64_t seed = 7, starts[LINES], sizes[LINES];
    int fd = memfd_create("map", MFD_CLOEXEC);
    struct perf_map *map = perf_map_from(fd);

    (void)state;
    for (int count = 0; count < LINES; count++) {
        starts[count] = random_next(&seed) % SPACE;
        sizes[count] = 1 + random_next(&seed) % (1U << count % 18);
        dprintf(fd, "%" PRIx64 " 0x%" PRIx64 " ", starts[count], sizes[count]);
        perf_map_update(map);
        assert_int_equal(perf_map_count(map), count);
        dprintf(fd, "%d\n", count);
        perf_map_update(map);
        for (int probe = 0; probe < 40; probe++) {
            uint64_t near = random_next(&seed) % (count + 1);
            uint64_t address = starts[near] + (probe & 2 ? sizes[near] : 0) - (probe & 1);
            const char *name = perf_map_name_at(map, address);
            int expected = count;

            while (expected >= 0 && address - starts[expected] >= sizes[expected])
                expected--;
            assert_int_equal(name ? strtol(name, NULL, 10) : -1, expected);
        }
    }
    perf_map_release(map);
}

static void a_map_with_too_many_lines_forgets_the_earliest(void **state)
{
    (void)state;
    shell("(echo 1 1 first; yes 2 1 x | head -n 1048576; echo 3 1 last) > $T/map");

    char *path = scratch_path("map");
    struct perf_map *map = perf_map_from(open(path, O_RDONLY | O_CLOEXEC));
    perf_map_update(map);
    assert_null(perf_map_name_at(map, 1));
    assert_string_equal(perf_map_name_at(map, 3), "last");
    perf_map_release(map);
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_files_in_a_long_directory_cost_the_lines_and_not_the_names),
        cmocka_unit_test(a_header_rewritten_after_its_check_is_not_seen),
        cmocka_unit_test(the_last_line_that_covers_an_address_names_it),
        cmocka_unit_test(a_map_with_too_many_lines_forgets_the_earliest),
    };

    return cmocka_run_group_tests(tests, scratch_open, scratch_close);
}
