/* A scratch directory, known to the shell as $T, for tests that build the files that they read. */
#pragma once

#include "binary/elf/object.h"
#include "tests/support/arch/system.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define SAMPLES "tests/samples/"

/* NOLINTBEGIN(cert-env33-c): the commands are the tests' own */
static inline int scratch_open(void **state)
{
    char path[] = "/tmp/memtrace-test-XXXXXX";

    (void)state;
    return !mkdtemp(path) || setenv("T", path, 1);
}

static inline int scratch_close(void **state)
{
    (void)state;
    return system("rm -rf \"$T\"");
}

static inline void shell(const char *command)
{
    if (system(command))
        fail_msg("failed: %s", command);
}

static inline FILE *shell_output(const char *command)
{
    FILE *output = popen(command, "r");

    assert_non_null(output);
    return output;
}
/* NOLINTEND(cert-env33-c) */

/* Writes a file, and makes its directories. */
static inline void scratch_put(const char *path, const char *text)
{
    char *command =
        text_format("mkdir -p \"$(dirname '%s')\" && printf %%s '%s' > '%s'", path, text, path);

    shell(command);
    free(command);
}

static inline int scratch_enter(void **state)
{
    unsetenv("SUDO_UID");
    if (scratch_open(state))
        return -1;

    const char *directory = getenv("T");
    return directory ? chdir(directory) : -1;
}

/* A test that runs in a scratch directory of its own. */
#define SCRATCH_TEST(name) cmocka_unit_test_setup_teardown(name, scratch_enter, scratch_close)

static inline void assert_holds(const char *path, const char *expected)
{
    char text[1024] = {0};
    FILE *file = fopen(path, "r");

    assert_non_null(file);
    assert_true(fread(text, 1, sizeof(text) - 1, file) > 0);
    fclose(file);
    assert_string_equal(text, expected);
}

/* A relative name is in the scratch directory. The caller frees the path. */
static inline char *scratch_path(const char *name)
{
    return name[0] == '/' ? text_copy(name) : text_format("%s/%s", getenv("T"), name);
}

static inline int try_open(const char *name, struct object **object)
{
    char *path = scratch_path(name);
    int result = object_open(path, path, -1, object);

    free(path);
    return result;
}

static inline struct object *must_open(const char *name)
{
    struct object *object = NULL;

    assert_int_equal(try_open(name, &object), 0);
    return object;
}

/* The hexadecimal number that a command prints first. */
static inline uint64_t shell_number(const char *command)
{
    FILE *output = shell_output(command);
    char line[256];

    if (!fgets(line, sizeof(line), output))
        fail_msg("no output: %s", command);
    pclose(output);
    return strtoull(line, NULL, 16);
}

static inline uint64_t address_of(const char *name, const char *symbol)
{
    char *command = text_format("cd $T && nm %s | grep ' %s$'", name, symbol);
    uint64_t address = shell_number(command);

    free(command);
    return address;
}
