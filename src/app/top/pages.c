#include "app/top/pages.h"
#include "model/words.h"

#include <stdlib.h>
#include <string.h>

struct text_line {
    char *text;
    enum style style;
};

/* Wrapped at the screen's width. */
struct text {
    ARRAY(struct text_line) lines;
    int width;
};

static void add_paragraph(struct text *text, enum style style, const char *raw)
{
    char *printable = text_printable(raw);
    const char *rest = printable;

    do {
        /* No character is wider than two columns, so each line takes some. */
        size_t length = screen_fitting(rest, text->width < 2 ? 2 : text->width);
        const char *space = rest[length] ? memrchr(rest, ' ', length + 1) : NULL;

        if (space && space > rest + length / 2)
            length = (size_t)(space - rest);
        *array_add(&text->lines) =
            (struct text_line){text_format("%.*s", (int)length, rest), style};
        rest += length + (rest[length] == ' ');
    } while (*rest);
    free(printable);
}

static int draw_and_free(struct screen *screen, struct text *text, size_t first, int y, int end)
{
    for (size_t i = 0; i < text->lines.count; i++) {
        if (i >= first && y < end) {
            screen_start_line(screen, y++);
            screen_add(screen, text->lines.items[i].style, text->lines.items[i].text);
        }
        free(text->lines.items[i].text);
    }
    array_free(&text->lines);
    return y;
}

int paragraph_draw(struct screen *screen, enum style style, const char *paragraph, int y, int end)
{
    struct text text = {.width = screen->width};

    add_paragraph(&text, style, paragraph);
    return draw_and_free(screen, &text, 0, y, end);
}

static void add_diagnosis(struct text *text, const struct diagnosis *diagnosis)
{
    if (diagnosis->summary)
        add_paragraph(text, STYLE_STRONG, diagnosis->summary);
    if (diagnosis->next)
        add_paragraph(text, STYLE_PLAIN, diagnosis->next);
}

int diagnosis_draw(struct screen *screen, const struct diagnosis *diagnosis, int end, int room)
{
    struct text text = {.width = screen->width};

    add_diagnosis(&text, diagnosis);

    bool is_cut = (int)text.lines.count > room;
    int first = end - (is_cut ? room : (int)text.lines.count);
    draw_and_free(screen, &text, 0, first, end - is_cut);
    if (is_cut && room) {
        screen_start_line(screen, end - 1);
        screen_print(screen, STYLE_FAINT, "(press m for the %s)", room > 1 ? "rest" : "diagnosis");
    }
    return first;
}

static void add_help(struct text *text)
{
    for (const struct key_binding *binding = key_bindings;
         binding < key_bindings + key_binding_count; binding++)
        add_paragraph(text, STYLE_PLAIN,
                      words_of("  %-20s%s", binding->keys, binding->meaning).text);
    add_paragraph(text, STYLE_PLAIN, "");
    add_paragraph(text, STYLE_PLAIN,
                  "OWN is what a function did itself, and TOTAL includes all that it called. Among "
                  "callers, both are what the opened function did when called that way.");
    add_paragraph(text, STYLE_PLAIN,
                  "~ marks an estimate; the line below the list gives the chosen row's range. "
                  "? marks a leak with only weak evidence.");
}

static void add_spool(struct text *text, const struct console *console, enum spool spool)
{
    char *tail = console_tail(console, spool), *rest = tail;

    if (!*tail)
        add_paragraph(text, STYLE_FAINT, "Nothing has been written to the terminal.");
    while (rest && *rest)
        add_paragraph(text, STYLE_PLAIN, strsep(&rest, "\n"));
    free(tail);
}

static void add_notices(struct text *text, const struct view_model *model)
{
    array_each (item, &model->notices.list)
        add_paragraph(text,
                      notice_kinds[item->kind].level == LEVEL_WARNING ? STYLE_WARNING : STYLE_PLAIN,
                      notice_line(item, true).text);
}

void page_draw(struct browser *browser, struct screen *screen)
{
    static const char *const titles[] = {
        [PAGE_HELP] = "Keys",
        [PAGE_MESSAGES] = "Messages, and what was missed",
        [PAGE_OUTPUT] = "The command's output",
    };
    struct text text = {.width = screen->width};
    bool help = browser->page == PAGE_HELP;

    if (help)
        add_help(&text);
    else
        add_spool(&text, browser->console,
                  browser->page == PAGE_OUTPUT ? SPOOL_OUTPUT : SPOOL_MESSAGES);
    if (browser->page == PAGE_MESSAGES) {
        add_notices(&text, browser->model);
        add_diagnosis(&text, &browser->source->diagnosis);
    }

    browser->room = (size_t)screen->height - 1;
    size_t hidden = text.lines.count > browser->room ? text.lines.count - browser->room : 0;
    if (browser->scroll > hidden)
        browser->scroll = hidden;
    screen_print(screen, STYLE_HEADING, "%s  (%sEsc goes back)", titles[browser->page],
                 hidden ? "Up and Down scroll; " : "");
    screen_fill(screen, STYLE_HEADING);
    draw_and_free(screen, &text, help ? browser->scroll : hidden - browser->scroll, 1,
                  screen->height);
}
