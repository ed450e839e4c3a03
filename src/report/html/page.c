/* Puts the page together. All that comes from the recording is in base64, so none of it is ever
 * parsed as markup. */
#include "report/html/page.h"
#include "report/html/document.h"
#include "report/html/packer.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

EMBED_TEXT(page_body, "src/report/html/page/page.html");
EMBED_TEXT(page_style, "src/report/html/page/page.css");
EMBED_TEXT(page_script, "report/html/page/main.bundle.js");

#define POLICY                                                                         \
    "default-src 'none'; script-src 'nonce-%s'; style-src 'nonce-%s'; img-src data:; " \
    "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"

static int write_page(FILE *out, struct timeline *timeline, struct error *error)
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
    document_write(packer, timeline);
    fclose(packer);
    fprintf(out, "</script>\n<script type=\"module\" nonce=\"%s\">\n%s</script>\n</html>\n", nonce,
            page_script);
    return 0;
}

int html_write(FILE *out, struct replay *replay, struct error *error)
{
    struct timeline timeline;
    int result = timeline_run(&timeline, replay, error);

    if (!result)
        result = write_page(out, &timeline, error);
    timeline_free(&timeline);
    return result;
}
