/* The running kernel's verifier accepts every BPF program from each supported compiler, and a
 * refusal is explained. tests/targets/bpf/targets.mk builds the objects. */
#include "tests/support/harness.h"

#include "shared.h"
#include "trace/kernel/kernel.h"
#include "trace/kernel/load_error.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <unistd.h>

#define REFUSED "tests/targets/bpf/refused.bpf.c"

static struct bpf_object *open_object(struct test *test, int clang, const char *source)
{
    const char *folder = test_format(test, TEST_TARGETS "/clang-%d", clang);

    if (access(test_format(test, "%s/missing", folder), F_OK) == 0)
        test_skip(test_format(test, "clang %d is not installed; tools/check gets it", clang));
    load_error_reset();

    const char *path = test_format(test, "%s/%.*so", folder, (int)strlen(source) - 1, source);
    struct bpf_object *object = bpf_object__open(path);
    struct bpf_map *map;
    if (!object)
        test_fail("cannot open %s: %s", path, strerror(errno));
    /* The loader sets the real sizes, which mean nothing to the verifier. */
    bpf_object__for_each_map(map, object)
    {
        if (bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF)
            bpf_map__set_max_entries(map, (uint32_t)getpagesize());
        else if (bpf_map__type(map) == BPF_MAP_TYPE_HASH)
            bpf_map__set_max_entries(map, 1);
    }
    return object;
}

/* The verifier skips the branches that read-only settings rule out. If the programs could write
 * them, it must follow every branch, which covers every combination of settings at once. */
static void hide_settings(struct bpf_object *object)
{
    struct bpf_map *map = bpf_object__find_map_by_name(object, ".rodata");

    /* Not only BPF_F_RDONLY_PROG goes: libbpf 1.5 would try to map the frozen data for writing. */
    if (map)
        assert_int_equal(bpf_map__set_map_flags(map, 0), 0);
}

/* Switches on all programs but those of a kind that this kernel forbids, and lists those. */
static const char *choose_programs(struct test *test, struct bpf_object *object)
{
    const char *left_out = "";
    struct bpf_program *program;
    struct features features;
    struct error error;

    assert_int_equal(features_probe(&features, &error), 0);
    bpf_object__for_each_program(program, object)
    {
        bool lacks = bpf_program__expected_attach_type(program) == BPF_TRACE_FENTRY &&
                     !features.has[FEATURE_FENTRY];

        bpf_program__set_autoload(program, !lacks);
        if (lacks)
            left_out = test_format(test, "%s %s", left_out, bpf_program__name(program));
    }
    return left_out;
}

static void assert_loads(struct bpf_object *object)
{
    struct error error;
    int result = bpf_object__load(object);

    bpf_object__close(object);
    if (result) {
        load_error_explain(result, &error);
        test_fail("%s", error.cause);
    }
}

static void load_every_object(struct test *test, int clang)
{
    const char *left_out = "";
    glob_t found;

    assert_int_equal(glob("bpf/*.bpf.c", 0, NULL, &found), 0);
    size_t count = found.gl_pathc;
    const char **names = test_own(test, memory_new(count, sizeof(*names)));
    for (size_t i = 0; i < count; i++)
        names[i] = test_format(test, "%s", found.gl_pathv[i]);
    globfree(&found);

    for (size_t i = 0; i < count; i++) {
        struct bpf_object *object = open_object(test, clang, names[i]);

        hide_settings(object);
        left_out = test_format(test, "%s%s", left_out, choose_programs(test, object));
        assert_loads(object);
    }
    /* The guests' kernels allow them all. */
    if (left_out[0] && getenv("MEMTRACE_TEST_GUEST"))
        test_fail("not loaded:%s", left_out);
    if (left_out[0])
        test_skip(test_format(
            test,
            "the rest load, but this kernel forbids fentry programs, so only the guests load:%s",
            left_out));
}

static void every_program_loads_from_clang_14(struct test *test)
{
    load_every_object(test, 14);
}

static void every_program_loads_from_clang_19(struct test *test)
{
    load_every_object(test, 19);
}

static struct settings *settings_of(struct bpf_object *object)
{
    struct bpf_map *map = bpf_object__find_map_by_name(object, ".rodata");
    const struct btf *btf = bpf_object__btf(object);
    const struct btf_type *section = btf__type_by_id(btf, bpf_map__btf_value_type_id(map));
    size_t size;

    for (int i = 0; i < btf_vlen(section); i++) {
        const struct btf_var_secinfo *variable = &btf_var_secinfos(section)[i];
        uint32_t name = btf__type_by_id(btf, variable->type)->name_off;

        if (strcmp(btf__name_by_offset(btf, name), "settings") == 0)
            return (void *)((char *)bpf_map__initial_value(map, &size) + variable->offset);
    }
    test_fail("the object has no settings");
}

/* Without scopes the loader shortens the blocks. That verifies only if the compiler has left every
 * access to a block's end behind the setting. */
static void load_with_short_blocks(struct test *test, int clang)
{
    struct bpf_object *object = open_object(test, clang, "bpf/memtrace.bpf.c");
    struct settings *settings = settings_of(object);

    memset(settings, 1, sizeof(*settings));
    settings->has_scopes = false;
    bpf_map__set_value_size(bpf_object__find_map_by_name(object, "blocks"), SHORT_BLOCK_BYTES);
    choose_programs(test, object);
    assert_loads(object);
}

static void short_blocks_load_from_clang_14(struct test *test)
{
    load_with_short_blocks(test, 14);
}

static void short_blocks_load_from_clang_19(struct test *test)
{
    load_with_short_blocks(test, 19);
}

/* Loads an object that must fail. Gives all that a user would see. */
static char *refusal_of(struct test *test, struct bpf_object *object)
{
    const char *path = file_path(test, "messages");
    int result = bpf_object__load(object);
    struct error error;

    bpf_object__close(object);
    assert_true(result < 0);

    int saved = dup(STDERR_FILENO), file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_true(saved >= 0 && file >= 0);
    dup2(file, STDERR_FILENO);
    int returned = load_error_explain(result, &error);
    error_print(&error);
    dup2(saved, STDERR_FILENO);
    close(saved);
    close(file);
    assert_int_equal(returned, result);
    return file_read(test, path);
}

static char *verifier_refusal(struct test *test)
{
    struct bpf_object *object = open_object(test, 19, REFUSED);

    hide_settings(object);
    return refusal_of(test, object);
}

static void a_fault_behind_a_setting_shows_only_when_settings_are_hidden(struct test *test)
{
    assert_loads(open_object(test, 19, REFUSED));
    assert_contains(verifier_refusal(test), "invalid mem access");
}

static void a_refusal_shows_the_last_lines_of_the_verifier(struct test *test)
{
    const char *said = verifier_refusal(test);

    if (!text_matches(said, "*memtrace: verifier: *call bpf_map_lookup_elem*\n"
                            "memtrace: verifier: R0 invalid mem access 'map_value_or_null'\n"
                            "memtrace: verifier: processed * insns*\n"
                            "memtrace: the kernel's verifier refused the BPF program "
                            "`reads_unchecked`: R0 invalid mem access 'map_value_or_null'\n"
                            "memtrace: report the lines above*\n"))
        test_fail("it said:\n%s", said);
    assert_int_equal(text_occurrences(said, "\n"), 10);
    assert_null(strstr(said, "or later"));
}

static void a_kernel_that_is_too_old_is_named(struct test *test)
{
    struct bpf_object *object = open_object(test, 19, REFUSED);

    hide_settings(object);
    /* With this personality, uname says 2.6. */
    int before = personality(UNAME26);
    const char *said = refusal_of(test, object);
    personality(before);
    assert_contains(said, "invalid mem access");
    assert_contains(said, "it needs Linux 6.1 or later; this is 2.6.");
}

static void a_refused_map_is_not_laid_on_an_earlier_program(struct test *test)
{
    verifier_refusal(test);

    struct bpf_object *object = open_object(test, 19, REFUSED);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "table"), UINT32_MAX);
    const char *said = refusal_of(test, object);
    assert_contains(said, "map 'table'");
    assert_contains(said, "lower --max-blocks");
    assert_null(strstr(said, "verifier"));
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST(every_program_loads_from_clang_14),
        TEST(every_program_loads_from_clang_19),
        TEST(short_blocks_load_from_clang_14),
        TEST(short_blocks_load_from_clang_19),
        TEST(a_fault_behind_a_setting_shows_only_when_settings_are_hidden),
        TEST(a_refusal_shows_the_last_lines_of_the_verifier),
        TEST(a_kernel_that_is_too_old_is_named),
        TEST(a_refused_map_is_not_laid_on_an_earlier_program),
    };

    return tests_run(rows, COUNT_OF(rows));
}
