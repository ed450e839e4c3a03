/* Reads the figures of the recordings in SAMPLE_FOLDER, which the test defines first. They trace
 * tests/samples/version-1/example.c, whose sizes are here too. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <jansson.h>

#define MAIN "_start;__libc_start_main;__libc_start_call_main;main;"
#define SLOWLY MAIN "serve_slowly;"

/* A chunk of glibc is a multiple of 16 bytes, of which its header takes 8. */
#define ACTUAL(size) ((((size) + 8 + 15) & ~15) - 8)

/* The sizes that example.c asks for. */
enum {
    CONFIG = 1000,
    INDEX = 50000,
    PARSED = 100,
    BUFFER = 2000,
    LEAKED = 500,
    QUEUED = 300
};
enum {
    CONFIG_ACTUAL = ACTUAL(CONFIG),
    INDEX_ACTUAL = ACTUAL(INDEX),
    PARSED_ACTUAL = ACTUAL(PARSED),
    BUFFER_ACTUAL = ACTUAL(BUFFER),
    LEAKED_ACTUAL = ACTUAL(LEAKED),
    QUEUED_ACTUAL = ACTUAL(QUEUED),
    /* Every request allocates these three. A put also leaks. */
    REQUEST = PARSED + BUFFER + QUEUED,
    REQUEST_ACTUAL = PARSED_ACTUAL + BUFFER_ACTUAL + QUEUED_ACTUAL,
};

#define LIVE_AFTER_PUTS(puts) (10 * CONFIG_ACTUAL + (puts)*LEAKED_ACTUAL + QUEUED_ACTUAL)

static char output[1 << 20];
static json_t *document;

/* Runs memtrace on a recording, and gives its wait status. Standard error is in `output` too. */
static int run(const char *subcommand, const char *recording, const char *options)
{
    char command[512];

    snprintf(command, sizeof(command), "%s %s %s/%s %s 2>&1", TEST_MEMTRACE, subcommand,
             SAMPLE_FOLDER, recording, options);
    /* NOLINTNEXTLINE(cert-env33-c): the command is the test's own */
    FILE *stream = popen(command, "r");
    assert_non_null(stream);
    output[fread(output, 1, sizeof(output) - 1, stream)] = 0;
    return pclose(stream);
}

static void assert_says(const char *expected)
{
    if (!strstr(output, expected))
        fail_msg("no \"%s\" in:\n%s", expected, output);
}

static void report(const char *recording, const char *options)
{
    int status = run("report --json -T 0", recording, options);

    json_decref(document);
    document = json_loads(output, 0, NULL);
    if (status || !document)
        fail_msg("report %s %s: %s", recording, options, output);
}

static void export(const char *recording, const char *options)
{
    if (run("export -o -", recording, options))
        fail_msg("export %s %s: %s", recording, options, output);
}

/* A path is keys and indexes, joined by dots. */
static const json_t *at(const json_t *value, const char *path)
{
    while (*path) {
        size_t length = strcspn(path, ".");

        value = json_is_array(value) ? json_array_get(value, strtoul(path, NULL, 10))
                                     : json_object_getn(value, path, length);
        path += length + (path[length] == '.');
    }
    return value;
}

/* `number` also stands for the length of an array or an object, and `text` for any other value. */
struct field {
    const char *path;
    double number;
    const char *text;
};

static void assert_field(const char *within, const struct field *field)
{
    const json_t *value = at(at(document, within), field->path);
    const char *text = json_is_true(value)    ? "true"
                       : json_is_false(value) ? "false"
                       : json_is_null(value)  ? "null"
                       : value                ? json_string_value(value)
                                              : "missing";
    double number =
        json_number_value(value) + (double)(json_array_size(value) + json_object_size(value));

    if (field->text && (!text || strcmp(text, field->text)))
        fail_msg("%s.%s is %s, not %s", within, field->path, text ?: "no text", field->text);
    if (!field->text && text)
        fail_msg("%s.%s is %s, not %.15g", within, field->path, text, field->number);
    if (!field->text && number != field->number)
        fail_msg("%s.%s is %.15g, not %.15g", within, field->path, number, field->number);
}

static void assert_fields(const char *within, const struct field *fields)
{
    for (; fields->path; fields++)
        assert_field(within, fields);
}

// clang-format off
#define EXPECT(within, ...) assert_fields(within, (const struct field[]){__VA_ARGS__, {0}})
#define IS(path, number) {path, number, NULL}
#define READS(path, text) {path, 0, text}
// clang-format on

/* The folded stacks must be these and no others. Each lies under `serve_slowly`. */
static void assert_stacks(const char *recording, const char *options, const struct field *stacks)
{
    char arguments[128], expected[2048] = "";

    for (size_t used = 0; stacks->path; stacks++)
        used += snprintf(expected + used, sizeof(expected) - used, SLOWLY "%s %.0f\n", stacks->path,
                         stacks->number);
    snprintf(arguments, sizeof(arguments), "--format folded %s", options);
    export(recording, arguments);
    assert_string_equal(output, expected);
}

#define EXPECT_STACKS(recording, options, ...) \
    assert_stacks(recording, options, (const struct field[]){__VA_ARGS__, {0}})
