/* Puts the page together. All that comes from the recording is in base64, so none of it is ever
 * parsed as markup. */
#include "report/html/page.h"
#include "report/html/document.h"
#include "report/html/packer.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#define INCLUDE(file) ".incbin \"src/report/html/page/" file "\"\n"

/* Each script comes after those whose constants it uses as it loads. */
// clang-format off
__asm__(".pushsection .rodata\n"
        "page_body:" INCLUDE("page.html") ".byte 0\n"
        "page_style:" INCLUDE("page.css") ".byte 0\n"
        "page_script:"
        INCLUDE("words.js") INCLUDE("quantity.js") INCLUDE("data.js") INCLUDE("dom.js")
        INCLUDE("stacks.js") INCLUDE("totals.js") INCLUDE("profiles.js") INCLUDE("state.js")
        INCLUDE("table.js") INCLUDE("summary.js") INCLUDE("lanes.js") INCLUDE("timeline.js")
        INCLUDE("tree.js") INCLUDE("flame.js") INCLUDE("lists.js") INCLUDE("sizes.js")
        INCLUDE("scopes.js") INCLUDE("explorer.js") INCLUDE("main.js") ".byte 0\n"
        ".popsection");
// clang-format on
extern const char page_body[] __attribute__((visibility("hidden")));
extern const char page_style[] __attribute__((visibility("hidden")));
extern const char page_script[] __attribute__((visibility("hidden")));

#define POLICY                                                                         \
    "default-src 'none'; script-src 'nonce-%s'; style-src 'nonce-%s'; img-src data:; " \
    "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

/* The files are modules, so that the linters see what each uses. Here they become one. */
static void write_script(FILE *out)
{
    for (const char *line = page_script; *line;) {
        if (starts_with(line, "import "))
            line = strchr(line, ';') + 1;
        else if (starts_with(line, "export "))
            line += strlen("export ");

        const char *next = strchr(line, '\n') + 1;
        fwrite(line, 1, (size_t)(next - line), out);
        line = next;
    }
}

static int write_page(FILE *out, struct chronicle *chronicle, struct error *error)
{
    uint64_t random[2];
    char nonce[2 * sizeof(random) + 1];

    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        return error_set(error, -errno, "cannot get random bytes: %s", strerror(errno));

    FILE *packer = packer_open(out);
    if (!packer)
        return error_set(error, -ENOMEM, "cannot compress the page: out of memory");
    snprintf(nonce, sizeof(nonce), "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    fprintf(out,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"" POLICY "\">\n"
            "<style nonce=\"%s\">\n%s</style>\n%s"
            "<script id=\"data\" type=\"application/octet-stream\">",
            nonce, nonce, nonce, page_style, page_body);
    document_write(packer, chronicle);
    fclose(packer);
    fprintf(out, "</script>\n<script type=\"module\" nonce=\"%s\">\n", nonce);
    write_script(out);
    fputs("</script>\n</html>\n", out);
    return 0;
}

int html_write(FILE *out, struct replay *replay, struct error *error)
{
    struct chronicle chronicle;
    int result = chronicle_run(&chronicle, replay, error);

    if (!result)
        result = write_page(out, &chronicle, error);
    chronicle_free(&chronicle);
    return result;
}
