/* Reads suppression files, and matches stacks against them. */
#include "analysis/suppress/suppressions.h"
#include "analysis/suppress/pattern.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_FILE (16U << 20)
#define MOST_WARNINGS 20
#define UTF8_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct suppressions {
    ARRAY(char *) patterns; /* made printable, as the names of a catalog are */
};

/* ---- Reading ---- */

/* NULL if it is not valid. */
static char *from_utf16(const void *bytes, size_t *size)
{
    size_t left = *size, room = 2 * left;
    char *text = memory_new(room + 1, 1), *to = text, *from = (char *)bytes;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool opened = (intptr_t)converter != -1;
    bool valid = opened && iconv(converter, &from, &left, &to, &room) != (size_t)-1;

    if (opened)
        iconv_close(converter);
    *size = (size_t)(to - text);
    if (valid)
        return text;
    free(text);
    return NULL;
}

/* NULL for what is no text. */
static char *decode(const void *bytes, size_t size)
{
    char *text;

    if (size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2))) {
        text = from_utf16(bytes, &size);
    } else {
        text = memory_new(size + 1, 1);
        if (size)
            memcpy(text, bytes, size);
    }
    if (text && strlen(text) == size)
        return text;
    free(text);
    return NULL;
}

/* Files that were joined can have a byte-order mark before any line. */
static size_t blank_length(const char *text)
{
    static const char *const blanks[] = {" ", "\t", "\v", "\f", "\x1a", NO_BREAK_SPACE, UTF8_MARK};

    for (size_t i = 0; i < COUNT_OF(blanks); i++)
        if (text_starts_with(text, blanks[i]))
            return strlen(blanks[i]);
    return 0;
}

/* Leaves one space between words and none around them, and cuts off a comment. A # inside a word
 * starts none, since names such as {lambda()#1} have one. */
static void tidy(char *line)
{
    char *to = line;
    bool after_blank = true;

    for (const char *from = line; *from && !(after_blank && *from == '#');) {
        size_t blank = blank_length(from);

        if (!blank && after_blank && to > line)
            *to++ = ' ';
        if (!blank)
            *to++ = *from;
        from += blank ? blank : 1;
        after_blank = blank;
    }
    *to = '\0';
}

/* Returns what is wrong with a tidy line, or NULL. */
static const char *add_line(struct suppressions *suppressions, const char *line)
{
    static const char type[] = "leak";
    const char *rest = line;

    if (!*line)
        return NULL;
    if (!strncasecmp(line, type, strlen(type)))
        rest += strlen(type) + strspn(line + strlen(type), " ");
    if (rest == line || *rest != ':')
        return "it is not leak:PATTERN";
    rest += 1 + strspn(rest + 1, " ");
    if (!*rest)
        return "its pattern is empty";
    *array_add(&suppressions->patterns) = text_printable(rest);
    return NULL;
}

static void add_lines(struct suppressions *suppressions, const char *name, char *text)
{
    size_t ignored = 0;

    for (size_t number = 1; *text; number++) {
        char *line = text, *end = line + strcspn(line, "\r\n");

        text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
        *end = '\0';
        tidy(line);

        const char *fault = add_line(suppressions, line);
        if (fault && ++ignored <= MOST_WARNINGS)
            log_line("%s: line %zu is ignored, as %s: %.80s", name, number, fault, line);
    }
    if (ignored > MOST_WARNINGS)
        log_line("%s: %zu more lines are ignored", name, ignored - MOST_WARNINGS);
}

static int refuse(const char *name, int code, const char *reason, struct error *error)
{
    error_set(error, code, "cannot read suppressions from %s: %s", name, reason);
    return error_remedy(error, code, "give --suppressions a text file of leak:PATTERN lines");
}

int suppressions_parse(const char *name, const void *bytes, size_t size, struct suppressions **out,
                       struct error *error)
{
    char *text = decode(bytes, size);

    if (!text)
        return refuse(name, -EINVAL, "it is not text", error);
    *out = memory_new(1, sizeof(**out));
    add_lines(*out, name, text);
    free(text);
    return 0;
}

int suppressions_load(const char *path, struct suppressions **out, struct error *error)
{
    FILE *file = fopen(path, "re");

    if (!file)
        return refuse(path, -errno, strerror(errno), error);

    char *bytes = memory_resize(NULL, LARGEST_FILE + 1, 1);
    size_t size = fread(bytes, 1, LARGEST_FILE + 1, file);
    int result;
    if (ferror(file))
        result = refuse(path, -EIO, strerror(errno), error);
    else if (size > LARGEST_FILE)
        result = refuse(path, -EFBIG, "it is larger than 16 MiB", error);
    else
        result = suppressions_parse(path, bytes, size, out, error);
    fclose(file);
    free(bytes);
    return result;
}

void suppressions_free(struct suppressions *suppressions)
{
    if (!suppressions)
        return;
    array_each (pattern, &suppressions->patterns)
        free(*pattern);
    array_free(&suppressions->patterns);
    free(suppressions);
}

/* ---- Matching ---- */

/* The high half of a key among the matches. */
enum subject {
    OF_NAME,
    OF_MODULE,
    OF_LOCATION
};

static uint64_t key_of(enum subject subject, uint32_t number)
{
    return (uint64_t)subject << 32 | number;
}

/* `text` may be NULL. */
static bool text_is_matched(struct suppressor *suppressor, uint64_t key, const char *text)
{
    const bool *known = table_find(&suppressor->matches, key);
    bool matched = false;

    if (known || !text)
        return known && *known;
    array_each (pattern, &suppressor->suppressions->patterns)
        matched = matched || pattern_matches(*pattern, text);
    *(bool *)table_put(&suppressor->matches, key) = matched;
    return matched;
}

static bool name_is_matched(struct suppressor *suppressor, uint32_t name)
{
    return text_is_matched(suppressor, key_of(OF_NAME, name),
                           catalog_name(suppressor->catalog, name));
}

/* A label in brackets, such as [array] or [unknown stack], is in memtrace's own words. A pattern
 * that is meant for a function must not match it by chance, and hide most of the heap. */
static bool label_is_matched(const struct suppressor *suppressor, const char *label)
{
    bool is_own = *label == '[' && !strstr(label, "+0x");

    array_each (pattern, &suppressor->suppressions->patterns) {
        const char *start = *pattern + strspn(*pattern, "^*");

        if ((!is_own || *start == '[' || !*start) && pattern_matches(*pattern, label))
            return true;
    }
    return false;
}

static bool location_is_matched(struct suppressor *suppressor, uint32_t number)
{
    const struct catalog *catalog = suppressor->catalog;
    const bool *known = table_find(&suppressor->matches, key_of(OF_LOCATION, number));

    if (known)
        return *known;

    const struct location *location = &catalog->locations.items[number - 1];
    const struct catalog_module *module = catalog_module(catalog, location->module);
    bool matched = text_is_matched(suppressor, key_of(OF_MODULE, location->module),
                                   module ? module->path : NULL);
    for (uint32_t i = 0; !matched && i < location->line_count; i++) {
        struct source_line line = catalog->lines.items[location->first_line + i];

        matched = location->kind == FRAME_LABEL
                      ? label_is_matched(suppressor, catalog_name(catalog, line.function))
                      : name_is_matched(suppressor, line.function) ||
                            name_is_matched(suppressor, line.file);
    }
    *(bool *)table_put(&suppressor->matches, key_of(OF_LOCATION, number)) = matched;
    return matched;
}

void suppressor_init(struct suppressor *suppressor, const struct suppressions *suppressions,
                     const struct catalog *catalog)
{
    *suppressor = (struct suppressor){suppressions, catalog, TABLE_OF(bool)};
}

bool suppressor_match(struct suppressor *suppressor, const struct stack *stack)
{
    for (uint32_t i = 0; suppressor->suppressions && i < stack->depth; i++)
        if (location_is_matched(suppressor, stack->locations[i]))
            return true;
    return false;
}

void suppressor_free(struct suppressor *suppressor)
{
    table_free(&suppressor->matches);
}
