#include "binary/symbol/symbolizer.h"
#include "binary/symbol/name.h"
#include "tests/support/scratch.h"

#include <fcntl.h>
#include <unistd.h>

#define ORDER "_ZN4shop5orderEiPKc"
#define BUILD(compiler) compiler " -O2 -g -o $T/program " SAMPLES "inlined.cc"
#define SPLIT                                                        \
    " && cd $T && objcopy --only-keep-debug program program.dbg && " \
    "objcopy -S --add-gnu-debuglink=program.dbg program stripped"

static void check_line(FILE *expected, const struct symbol_line *line)
{
    char function[512], place[512];
    char *actual = text_format("%s:%u:", line->file, line->line);

    assert_non_null(fgets(function, sizeof(function), expected));
    assert_non_null(fgets(place, sizeof(place), expected));
    function[strcspn(function, "\n")] = '\0';
    assert_string_equal(line->function, function);
    place[strnlen(actual, sizeof(place) - 1)] = '\0';
    assert_string_equal(actual, place);
    free(actual);
}

/* Compares each byte of shop::order with what llvm-symbolizer says of it in `reference`. */
static void compare_with_llvm(struct object *object, const char *reference)
{
    uint64_t start = address_of(reference, ORDER);
    char *command = text_format("nm -S $T/%s | awk '$4 == \"" ORDER "\" {print $2}'", reference);
    uint64_t end = start + shell_number(command);
    struct symbolizer *symbolizer = symbolizer_new(NULL);
    struct symbol_line lines[SYMBOL_MAX_INLINED];
    size_t deepest = 0;
    FILE *expected;

    free(command);
    command = text_format("seq %lu %lu | llvm-symbolizer -e $T/%s", start, end - 1, reference);
    expected = shell_output(command);
    for (uint64_t address = start; address < end; address++) {
        size_t count = symbolizer_lookup(symbolizer, object, address, lines);

        for (size_t i = 0; i < count; i++)
            check_line(expected, &lines[i]);
        assert_int_equal(fgetc(expected), '\n');
        deepest = count > deepest ? count : deepest;
        /* The second half is named without the sections. */
        if (address == (start + end) / 2)
            symbolizer_shrink(symbolizer, UINT64_MAX);
    }
    assert_int_equal(deepest, 3);
    assert_int_equal(pclose(expected), 0);
    symbolizer_free(symbolizer);
    object_release(object);
    free(command);
}

/* Releases the object. NULL expects no name. */
static void check_name(struct object *object, uint64_t address, const char *name)
{
    struct symbolizer *symbolizer = symbolizer_new(NULL);
    struct symbol_line lines[SYMBOL_MAX_INLINED];
    size_t count = symbolizer_lookup(symbolizer, object, address, lines);

    assert_int_equal(count > 0, name != NULL);
    if (count)
        assert_string_equal(lines[count - 1].function, name);
    symbolizer_free(symbolizer);
    object_release(object);
}

static void lines_and_inlined_calls_agree_with_llvm(void **state)
{
    static const char *const builds[] = {
        BUILD("g++"),
        BUILD("g++ -gdwarf-4 -gz -no-pie"),
        BUILD("clang++"),
        BUILD("clang++ -gdwarf-4 -ffunction-sections -Wl,--gc-sections"),
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        shell(builds[i]);
        compare_with_llvm(must_open("program"), "program");
    }
}

static void a_debuglink_counts_only_while_its_checksum_holds(void **state)
{
    (void)state;
    shell(BUILD("g++ -Wl,--build-id=none") SPLIT);
    compare_with_llvm(must_open("stripped"), "program");
    shell("echo >> $T/program.dbg");
    check_name(must_open("stripped"), address_of("program", ORDER), NULL);
}

static struct object *open_in_root(void)
{
    char *root = scratch_path("root"), *path = scratch_path("stripped");
    int root_fd = open(root, O_PATH | O_CLOEXEC);
    struct object *object;

    assert_int_equal(object_open(path, "/bin/stripped", root_fd, &object), 0);
    close(root_fd);
    free(root);
    free(path);
    return object;
}

static void debug_files_are_found_inside_the_targets_root_alone(void **state)
{
#define BY_ID "root/usr/lib/debug/.build-id/01"
    (void)state;
    shell(BUILD("g++ -Wl,--build-id=0x0123456789abcdef") SPLIT
          " && mkdir -p " BY_ID " && ln -s $T/program.dbg " BY_ID "/23456789abcdef.debug");
    check_name(open_in_root(), address_of("program", ORDER), NULL);
    shell("cd $T && mkdir -p root/$T && cp program.dbg root/$T");
    compare_with_llvm(open_in_root(), "program");
    shell("g++ -O2 -g -o $T/root/$T/program.dbg " SAMPLES "inlined.cc");
    check_name(open_in_root(), address_of("program", ORDER), NULL);
}

static void a_dwz_file_is_read_but_a_fifo_in_its_place_is_not(void **state)
{
    (void)state;
    shell(BUILD("g++") " && cd $T && cp program one && cp program two && dwz -m $T/common one two");
    compare_with_llvm(must_open("one"), "program");
    shell("rm $T/common && mkfifo $T/common");
    check_name(must_open("one"), address_of("program", ORDER), "shop::order(int, char const*)");
}

static void a_fifo_in_place_of_split_dwarf_is_not_opened(void **state)
{
    (void)state;
    shell(BUILD("g++ -gsplit-dwarf") " && for f in $T/*.dwo; do rm $f && mkfifo $f; done");
    check_name(must_open("program"), address_of("program", ORDER), "shop::order(int, char const*)");
}

static void an_address_between_symbols_has_no_name(void **state)
{
    (void)state;
    shell("printf '%s\\n' .text '.type sized, @function' sized: '.skip 4' '.size sized, 4' "
          "gap: '.skip 100' '.type sizeless, @function' sizeless: .cfi_startproc '.skip 4' "
          ".cfi_endproc '.skip 4' | cc -shared -nostdlib -x assembler -o $T/frames -");
    check_name(must_open("frames"), address_of("frames", "gap") - 1, "sized");
    check_name(must_open("frames"), address_of("frames", "gap"), NULL);
    check_name(must_open("frames"), address_of("frames", "sizeless") + 3, "sizeless");
    check_name(must_open("frames"), address_of("frames", "sizeless") + 4, NULL);
}

static void stubs_are_named_as_objdump_names_them(void **state)
{
    static const char *const builds[] = {BUILD("g++"), BUILD("g++ -Wl,-z,ibtplt,-z,now")};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        shell(builds[i]);
        check_name(must_open("program"),
                   shell_number("objdump -d $T/program | grep '<calloc@plt>:'") + 5, "calloc@plt");
    }
}

static void aliases_give_way_to_the_public_name(void **state)
{
    static const char *const names[] = {"malloc", "calloc", "free", "strdup", "__libc_start_main"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *command = text_format("nm -D " LIBRARIES "libc.so.6 | grep ' %s@@'", names[i]);

        check_name(must_open(LIBRARIES "libc.so.6"), shell_number(command), names[i]);
        free(command);
    }
}

static void names_read_as_they_were_written(void **state)
{
    static const char *const cases[][2] = {
        {"_Znwm@@GLIBCXX_3.4", "operator new(unsigned long)"},
        {ORDER ".isra.0.cold", "shop::order(int, char const*)"},
        {"grow.part.0.constprop.12", "grow"},
        {"__GI__IO_puts", "_IO_puts"},
        {"main.init.0", "main.init.0"},
        {"main.part", "main.part"},
        {"_ZN4shop5order17h0123456789abcdefE.llvm.42", "shop::order"},
        {"_RNvNtCs1234_4shop5stock5order", "shop::stock::order"},
        {"_RNvCs1FG2345_4shop5order", "shop::order"},
        {"_RNvC1a1fIC1bFGzzzzzzzzzz_EuE", "_RNvC1a1fIC1bFGzzzzzzzzzz_EuE"},
        {"_Znonsense", "_Znonsense"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *name = name_readable(cases[i][0]);

        assert_string_equal(name, cases[i][1]);
        free(name);
    }
}

static void a_name_that_doubles_thirty_times_is_cut(void **state)
{
    char mangled[512] = "_Z1f1AIiiE", *name;

    (void)state;
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRST"; *digit; digit++)
        snprintf(mangled + strlen(mangled), 16, "S_IS%c_S%c_E", *digit, *digit);
    name = name_readable(mangled);
    assert_int_equal(strlen(name), NAME_MAX_BYTES);
    assert_string_equal(name + NAME_MAX_BYTES - 3, "...");
    free(name);
}

static void sections_are_dropped_and_only_a_new_unit_reads_them_again(void **state)
{
    (void)state;
    shell("cd $T && echo 'int other(void) { return 1; }' >other.c && "
          "echo 'int main(void) { return 0; }' >main.c && gcc -g -o program main.c other.c");

    struct object *object = must_open("program");
    uint64_t before = clock_now_ns();
    struct dwarf_index *dwarf = dwarf_index_open(object, object, NULL);
    struct symbol_line lines[SYMBOL_MAX_INLINED];
    static const char *const functions[] = {"main", "other"};

    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        uint64_t address = address_of("program", functions[i]);

        for (int is_dropped = 0; is_dropped < 2; is_dropped++) {
            assert_int_equal(dwarf_index_lookup(dwarf, address, lines), 1);
            assert_string_equal(lines[0].function, functions[i]);
            assert_int_equal(lines[0].line, 1);
            assert_false(dwarf_index_drop_sections(dwarf, before));
            assert_int_equal(dwarf_index_drop_sections(dwarf, UINT64_MAX), !is_dropped);
        }
    }
    dwarf_index_close(dwarf);
    object_release(object);
}

static void an_object_is_let_go_after_an_interval_without_questions(void **state)
{
    struct object *object = must_open("/proc/self/exe");
    struct symbolizer *symbolizer = symbolizer_new(NULL);
    struct symbol_line lines[SYMBOL_MAX_INLINED];
    int fd = object_fd(object);

    (void)state;
    symbolizer_lookup(symbolizer, object, 0, lines);
    object_release(object);
    symbolizer_trim(symbolizer);
    assert_true(fcntl(fd, F_GETFD) >= 0);
    symbolizer_trim(symbolizer);
    assert_true(fcntl(fd, F_GETFD) < 0);
    symbolizer_free(symbolizer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_and_inlined_calls_agree_with_llvm),
        cmocka_unit_test(sections_are_dropped_and_only_a_new_unit_reads_them_again),
        cmocka_unit_test(a_debuglink_counts_only_while_its_checksum_holds),
        cmocka_unit_test(debug_files_are_found_inside_the_targets_root_alone),
        cmocka_unit_test(a_dwz_file_is_read_but_a_fifo_in_its_place_is_not),
        cmocka_unit_test(a_fifo_in_place_of_split_dwarf_is_not_opened),
        cmocka_unit_test(an_address_between_symbols_has_no_name),
        cmocka_unit_test(stubs_are_named_as_objdump_names_them),
        cmocka_unit_test(aliases_give_way_to_the_public_name),
        cmocka_unit_test(names_read_as_they_were_written),
        cmocka_unit_test(a_name_that_doubles_thirty_times_is_cut),
        cmocka_unit_test(an_object_is_let_go_after_an_interval_without_questions),
    };

    return cmocka_run_group_tests(tests, scratch_open, scratch_close);
}
