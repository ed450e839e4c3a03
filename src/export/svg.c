/* A flame graph that is a whole picture as it stands, and that svg.js makes interactive. */
#include "export.h"
#include "flame_tree.h"
#include "units.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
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

__asm__(".pushsection .rodata\n"
        "svg_script: .incbin \"src/export/svg.js\"\n"
        ".byte 0\n"
        ".popsection");
extern const char svg_script[] __attribute__((visibility("hidden")));

static const char style[] =
    "text{font:12px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1f2328;white-space:pre}\n"
    "#heading text{font-family:system-ui,'DejaVu Sans',sans-serif;fill:#57606a}\n"
    "#heading .title{font-size:18px;font-weight:600;fill:#1f2328}\n"
    "#heading .warning{fill:#b3261e}\n"
    "#controls text{text-anchor:end;font-size:13px}\n"
    "#controls .button{fill:#0b57d0;cursor:pointer}\n"
    "#graph g{cursor:pointer}\n"
    "#graph g:hover rect{stroke:#1f2328}\n"
    "#graph text,#tip{pointer-events:none}\n"
    "#tip rect{fill:#1f2328;opacity:.94}\n"
    "#tip text{fill:#fff}\n"
    ".below{opacity:.55}\n"
    ".searched rect{fill-opacity:.35}\n"
    ".searched .found rect{fill:#b794ff;fill-opacity:1}\n"
    ".hidden{display:none}\n";

static const struct look {
    const char *class, *words;
    int hue, saturation, lightness;
} looks[FLAME_KIND_COUNT] = {
#define AS_LOOK(id, ...) [id] = {__VA_ARGS__},
    FLAME_KINDS(AS_LOOK)};

struct picture {
    FILE *out;
    const struct answer *answer;
    enum period period;
    struct flame_tree tree;
    int y; /* of the next line of the heading */
};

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

static struct words words_value(const struct picture *picture, uint64_t value, bool rough)
{
    const struct profile *profile = picture->answer->profile;

    if (profile->weight == WEIGHT_BLOCKS)
        return words_count((int64_t)value, sources[profile->source].noun);
    if (sources[profile->source].is_time)
        return words_thread_time((double)value);
    return rough ? words_rough_bytes((double)value) : words_bytes((double)value);
}

static bool has_only_shares(const struct profile *profile)
{
    return profile->source == SOURCE_HEAP && quantity_is_vague(profile->total);
}

static void write_figures(const struct picture *picture, const struct flame *flame)
{
    const struct profile *profile = picture->answer->profile;
    const char *about = flame->estimate ? "about " : "";

    if (!has_only_shares(profile))
        fprintf(picture->out, "%s%s, ", about,
                words_value(picture, flame->value, flame->estimate).text);
    else
        fputs(about, picture->out);
    write_text(picture->out,
               words_share((double)flame->value, (double)picture->tree.flames.items->value).text);
    if (flame->depth && flame->kind != FLAME_FUNCTION)
        fprintf(picture->out, " (%s)", looks[flame->kind].words);
}

/* ---- The heading ---- */

PRINTF_LIKE(3, 4)
static void write_note(struct picture *picture, const char *class, const char *format, ...)
{
    char text[LONGEST_NAME];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    char *printable = text_printable(text);
    fprintf(picture->out, "<text class='%s' x='%d' y='%d'>", class, MARGIN, picture->y);
    write_text(picture->out, printable);
    fputs("</text>\n", picture->out);
    free(printable);
    picture->y += ROW;
}

static void write_title(const struct picture *picture)
{
    const struct ledger *ledger = picture->answer->ledger;
    const struct process_definition *process =
        catalog_process(ledger->catalog, ledger->all.process);

    write_text(picture->out, views[picture->answer->selection->view].title);
    if (ledger->tallies.count > 1) {
        fprintf(picture->out, ": %zu processes", ledger->tallies.count);
    } else if (process) {
        fputs(": ", picture->out);
        write_text(picture->out, process->name);
        fprintf(picture->out, " (pid %d)", process->pid);
    }
}

static char *describe_mode(const struct picture *picture)
{
    const struct sampling *sampling = &picture->answer->ledger->sampling;
    enum source source = picture->answer->profile->source;
    unsigned modes = picture->answer->ledger->all.over[picture->period].modes;
    const char *joint = " ";

    if (sources[source].is_time)
        return text_format("CPU mode %s at %u Hz", cpu_mode_terms[sampling->cpu].name,
                           sampling->frequency);
    if (source == SOURCE_FAULTS && sampling->fault_period > 1)
        return text_format("one fault in %u is seen", sampling->fault_period);
    if (source != SOURCE_HEAP)
        return text_format("every %s is seen", sources[source].noun);

    char *text = text_copy("heap mode");
    for (int mode = 0; mode < HEAP_MODE_COUNT; mode++) {
        if (modes >> mode & 1) {
            char *longer = text_format("%s%s%s", text, joint, heap_mode_terms[mode].name);

            free(text);
            text = longer;
            joint = " and ";
        }
    }
    return text;
}

static void write_summary(struct picture *picture)
{
    const struct answer *answer = picture->answer;
    const struct profile *profile = answer->profile;
    struct span span = answer->ledger->spans[picture->period];
    uint64_t total = picture->tree.flames.items->value;
    bool ranged = profile->total.samples && profile->weight != WEIGHT_BLOCKS &&
                  !sources[profile->source].is_time;
    char *mode = describe_mode(picture);

    write_note(
        picture, "note", "%s%s%s from %s; %s for %s; %s",
        profile->estimate && !ranged ? "about " : "",
        ranged ? words_quantity(profile->total, (int64_t)total).text
               : words_value(picture, total, profile->estimate).text,
        profile->weight == WEIGHT_REQUESTED && profile->source == SOURCE_HEAP ? " requested" : "",
        words_count((int64_t)profile->entries.count, "stack").text,
        words_time(answer->facts.start_unix_ns + span.start_ns, true).text,
        words_duration(span.end_ns > span.start_ns ? span.end_ns - span.start_ns : 0).text, mode);
    free(mode);
}

static void write_caveats(struct picture *picture)
{
    const struct answer *answer = picture->answer;
    const struct selection *selection = answer->selection;

    if (selection->focus)
        write_note(picture, "note", "Only stacks with a function that matches %s",
                   selection->focus);
    if (selection->thread)
        write_note(picture, "note", "Only the thread %s", selection->thread);
    if (selection->older_ns)
        write_note(picture, "note", "Only blocks at least %s old",
                   words_duration(selection->older_ns).text);
    if (has_only_shares(answer->profile))
        write_note(picture, "warning", "Estimates: windows give the shares, but not the sizes.");
    else if (answer->profile->estimate)
        write_note(picture, "note", "Estimates: a narrow frame may rest on a single sample.");
    if (picture->tree.merged)
        write_note(picture, "note",
                   "The %s narrowest frames are merged, and no search finds them; --focus or the "
                   "folded format shows them.",
                   words_number((int64_t)picture->tree.merged).text);
    if (!answer->facts.finished)
        write_note(picture, "warning",
                   "The recording is unfinished: memtrace is still writing it, or was cut short.");
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (answer->ledger->losses[loss])
            write_note(picture, "warning", "Lost: %s %s; %s",
                       words_number((int64_t)answer->ledger->losses[loss]).text,
                       loss_terms[loss].meaning, loss_terms[loss].remedy);
}

/* `shade` tells neighbours of one kind apart. */
static void write_fill(FILE *out, enum flame_kind kind, uint64_t shade)
{
    const struct look *look = &looks[kind];

    fprintf(out, " fill='hsl(%d,%d%%,%d%%)'", look->hue + (int)(shade % 17) - 8, look->saturation,
            look->lightness + (int)(shade / 17 % 9) - 4);
}

#define MIDDLE_SHADE (4 * 17 + 8)

static void write_legend(struct picture *picture)
{
    unsigned kinds = 0;
    size_t x = MARGIN;

    array_each (flame, &picture->tree.flames)
        kinds |= flame->depth ? 1U << flame->kind : 0;
    for (int kind = 0; kind < FLAME_KIND_COUNT; kind++) {
        if (!(kinds >> kind & 1))
            continue;
        fprintf(picture->out, "<rect x='%zu' y='%d' width='11' height='11' rx='2'", x,
                picture->y - 8);
        write_fill(picture->out, kind, MIDDLE_SHADE);
        fprintf(picture->out, "/><text x='%zu' y='%d'>%s</text>\n", x + 16, picture->y + 2,
                looks[kind].words);
        x += 30 + 7 * strlen(looks[kind].words);
    }
    picture->y += ROW;
}

/* The picture's height depends on the heading, and comes first. The caller frees the result. */
static char *heading_of(struct picture *picture)
{
    FILE *out = picture->out;
    char *text = NULL;
    size_t size;

    picture->out = open_memstream(&text, &size);
    if (!picture->out)
        abort();
    fprintf(picture->out, "<text class='title' x='%d' y='27'>", MARGIN);
    write_title(picture);
    fputs("</text>\n", picture->out);
    write_summary(picture);
    write_caveats(picture);
    write_legend(picture);
    fclose(picture->out);
    picture->out = out;
    return text;
}

/* ---- The frames ---- */

static double pixels(const struct picture *picture, uint64_t value)
{
    return (WIDTH - 2 * MARGIN) * (double)value / (double)picture->tree.flames.items->value;
}

static void write_flame(const struct picture *picture, const struct flame *flame)
{
    double x = MARGIN + pixels(picture, flame->start), width = pixels(picture, flame->value);
    double columns = floor((width - GLYPH) / GLYPH);
    int64_t y = -((int64_t)flame->depth + 1) * ROW;
    FILE *out = picture->out;

    fprintf(out, "<g class='%s%s' data-at='%u %" PRIu64 " %" PRIu64 "'><title>",
            looks[flame->kind].class, width < NARROWEST ? " hidden" : "", flame->depth,
            flame->start, flame->value);
    write_text(out, flame->name);
    fputc('\n', out);
    write_figures(picture, flame);
    fprintf(out, "</title><rect x='%.1f' y='%" PRId64 "' width='%.1f' height='%d' rx='2'", x, y,
            width, ROW - 1);
    write_fill(out, flame->kind, hash_bytes(flame->name, strlen(flame->name), 0));
    fprintf(out, "/><text x='%.1f' y='%" PRId64 "'>", x + GLYPH / 2, y + ROW - 5);
    if (columns >= 3)
        write_cut(out, flame->name, (size_t)columns, LONGEST_NAME);
    fputs("</text></g>\n", out);
}

static void write_graph(const struct picture *picture, int64_t floor_y)
{
    FILE *out = picture->out;

    fprintf(out, "<g id='graph' transform='translate(0 %" PRId64 ")'>\n", floor_y);
    array_each (flame, &picture->tree.flames)
        write_flame(picture, flame);
    fputs("</g>\n", out);
}

/* It comes after the graph, which scrolls away beneath it. */
static void write_heading(const struct picture *picture, const char *heading)
{
    fprintf(picture->out,
            "<g id='heading'><rect width='100%%' height='%d' fill='#fff'/>\n%s"
            "<g id='controls' class='hidden'><text id='search' class='button' y='27'>Search</text>"
            "<text id='reset' class='button' x='-64' y='27'>Reset</text>"
            "<text id='matched' x='-120' y='27'/></g></g>\n",
            picture->y - ROW / 2, heading);
}

static void write_picture(struct picture *picture)
{
    char *heading = heading_of(picture);
    bool empty = !picture->tree.flames.items->value;
    FILE *out = picture->out;
    int64_t rows = 1;

    array_each (flame, &picture->tree.flames)
        if (!empty && flame->depth >= rows && pixels(picture, flame->value) >= NARROWEST)
            rows = (int64_t)flame->depth + 1;

    int64_t floor_y = picture->y + rows * ROW, height = floor_y + MARGIN;
    fprintf(out,
            "<?xml version='1.0' encoding='UTF-8'?>\n"
            "<svg xmlns='http://www.w3.org/2000/svg' id='picture' width='%d' height='%" PRId64
            "' viewBox='0 0 %d %" PRId64 "' data-least='%d' data-margin='%d' data-row='%d' "
            "data-glyph='%g' data-narrowest='%g' data-top='%d'>\n<title>",
            WIDTH, height, WIDTH, height, LEAST_WIDTH, MARGIN, ROW, GLYPH, NARROWEST, picture->y);
    write_title(picture);
    fprintf(out,
            "</title>\n<style>\n%s</style>\n<rect width='100%%' height='100%%' fill='#fff'/>\n",
            style);
    if (empty)
        fprintf(out, "<text x='%d' y='%d'>No stack has any weight in this view.</text>\n", MARGIN,
                picture->y + ROW / 2);
    else
        write_graph(picture, floor_y);
    write_heading(picture, heading);
    if (!empty)
        fprintf(out,
                "<g id='tip' class='hidden'><rect rx='4'/><text/></g>\n"
                "<script><![CDATA[\n%s]]></script>\n",
                svg_script);
    fputs("</svg>\n", out);
    free(heading);
}

void svg_write_period(FILE *out, const struct answer *answer, enum period period)
{
    struct picture picture = {.out = out, .answer = answer, .period = period, .y = FIRST_NOTE};

    flame_tree_build(answer, &picture.tree);
    write_picture(&picture);
    flame_tree_free(&picture.tree);
}

void svg_write(FILE *out, const struct answer *answer)
{
    svg_write_period(out, answer, PERIOD_SELECTED);
}
