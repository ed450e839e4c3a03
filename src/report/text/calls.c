#include "report/text/calls.h"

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

struct printer {
    FILE *out;
    const struct palette *palette;
    const struct catalog *catalog;
    size_t printed; /* calls */
    size_t column;
};

/* A report can have a million calls, so they are put together without printf. */
struct phrase {
    char text[LONGEST_NAME + 32];
    size_t length;
};

static void append(struct phrase *phrase, const char *text, size_t length)
{
    memcpy(phrase->text + phrase->length, text, length);
    phrase->length += length;
    phrase->text[phrase->length] = '\0';
}

static void start_with(struct phrase *phrase, const char *name)
{
    size_t length = strnlen(name, LONGEST_NAME);

    /* Never cut inside a UTF-8 character. */
    while ((name[length] & 0xc0) == 0x80)
        length--;
    phrase->length = 0;
    append(phrase, name, length);
    if (name[length])
        append(phrase, "...", 3);
}

static void append_line(struct phrase *phrase, uint32_t line)
{
    char digits[12], *end = digits + sizeof(digits), *start = end;

    for (; line; line /= 10)
        *--start = (char)('0' + line % 10);
    *--start = ':';
    append(phrase, start, (size_t)(end - start));
}

/* File and line; failing that the module, unless the name already says it. */
static void source_of(const struct catalog *catalog, const struct call *call, struct phrase *out)
{
    const char *file = catalog_name(catalog, call->source.file);
    const struct catalog_module *module = file ? NULL : catalog_module_of(catalog, call);

    if (module && catalog->locations.items[call->location - 1].named &&
        !catalog_call_is_kernel(catalog, call))
        file = module->path;
    start_with(out, file ? basename(file) : "");
    if (call->source.file && call->source.line)
        append_line(out, call->source.line);
}

static void put(struct printer *printer, const char *text)
{
    for (; *text; text++)
        putc_unlocked(*text, printer->out);
}

static void end_line(struct printer *printer)
{
    if (printer->column)
        put(printer, "\n");
    printer->column = 0;
}

/* Makes room for so many more characters among those that run together. */
static void flow(struct printer *printer, size_t length)
{
    if (printer->column + 1 + length > WIDTH)
        end_line(printer);
    put(printer, printer->column ? " " : INDENT);
    printer->column += (printer->column ? 1 : strlen(INDENT)) + length;
}

static void print_call(struct printer *printer, const struct call *call)
{
    static const char inlined[] = " [inlined]";
    bool own_line = printer->printed++ < OWN_LINES;
    struct phrase name, source;

    start_with(&name, catalog_name(printer->catalog, call->source.function));
    if (call->inlined)
        append(&name, inlined, strlen(inlined));
    source_of(printer->catalog, call, &source);
    if (own_line)
        end_line(printer);
    else
        flow(printer,
             strlen("< ") + name.length + (source.length ? strlen(" ()") + source.length : 0));
    put(printer, own_line ? INDENT : "< ");
    put(printer, name.text);
    if (source.length) {
        for (size_t column = name.length; own_line && column < NAME_COLUMN; column++)
            put(printer, " ");
        put(printer, printer->palette->faint);
        put(printer, own_line ? "  " : " (");
        put(printer, source.text);
        put(printer, own_line ? "" : ")");
        put(printer, printer->palette->plain);
    }
    put(printer, own_line ? "\n" : "");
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

/* Prints one call, or one cycle of a recursion. Returns how many calls that covers. */
static size_t print_next(struct printer *printer, const struct call *calls, size_t count)
{
    for (size_t period = 1; period <= LONGEST_CYCLE && period * FEWEST_REPEATS <= count; period++) {
        size_t repeats = repeats_of(calls, count, period);

        if (repeats < FEWEST_REPEATS)
            continue;
        for (size_t i = 0; i < period; i++)
            print_call(printer, &calls[i]);

        char *note = period == 1 ? text_format("[that call %zu times]", repeats)
                                 : text_format("[those %zu calls %zu times]", period, repeats);
        flow(printer, strlen(note));
        put(printer, note);
        free(note);
        return period * repeats;
    }
    print_call(printer, calls);
    return 1;
}

void calls_print(FILE *out, const struct palette *palette, const struct catalog *catalog,
                 const struct calls *calls)
{
    struct printer printer = {.out = out, .palette = palette, .catalog = catalog};

    flockfile(out);
    for (size_t done = 0; done < calls->list.count;)
        done += print_next(&printer, calls->list.items + done, calls->list.count - done);
    end_line(&printer);
    funlockfile(out);
}

void calls_print_path(FILE *out, const struct catalog *catalog, const struct calls *calls)
{
    struct printer printer = {.out = out};
    struct phrase name;

    flockfile(out);
    for (size_t i = calls->list.count; i-- > 0;) {
        const char *joint = printer.printed++ ? "> " : "";

        start_with(&name, catalog_name(catalog, calls->list.items[i].source.function));
        flow(&printer, strlen(joint) + name.length);
        put(&printer, joint);
        put(&printer, name.text);
    }
    end_line(&printer);
    funlockfile(out);
}

void calls_print_ending(FILE *out, const struct stack *stack)
{
    if (stack->is_part && !stack->depth)
        fputs(INDENT NO_COMMON_FRAME "\n", out);
    if (stack->ending != STACK_WHOLE)
        fprintf(out, INDENT "[truncated: %s]\n", ending_terms[stack->ending].meaning);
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
        struct phrase name;

        start_with(&name, is_full ? "..." : catalog_name(catalog, call->source.function));

        char *longer = text ? text_format("%s < %s", text, name.text) : text_copy(name.text);
        free(text);
        text = longer;
        if (is_full)
            break;
    }
    array_free(&calls.list);
    return text ? text : text_copy(TRUNCATED_FRAME);
}
