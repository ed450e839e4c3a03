/* Reads what programs have written: files, plain text and JSON. */
#include "tests/support/harness.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

const char *file_path(struct test *test, const char *name)
{
    return test_format(test, "%s/%s", test->directory, name);
}

/* The text up to the first NUL, or NULL when the file cannot be opened. */
char *file_read_if_any(const char *path)
{
    FILE *file = fopen(path, "re");
    char *text = NULL;
    size_t capacity = 0;

    if (!file)
        return NULL;
    if (getdelim(&text, &capacity, '\0', file) < 0) {
        free(text);
        text = text_copy("");
    }
    fclose(file);
    return text;
}

char *file_read(struct test *test, const char *path)
{
    char *text = file_read_if_any(path);

    if (!text)
        test_fail("cannot read %s: %s", path, strerror(errno));
    return test_own(test, text);
}

void file_write(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");

    if (!file || fputs(text, file) < 0 || fclose(file))
        test_fail("cannot write %s: %s", path, strerror(errno));
}

size_t file_occurrences(const char *path, const char *needle)
{
    char *text = file_read_if_any(path);
    size_t count = text ? text_occurrences(text, needle) : 0;

    free(text);
    return count;
}

/* AddressSanitizer checks all that a search is given, however soon it succeeds. So each gets a
 * piece. */
#define PIECE_BYTES 4096

size_t text_occurrences(const char *text, const char *needle)
{
    size_t count = 0, length = strlen(needle);

    for (const char *end = text + strlen(text); text < end;) {
        size_t piece = MIN((size_t)(end - text), PIECE_BYTES);
        const char *found =
            memmem(text, MIN((size_t)(end - text), piece + length - 1), needle, length);

        count += found != NULL;
        text = found ? found + 1 : text + piece;
    }
    return count;
}

bool text_matches(const char *text, const char *pattern)
{
    const char *after_star = NULL, *retry = NULL;

    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (*pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

static const char *find(const char *text, const char *needle)
{
    const char *found = strstr(text, needle);

    if (!found)
        test_fail("no \"%s\" in:\n%.6000s", needle, text);
    return found;
}

int64_t text_number(const char *text, const char *label)
{
    const char *digit = find(text, label) + strlen(label);
    int64_t number = 0;

    digit += strspn(digit, " \t");
    if (!isdigit((unsigned char)*digit))
        test_fail("no number after \"%s\" in:\n%.6000s", label, text);
    for (; isdigit((unsigned char)*digit); digit += digit[1] == ',' ? 2 : 1)
        number = number * 10 + (*digit - '0');
    return number;
}

void assert_contains(const char *text, const char *needle)
{
    find(text, needle);
}

json_t *document_parse(struct test *test, const char *text)
{
    json_error_t error;
    json_t *document = json_loads(text, JSON_REJECT_DUPLICATES, &error);

    if (!document)
        test_fail("not JSON: %s:\n%.2000s", error.text, text);
    *array_add(&test->documents) = document;
    return document;
}

json_t *document_lines(struct test *test, const char *path)
{
    json_t *lines = document_parse(test, "[]");
    char *rest = file_read(test, path);

    while (rest && *rest)
        json_array_append(lines, document_parse(test, strsep(&rest, "\n")));
    return lines;
}

int64_t document_number(const json_t *document, const char *path)
{
    for (const char *key = path; *key; key += *key == '.') {
        size_t length = strcspn(key, ".");
        document = json_object_getn(document, key, length);
        key += length;
    }
    if (!json_is_integer(document))
        test_fail("the JSON has no integer at %s", path);
    return json_integer_value(document);
}
