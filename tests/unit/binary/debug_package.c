/* From a file to the Debian package of its debug symbols. */
#include "binary/symbol/debug_package.h"
#include "tests/support/scratch.h"

#define LIBC LIBRARIES "libc.so.6"

static void assert_package(const char *list, const char *lines, const char *id,
                           const char *expected)
{
    scratch_put(list, lines);

    char *package = debug_package_of(".", LIBC, id);
    assert_string_equal(package ?: "-", expected);
    free(package);
    assert_int_equal(unlink(list), 0);
}

static void the_owner_of_a_file_gives_the_name_of_its_debug_package(void **state)
{
    struct object *libc = must_open(LIBC);
    const char *id = object_build_id(libc);

    (void)state;
    assert_package("redis-tools.list", "/usr\n" LIBC "\n", id, "redis-tools-dbgsym");
    assert_package("libc6:amd64.list", &LIBC[strlen("/usr")], id, "libc6-dbg");
    assert_package("python3.11-minimal.list", LIBC, id, "python3.11-dbg");
    assert_package("libpython3.11:amd64.list", LIBC, id, "python3.11-dbg");
    assert_package("python3-yaml.list", LIBC, id, "python3-yaml-dbgsym");
    assert_package("other.list", LIBC ".1\n", id, "-");
    object_release(libc);
}

static void a_containers_file_is_not_taken_for_ours_at_the_same_path(void **state)
{
    (void)state;
    assert_package("libc6.list", LIBC, "0123456789abcdef", "-");
    assert_package("libc6.list", LIBC, "", "-");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_owner_of_a_file_gives_the_name_of_its_debug_package),
        SCRATCH_TEST(a_containers_file_is_not_taken_for_ours_at_the_same_path),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
