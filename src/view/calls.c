#include "calls.h"

#include <stdlib.h>
#include <string.h>

#define INDENT "        "
#define WIDTH 100
#define OWN_LINES 4
#define NAME_COLUMN 36
#define LONGEST_NAME 200
#define LONGEST_CYCLE 16
#define FEWEST_REPEATS 4
#define BRIEF_CALLS 4
#define BRIEF_WIDTH 60

struct page {
    FILE *out;
    const struct catalog *catalog;
    size_t printed; /* calls */
    size_t column;
};

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

static char *name_of(const struct catalog *catalog, const struct call *call)
{
    const char *name = catalog_name(catalog, call->source.function);
    size_t length = strnlen(name, LONGEST_NAME);

    /* Never cut inside a UTF-8 character. */
    while ((name[length] & 0xc0) == 0x80)
        length--;
    return text_format("%.*s%s%s", (int)length, name, name[length] ? "..." : "",
                       call->inlined ? " [inlined]" : "");
}

/* File and line; failing that the module, unless the name already says it. */
static char *source_of(const struct catalog *catalog, const struct call *call)
{
    const char *file = catalog_name(catalog, call->source.file);
    const struct module *module = catalog_module_of(catalog, call);

    if (catalog_call_is_kernel(catalog, call))
        return text_copy("");
    if (file && call->source.line)
        return text_format("%s:%u", base_name(file), call->source.line);
    if (!file && module && catalog->locations.items[call->location - 1].named)
        file = module->path;
    return text_copy(file ? base_name(file) : "");
}

static void end_line(struct page *page)
{
    if (page->column)
        fputc('\n', page->out);
    page->column = 0;
}

static void flow(struct page *page, const char *text)
{
    if (page->column + 1 + strlen(text) > WIDTH)
        end_line(page);

    const char *gap = page->column ? " " : INDENT;
    fprintf(page->out, "%s%s", gap, text);
    page->column += strlen(gap) + strlen(text);
}

static void print_call(struct page *page, const struct call *call)
{
    char *name = name_of(page->catalog, call);
    char *source = source_of(page->catalog, call);

    if (page->printed++ >= OWN_LINES) {
        char *text = *source ? text_format("< %s (%s)", name, source) : text_format("< %s", name);

        flow(page, text);
        free(text);
    } else {
        end_line(page);
        fprintf(page->out, INDENT "%-*s%s%s\n", *source ? NAME_COLUMN : 0, name,
                *source ? "  " : "", source);
    }
    free(source);
    free(name);
}

/* How often the first `period` calls come in a row. */
static size_t repeats_of(const struct call *calls, size_t count, size_t period)
{
    size_t end = period;

    while (end < count &&
           !memcmp(&calls[end].source, &calls[end - period].source, sizeof(calls->source)))
        end++;
    return end / period;
}

/* Prints one call, or one turn of a recursion. Returns how many calls that covers. */
static size_t print_next(struct page *page, const struct call *calls, size_t count)
{
    for (size_t period = 1; period <= LONGEST_CYCLE && period * FEWEST_REPEATS <= count; period++) {
        size_t repeats = repeats_of(calls, count, period);

        if (repeats < FEWEST_REPEATS)
            continue;
        for (size_t i = 0; i < period; i++)
            print_call(page, &calls[i]);

        char *note = period == 1 ? text_format("[that call %zu times]", repeats)
                                 : text_format("[those %zu calls %zu times]", period, repeats);
        flow(page, note);
        free(note);
        return period * repeats;
    }
    print_call(page, calls);
    return 1;
}

void calls_print(FILE *out, const struct catalog *catalog, const struct stack *stack)
{
    struct page page = {.out = out, .catalog = catalog};
    struct calls calls = {0};

    catalog_calls(catalog, stack, &calls);
    for (size_t done = 0; done < calls.list.count;)
        done += print_next(&page, calls.list.items + done, calls.list.count - done);
    end_line(&page);
    if (stack->ending != STACK_WHOLE)
        fprintf(out, INDENT "[truncated: %s]\n", ending_terms[stack->ending].meaning);
    array_free(&calls.list);
}

char *calls_brief(const struct catalog *catalog, const struct stack *stack)
{
    struct calls calls = {0};
    char *text = NULL;
    size_t shown = 0;

    catalog_calls(catalog, stack, &calls);
    array_each (call, &calls.list) {
        if (text && catalog_call_is_kernel(catalog, call))
            continue;

        bool is_full = shown++ == BRIEF_CALLS || (text && strlen(text) > BRIEF_WIDTH);
        char *name =
            is_full ? text_copy("...") : name_of(catalog, &(struct call){.source = call->source});
        char *longer = text ? text_format("%s < %s", text, name) : text_copy(name);

        free(name);
        free(text);
        text = longer;
        if (is_full)
            break;
    }
    array_free(&calls.list);
    return text ? text : text_copy("[truncated]");
}
