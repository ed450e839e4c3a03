#include "report/flame/svg_canvas.h"

#include "base/format.h"
#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In pixels. The script reads those that it needs from the picture. */
#define WIDTH 1200
#define LEAST_WIDTH 900
#define MARGIN 12
#define ROW 18
#define GLYPH 7.25 /* the advance of a monospaced font of 12 pixels */
#define NARROWEST 0.4
#define FIRST_NOTE 48

/* In bytes of markup. With MOST_FLAMES it bounds the file's size. */
#define LONGEST_NAME 400

EMBED_TEXT(svg_script, "report/flame/svg.bundle.js");

static const char style[] =
    "svg{overflow-anchor:none}\n"
    "text{font:12px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1f2328;white-space:pre}\n"
    "#heading text{font-family:system-ui,'DejaVu Sans',sans-serif;fill:#57606a}\n"
    "#heading .title{font-size:18px;font-weight:600;fill:#1f2328}\n"
    "#heading .warning{fill:#b3261e}\n"
    "#controls text{text-anchor:end;font-size:13px}\n"
    "#controls .button{fill:#0b57d0;cursor:pointer}\n"
    "#graph g{cursor:pointer}\n"
    "#graph g:hover rect,#graph .cursor rect{stroke:#1f2328}\n"
    "#graph text,#tip{pointer-events:none}\n"
    "#tip rect{fill:#1f2328;opacity:.94}\n"
    "#tip text{fill:#fff}\n"
    "#graph .gone rect{stroke:#0b3d91;stroke-dasharray:3 2}\n"
    ".below{opacity:.55}\n"
    ".searched rect{fill-opacity:.35}\n"
    ".searched .found rect{fill:#b794ff;fill-opacity:1}\n"
    ".hidden{display:none}\n";

/* ---- Text ---- */

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

/* Writes printable text. If it has more than `columns` characters, or its markup reaches `bytes`,
 * it ends early with an ellipsis. */
static void write_cut(FILE *out, const char *text, size_t columns, size_t bytes)
{
    size_t length = 0, written = 0, column = 0;

    for (const char *byte = text; *byte; byte++)
        length += starts_character(*byte);
    for (; *text; text++) {
        const char *entity = *text == '<'   ? "&lt;"
                             : *text == '>' ? "&gt;"
                             : *text == '&' ? "&amp;"
                                            : NULL;

        if (starts_character(*text) &&
            ((++column == columns && length > columns) || written >= bytes)) {
            fputs("…", out);
            return;
        }
        if (entity)
            fputs(entity, out);
        else
            putc_unlocked(*text, out);
        written += entity ? strlen(entity) : 1;
    }
}

static void write_text(FILE *out, const char *text)
{
    write_cut(out, text, SIZE_MAX, LONGEST_NAME);
}

static void write_fill(FILE *out, struct colour colour)
{
    fprintf(out, " fill='hsl(%d,%d%%,%d%%)'", colour.hue, colour.saturation, colour.lightness);
}

/* ---- The heading ---- */

void canvas_open(struct canvas *canvas, const char *title, const struct flame_tree *tree,
                 painter *paint, const void *context)
{
    *canvas = (struct canvas){title, tree, paint, context, .y = FIRST_NOTE, .key_x = MARGIN};
    canvas->heading = open_memstream(&canvas->markup, &canvas->size);
    if (!canvas->heading)
        abort();
    fprintf(canvas->heading, "<text class='title' x='%d' y='27'>", MARGIN);
    write_text(canvas->heading, title);
    fputs("</text>\n", canvas->heading);
}

static void write_note(struct canvas *canvas, const char *class, const char *text)
{
    char *printable = text_printable(text);

    fprintf(canvas->heading, "<text class='%s' x='%d' y='%d'>", class, MARGIN, canvas->y);
    write_text(canvas->heading, printable);
    fputs("</text>\n", canvas->heading);
    free(printable);
    canvas->y += ROW;
}

void canvas_note(struct canvas *canvas, const char *format, ...)
{
    char text[LONGEST_NAME];

    FORMAT_INTO(text, format);
    write_note(canvas, "note", text);
}

void canvas_notices(struct canvas *canvas, const struct notices *notices)
{
    array_each (item, &notices->list)
        write_note(canvas, notice_kinds[item->kind].level == LEVEL_WARNING ? "warning" : "note",
                   notice_line(item, true).text);
    if (canvas->tree->merged)
        canvas_note(canvas,
                    "The %s narrowest frames are merged, and no search finds them; --focus or the "
                    "folded format shows them.",
                    words_number((int64_t)canvas->tree->merged).text);
}

void canvas_key(struct canvas *canvas, struct colour colour, const char *words)
{
    fprintf(canvas->heading, "<rect x='%zu' y='%d' width='11' height='11' rx='2'", canvas->key_x,
            canvas->y - 8);
    write_fill(canvas->heading, colour);
    fprintf(canvas->heading, "/><text x='%zu' y='%d'>%s</text>\n", canvas->key_x + 16,
            canvas->y + 2, words);
    canvas->key_x += 30 + 7 * strlen(words);
}

/* ---- The frames ---- */

static double pixels(const struct canvas *canvas, uint64_t value)
{
    return (WIDTH - 2 * MARGIN) * (double)value / (double)canvas->tree->flames.items->value;
}

static void write_flame(FILE *out, const struct canvas *canvas, const struct flame *flame)
{
    double x = MARGIN + pixels(canvas, flame->start), width = pixels(canvas, flame->value);
    double columns = floor((width - GLYPH) / GLYPH);
    int64_t y = -((int64_t)flame->depth + 1) * ROW;
    struct paint paint = {0};

    canvas->paint(canvas->context, flame, &paint);
    fprintf(out, "<g class='%s%s' data-at='%u %" PRIu64 " %" PRIu64 "'><title>", paint.class,
            width < NARROWEST ? " hidden" : "", flame->depth, flame->start, flame->value);
    write_text(out, flame->name);
    fputc('\n', out);
    write_text(out, paint.figures);
    fprintf(out, "</title><rect x='%.1f' y='%" PRId64 "' width='%.1f' height='%d' rx='2'", x, y,
            width, ROW - 1);
    write_fill(out, paint.colour);
    fprintf(out, "/><text x='%.1f' y='%" PRId64 "'>", x + GLYPH / 2, y + ROW - 5);
    if (columns >= 3)
        write_cut(out, flame->name, (size_t)columns, LONGEST_NAME);
    fputs("</text></g>\n", out);
}

static void write_graph(FILE *out, const struct canvas *canvas, int64_t floor_y)
{
    fprintf(out, "<g id='graph' transform='translate(0 %" PRId64 ")'>\n", floor_y);
    array_each (flame, &canvas->tree->flames)
        write_flame(out, canvas, flame);
    fputs("</g>\n", out);
}

/* It comes after the graph, which scrolls away beneath it. */
static void write_heading(FILE *out, const struct canvas *canvas)
{
    fprintf(out,
            "<g id='heading'><rect width='100%%' height='%d' fill='#fff'/>\n%s"
            "<g id='controls' class='hidden'><rect id='backing' height='36' fill='#fff'/>"
            "<text id='search' class='button' y='27'>Search</text>"
            "<text id='reset' class='button' x='-64' y='27'>Reset</text>"
            "<text id='matched' x='-120' y='27'/></g></g>\n",
            canvas->y - ROW / 2, canvas->markup);
}

void canvas_write(struct canvas *canvas, FILE *out)
{
    bool empty = !canvas->tree->flames.items->value;
    int64_t rows = 1;

    fclose(canvas->heading);
    canvas->y += ROW;
    array_each (flame, &canvas->tree->flames)
        if (!empty && flame->depth >= rows && pixels(canvas, flame->value) >= NARROWEST)
            rows = (int64_t)flame->depth + 1;

    int64_t floor_y = canvas->y + rows * ROW, height = floor_y + MARGIN;
    fprintf(out,
            "<?xml version='1.0' encoding='UTF-8'?>\n"
            "<svg xmlns='http://www.w3.org/2000/svg' id='picture' width='%d' height='%" PRId64
            "' viewBox='0 0 %d %" PRId64 "' data-least='%d' data-margin='%d' data-row='%d' "
            "data-glyph='%g' data-narrowest='%g' data-top='%d'>\n<title>",
            WIDTH, height, WIDTH, height, LEAST_WIDTH, MARGIN, ROW, GLYPH, NARROWEST, canvas->y);
    write_text(out, canvas->title);
    fprintf(out,
            "</title>\n<style>\n%s</style>\n<rect width='100%%' height='100%%' fill='#fff'/>\n",
            style);
    if (empty)
        fprintf(out, "<text x='%d' y='%d'>No stack has any weight in this view.</text>\n", MARGIN,
                canvas->y + ROW / 2);
    else
        write_graph(out, canvas, floor_y);
    write_heading(out, canvas);
    if (!empty)
        fprintf(out,
                "<g id='tip' class='hidden'><rect rx='4'/><text/></g>\n"
                "<script><![CDATA[\n%s]]></script>\n",
                svg_script);
    fputs("</svg>\n", out);
    free(canvas->markup);
}
