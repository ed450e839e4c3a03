#include "report/text/calls.h"
#include "model/own_frames.h"

#include <stdlib.h>
#include <string.h>

#define INDENT "        "
#define WIDTH 100
#define OWN_LINES 4
#define NAME_COLUMN 36
#define LONGEST_NAME 200
#define LONGEST_CYCLE 16
#define FEWEST_REPEATS 4

struct printer {
    FILE *out;
    const struct palette *palette;
    const struct catalog *catalog;
    enum calls_form form;
    const struct call *skipped; /* the outermost that was left out before the next call, or NULL */
    size_t printed;             /* calls */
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
        file = catalog_shown_path(catalog, call->process, module);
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

static void start_with_name(const struct printer *printer, const struct call *call,
                            struct phrase *out)
{
    char *name = printer->form == CALLS_WHOLE ? NULL : call_short_name(printer->catalog, call);

    start_with(out, name ?: catalog_name(printer->catalog, call->source.function));
    free(name);
}

static void print_skipped(struct printer *printer)
{
    struct phrase name;

    start_with_name(printer, printer->skipped, &name);
    fprintf(printer->out, "%s  (calls %s)%s", printer->palette->faint, name.text,
            printer->palette->plain);
    printer->skipped = NULL;
}

static void print_call(struct printer *printer, const struct call *call)
{
    static const char inlined[] = " [inlined]";
    bool own_line = printer->printed++ < OWN_LINES;
    struct phrase name, source;

    start_with_name(printer, call, &name);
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
    if (printer->skipped)
        print_skipped(printer);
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

/* Prints a label, and leaves out the calls between that and the program's own code. Gives the index
 * of the next call to print. */
static size_t skip_to_own(struct printer *printer, const struct calls *calls)
{
    const struct call *items = calls->list.items;
    size_t first = calls->list.count && catalog_call_is_label(printer->catalog, items), own = first;

    while (own < calls->list.count && !call_is_own(printer->catalog, &items[own]))
        own++;
    if (own == first || own == calls->list.count)
        return 0;
    if (first)
        print_call(printer, items);
    printer->skipped = &items[own - 1];
    return own;
}

enum calls_form calls_form_of(enum metric metric, unsigned top)
{
    return !top ? CALLS_WHOLE : metrics[metric].is_time ? CALLS_FROM_LEAF : CALLS_FROM_OWN;
}

void calls_print(FILE *out, const struct palette *palette, const struct catalog *catalog,
                 const struct calls *calls, enum calls_form form)
{
    struct printer printer = {.out = out, .palette = palette, .catalog = catalog, .form = form};
    struct calls inner = *calls;
    const struct call *marker = NULL;

    if (form != CALLS_WHOLE && inner.list.count > 1 &&
        catalog_call_is_label(catalog, &inner.list.items[inner.list.count - 1]))
        marker = &inner.list.items[--inner.list.count];
    if (form != CALLS_WHOLE)
        inner.list.count -= calls_startup_count(catalog, &inner);
    flockfile(out);
    for (size_t done = form == CALLS_FROM_OWN ? skip_to_own(&printer, &inner) : 0;
         done < inner.list.count;)
        done += print_next(&printer, inner.list.items + done, inner.list.count - done);
    if (marker)
        print_call(&printer, marker);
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
