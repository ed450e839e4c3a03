/* Reads folded stacks, and compares them with what a target says that it did. */
#include "tests/support/harness.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LINES_SHOWN 40

struct folded *folded_parse(struct test *test, char *text)
{
    struct folded *folded = test_own(test, memory_new(1, sizeof(*folded)));
    size_t length = strlen(text);

    if (length && text[length - 1] != '\n')
        test_fail("the last folded line is not finished");
    while (*text) {
        /* The sanitizers' strchr would measure all the remaining text each time. */
        char *end = rawmemchr(text, '\n'), *parsed = NULL;
        *end = '\0';
        char *space = strrchr(text, ' ');
        int64_t value = space ? strtoll(space + 1, &parsed, 10) : -1;
        if (value < 0 || parsed != end || space + 1 == end)
            test_fail("not a folded line: %s", text);
        *space = '\0';
        *array_add(&folded->lines) = (struct folded_line){text, value};
        text = end + 1;
    }
    test_own(test, folded->lines.items);
    return folded;
}

struct folded *folded_export(const struct trace *trace, const char *const *selection)
{
    struct test *test = trace->test;
    const char *const *export =
        WORDS(TEST_MEMTRACE, "export", trace->recording, "--format", "folded", "-o", "-");

    return folded_parse(test, command_output(test, test_join(test, export, selection)));
}

struct folded *folded_view(const struct trace *trace, const char *view, const char *weight)
{
    return folded_export(trace, WORDS("--view", view, "--weight", weight));
}

static void show(const struct folded *folded)
{
    for (size_t i = 0; i < folded->lines.count && i < LINES_SHOWN; i++) {
        const struct folded_line *line = &folded->lines.items[i];
        fprintf(stderr, "    %.600s %" PRId64 "\n", line->stack, line->value);
    }
}

int64_t folded_sum(const struct folded *folded, const char *pattern)
{
    int64_t sum = 0;

    array_each (line, &folded->lines)
        if (text_matches(line->stack, pattern))
            sum += line->value;
    return sum;
}

const char *folded_stack(const struct folded *folded, const char *pattern)
{
    const char *stack = NULL;
    size_t count = 0;

    array_each (line, &folded->lines) {
        if (text_matches(line->stack, pattern)) {
            stack = line->stack;
            count++;
        }
    }
    if (count != 1) {
        show(folded);
        test_fail("%zu stacks match %s, not one", count, pattern);
    }
    return stack;
}

void assert_sum(const struct folded *folded, const char *pattern, int64_t expected)
{
    int64_t sum = folded_sum(folded, pattern);

    if (sum != expected) {
        show(folded);
        test_fail("%s adds up to %" PRId64 ", not %" PRId64, pattern, sum, expected);
    }
}

/* ---- The ledger of tests/targets/target.h ---- */

struct entry {
    char site[64];
    int64_t value;
};

/* Finds the next line for the view and weight, and moves `text` past its start. */
static bool next_entry(const char **text, const char *view, const char *weight, struct entry *entry)
{
    char its_view[16], its_weight[16], value[24];

    while ((*text = strstr(*text, "ledger "))) {
        *text += strlen("ledger ");
        if (sscanf(*text, "%63s %15s %15s %23s", entry->site, its_view, its_weight, value) != 4)
            test_fail("not a ledger line: %.100s", *text);
        entry->value = strtoll(value, NULL, 10);
        if (!strcmp(view, its_view) && !strcmp(weight, its_weight))
            return true;
    }
    return false;
}

int64_t ledger_total(const struct trace *trace, const char *view, const char *weight)
{
    struct entry entry;
    int64_t total = 0;

    for (const char *text = trace->output; next_entry(&text, view, weight, &entry);)
        total += entry.value;
    return total;
}

static int64_t whole_stacks_of(const struct folded *folded, const char *site)
{
    size_t length = strlen(site);
    int64_t sum = 0;

    array_each (line, &folded->lines) {
        const char *leaf = strrchr(line->stack, ';');
        if (leaf && !text_matches(line->stack, "[truncated]*") &&
            !strncmp(leaf + 1, site, length) && (!leaf[1 + length] || leaf[1 + length] == '('))
            sum += line->value;
    }
    return sum;
}

static void assert_ledger_page(const struct trace *trace, const char *view, const char *weight)
{
    const struct folded *folded = folded_view(trace, view, weight);
    struct entry entry;
    size_t wrong = 0;

    for (const char *text = trace->output; next_entry(&text, view, weight, &entry);) {
        int64_t sum = whole_stacks_of(folded, entry.site);
        if (sum == entry.value)
            continue;
        fprintf(stderr, "%s: the target has %" PRId64 ", memtrace %" PRId64 "\n", entry.site,
                entry.value, sum);
        wrong++;
    }
    if (wrong) {
        show(folded);
        test_fail("%zu functions differ in view %s, by %s", wrong, view, weight);
    }
}

void assert_ledger(const struct trace *trace)
{
    static const char *const weights[] = {"count", "requested", "actual"};

    assert_true(ledger_total(trace, "alloc", "count") > 0);
    for (size_t i = 0; i < COUNT_OF(weights); i++) {
        assert_ledger_page(trace, "alloc", weights[i]);
        assert_ledger_page(trace, "live", weights[i]);
    }
}
