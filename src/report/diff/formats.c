#include "report/diff/formats.h"
#include "report/diff/writers.h"

const struct diff_format diff_formats[DIFF_FORMAT_COUNT] = {
    [DIFF_TEXT] = {"text", diff_write_text},
    [DIFF_SVG] = {"svg", diff_write_svg},
    [DIFF_FOLDED] = {"folded", diff_write_folded},
    [DIFF_JSON] = {"json", diff_write_json},
};
